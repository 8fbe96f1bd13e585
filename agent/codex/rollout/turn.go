package rollout

import (
	"cmp"
	"html"
	"strings"
	"time"
)

// maxEarlier is how many of the user's earlier messages a Turn holds.
const maxEarlier = 8

// Turn is the setting in which one turn ran.
type Turn struct {
	// Started is when it began or, if it works towards a goal, when the first turn of that goal did.
	Started time.Time
	// Provider is the id of the thread's model provider.
	Provider string
	// Effort is empty when it was left to the model's default.
	Effort string
	// Permissions is the JSON of the thread's permission profile.
	Permissions string
	// NetworkFiltered means that rules which Permissions does not show may limit the network.
	NetworkFiltered bool
	// Requests are what the user has typed since Started, and Earlier what they last typed before, oldest first.
	Requests, Earlier []string
	// Instructions are the AGENTS.md files as Codex gave them to the model.
	Instructions string
	// Plan is the last one that plan mode proposed, if that was in reply to one of Earlier.
	Plan string
	// Goal is the objective for which Codex began the turn by itself. GoalReached means
	// that the model has declared it complete.
	Goal        string
	GoalReached bool
}

// Turn finds a turn by its id, and is zero if it cannot. Codex writes it before the turn's first hook runs.
func (f File) Turn(id string) Turn {
	r := turnReader{id: id}
	if f.eachEntry(r.read) != nil || !r.found {
		return Turn{}
	}
	return r.Turn
}

type turnReader struct {
	Turn
	id    string
	found bool
	// sincePlan counts the user's messages after Plan.
	sincePlan int
	// objective is the thread's latest goal, goalStarted when that was set, and sinceGoal what the user typed from then to this turn.
	objective   string
	goalStarted time.Time
	sinceGoal   []string
}

func (r *turnReader) read(e entry) (more bool) {
	switch {
	case e.kind == "session_meta" && r.Provider == "":
		r.Provider = e.get("model_provider").Str
	case e.kind == "thread_settings_applied":
		r.Provider = cmp.Or(e.get("thread_settings.model_provider_id").Str, r.Provider)
	case e.kind == "turn_context":
		if e.get("turn_id").Str != r.id {
			return !r.found
		}
		if !r.found {
			r.found, r.Started = true, e.time()
		}
		r.Effort, r.Permissions = e.get("effort").Str, e.get("permission_profile").Raw
		// The names of Codex's own profiles start with a colon.
		name := e.get("active_permission_profile.id").Str
		r.NetworkFiltered = e.get("network").IsObject() || name != "" && name[0] != ':'
	case e.completes("UserMessage") || e.kind == "user_message": // the second in a thread of the older format
		text := strings.Join(stringsOf(e.get("[item.content.#.text,message]|@flatten")), "\n")
		if r.found {
			r.Requests = append(r.Requests, text)
			break
		}
		r.Earlier = append(r.Earlier[max(0, len(r.Earlier)+1-maxEarlier):], text)
		if r.objective != "" {
			r.sinceGoal = append(r.sinceGoal, text)
		}
		if r.sincePlan++; r.sincePlan >= maxEarlier {
			r.Plan = ""
		}
	case e.completes("Plan") && !r.found:
		r.Plan, r.sincePlan = e.get("item.text").Str, 0
	case e.kind == "thread_goal_updated":
		if e.get("goal.tokensUsed").Raw == "0" { // a new goal, even in the last one's words
			r.objective = ""
		}
		r.aim(e.get("goal.objective").Str, e.time())
	case e.isOutput() && e.mentions(`"name":"goal_objective"`):
		r.aim(e.get("output").Str, e.time())
	case e.isCall() && e.mentions("update_goal") && e.mentions("complete"):
		r.GoalReached = r.found
	case e.isMessage("user"):
		for _, text := range stringsOf(e.get("content.#.text")) {
			r.readContext(text, e.time())
		}
	}
	return true
}

// readContext takes in a text that Codex itself put in the user's role.
func (r *turnReader) readContext(text string, at time.Time) {
	if strings.HasPrefix(text, "# AGENTS.md instructions") {
		r.Instructions = text
	}
	if !strings.HasPrefix(text, `<codex_internal_context source="goal">`) {
		return
	}
	if _, rest, ok := strings.Cut(text, "<objective>"); ok {
		objective, _, _ := strings.Cut(rest, "</objective>")
		r.aim(html.UnescapeString(objective), at)
	}
	if r.found && r.objective != "" {
		if r.Goal = r.objective; r.goalStarted.Before(r.Started) {
			r.Started, r.Requests = r.goalStarted, append(r.sinceGoal, r.Requests...)
			r.Earlier = r.Earlier[:max(0, len(r.Earlier)-len(r.sinceGoal))]
		}
	}
}

func (r *turnReader) aim(objective string, at time.Time) {
	if objective = strings.TrimSpace(objective); objective != r.objective {
		r.objective, r.goalStarted, r.sinceGoal = objective, at, nil
	}
}
