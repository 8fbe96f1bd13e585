package report

import (
	"cmp"
	"slices"
	"time"
	"unique"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

const (
	// detailedTasks is how many of the latest tasks keep their calls.
	detailedTasks = 50
	maxSteps      = 5000
)

// Task is one user turn, with its sub-agents, reviews, verification and corrections.
type Task struct {
	ID      string    `json:"task_id"`
	Started time.Time `json:"started"`
	// MS is the time from its first call to its end.
	MS       float64 `json:"total_ms"`
	ThreadID string  `json:"thread_id,omitzero"`
	// Project and Title are empty before Report.NameTasks, and if Codex's history lacks the thread.
	Project string       `json:"project,omitzero"`
	Title   string       `json:"title,omitzero"`
	Group   record.Group `json:"group,omitzero"`
	Segment Versions     `json:"segment"`
	Calls   int          `json:"calls"`
	// Switches counts changes of model or of effort: either one loses the cache.
	Switches int `json:"switches"`
	// Cost includes JevCost and VerificationCost.
	Cost             cost.Cost `json:"cost"`
	JevCost          cost.Cost `json:"jev_cost"`
	VerificationCost cost.Cost `json:"verification_cost"`
	FrontierTokens   int64     `json:"frontier_tokens"`
	// Result is nil until a hook has concluded the task.
	Result *record.Task `json:"result"`
	// Steps are its calls in order. Only the latest tasks have them.
	Steps []Step `json:"steps,omitempty"`

	// summary is nil once the task is too old to keep its Steps.
	summary *record.TaskSummary
	// seen holds sorted hashes of its records' ids: a million ids would fill the memory.
	seen            []uint64
	frontierUnknown int
	hasMainCall     bool
	// lighter means that a call ran, or in shadow would have run, below the baseline.
	lighter bool
	// unpriced means that a model with no price worked on it or judged it.
	unpriced bool
	// sparedUSD is how much more the tokens of its routed calls would have cost on the baseline.
	sparedUSD float64
}

// Step is one call of a task.
type Step struct {
	Kind           string        `json:"call_kind"`
	Type           string        `json:"step_type,omitzero"`
	Model          string        `json:"actual_model"`
	Effort         string        `json:"actual_effort"`
	Tier           string        `json:"tier,omitzero"`
	Switched       bool          `json:"switched"`
	Source         record.Source `json:"route_source"`
	JevChoice      string        `json:"jev_choice,omitzero"`
	FallbackReason string        `json:"fallback_reason,omitzero"`
	Status         record.Status `json:"call_status"`
	Purpose        Purpose       `json:"purpose"`
	Use
}

// Line is what the Stop hook said of the task inside Codex. It needs the Steps.
func (t *Task) Line() string { return t.summary.Line(t.Result) }

func (t *Task) addCall(c *record.Call, purpose Purpose, use Use) {
	t.Calls++
	t.Switches += one(c.Switched)
	t.Cost.Add(use.Cost)
	if c.CallKind == codex.KindMain && !t.hasMainCall {
		t.hasMainCall, t.ThreadID = true, unique.Make(c.ThreadID).Value()
	}
	t.Group = cmp.Or(t.Group, c.Group)
	t.lighter = t.lighter || c.Lighter
	t.unpriced = t.unpriced || (purpose == Work || purpose == Verification) && use.Cost.NoPrice > 0
	t.lastUntil(c.Time, known(c.WaitMS)+use.MS)
	if purpose == Verification {
		t.VerificationCost.Add(use.Cost)
	}
	if c.Tier == config.Frontier {
		t.FrontierTokens += use.Input + use.Output
		t.frontierUnknown += use.Cost.NoUsage
	}
	t.Segment.note(c)
	if t.summary == nil {
		return
	}
	if t.summary.AddCall(c); len(t.Steps) < maxSteps {
		t.Steps = append(t.Steps, Step{
			Kind: string(c.CallKind), Type: string(c.StepType), Model: c.ActualModel, Effort: c.ActualEffort, Tier: c.Tier,
			Switched: c.Switched, Source: c.RouteSource, JevChoice: c.JevChoice, FallbackReason: c.FallbackReason,
			Status: c.Status, Purpose: purpose, Use: use,
		})
	}
}

// lastUntil notes that the task still ran some milliseconds after a time.
func (t *Task) lastUntil(at time.Time, ms float64) {
	t.MS = max(t.MS, float64(at.Sub(t.Started).Milliseconds())+ms)
}

// conclude keeps what the figures need of the result.
func (t *Task) conclude(result *record.Task) {
	// An abandoned task is concluded whenever the next hook happens to run.
	if result.Ending != record.EndingAbandoned {
		t.lastUntil(result.Time, 0)
	}
	t.ThreadID = cmp.Or(t.ThreadID, result.SessionID)
	result.TaskID, result.SessionID, result.EvidenceRefs = t.ID, "", nil
	t.Result = result
}

// Versions is what two tasks must share for their figures to be compared. A
// field is empty if no call had it, and "mixed" if the task's calls differ.
type Versions struct {
	Mode      record.Mode `json:"mode"`
	Policy    string      `json:"policy_version"`
	Questions string      `json:"question_schema_version"`
	Jev       string      `json:"jev_resolved_version"`
}

func (v *Versions) note(c *record.Call) {
	if v.Mode != record.ModeActive && (v.Mode == "" || c.Mode != record.ModeBypass) {
		v.Mode = c.Mode
	}
	merge := func(have *string, next string) {
		if *have != "" && next != "" && *have != next {
			*have = "mixed"
		}
		if *have == "" {
			*have = unique.Make(next).Value() // one copy for all the tasks
		}
	}
	merge(&v.Policy, c.PolicyVersion)
	merge(&v.Questions, c.QuestionSchemaVersion)
	merge(&v.Jev, c.JevResolvedVersion)
}

// task returns the task with that id, which begins at if it is new.
func (r *Report) task(id string, at time.Time) *Task {
	if task := r.taskByID[id]; task != nil {
		return task
	}
	task := &Task{ID: id, Started: at, summary: new(record.TaskSummary)}
	if n := len(r.Tasks) - detailedTasks; n >= 0 {
		// The old task keeps only its totals, and the new one takes over its spare room.
		old := r.Tasks[n]
		task.Steps, task.seen = old.Steps[:0], old.seen[:0]
		old.summary, old.Steps, old.seen = nil, nil, slices.Clone(old.seen)
	}
	r.taskByID[id], r.Tasks = task, append(r.Tasks, task)
	return task
}

// groupBy divides tasks by a key. The groups are in the order of their first tasks.
func groupBy[K comparable](tasks []*Task, key func(*Task) K) (groups [][]*Task) {
	places := map[K]int{}
	for _, task := range tasks {
		i, ok := places[key(task)]
		if !ok {
			i = len(groups)
			places[key(task)], groups = i, append(groups, nil)
		}
		groups[i] = append(groups[i], task)
	}
	return groups
}

func threadID(t *Task) string { return t.ThreadID }

// totals is some tasks added up.
type totals struct {
	Group
	jev, judge                               cost.Cost
	calls, called, switches, frontierUnknown int
	frontierTokens                           int64
	sparedUSD                                float64
}

func sum(tasks []*Task) (s totals) {
	for _, t := range tasks {
		s.add(Group{Cost: t.Cost, MS: t.MS, Turns: 1})
		s.jev.Add(t.JevCost)
		s.judge.Add(t.VerificationCost)
		s.calls += t.Calls
		s.called += one(t.Calls > 0)
		s.switches += t.Switches
		s.frontierTokens += t.FrontierTokens
		s.frontierUnknown += t.frontierUnknown
		s.sparedUSD += t.sparedUSD
	}
	return s
}
