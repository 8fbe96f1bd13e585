package report

import (
	"cmp"
	"hash/maphash"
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
	// maxSeen bounds a task's sorted hashes, among which each insertion takes longer than the last.
	maxSeen = 512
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
	cost := use.Cost
	t.Calls++
	t.Switches += one(c.Switched)
	t.Cost.Add(cost)
	if c.CallKind == codex.KindMain && !t.hasMainCall {
		t.hasMainCall, t.ThreadID = true, unique.Make(c.ThreadID).Value()
	}
	t.Group = cmp.Or(t.Group, c.Group)
	t.lighter = t.lighter || c.Lighter
	t.unpriced = t.unpriced || (purpose == Work || purpose == Verification) && cost.NoPrice > 0
	t.lastUntil(c.Time, known(c.WaitMS)+use.MS)
	if purpose == Verification {
		t.VerificationCost.Add(cost)
	}
	if c.Tier == config.Frontier {
		t.FrontierTokens += use.Input + use.Output
		t.frontierUnknown += cost.NoUsage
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

type taskTally struct {
	byID  map[string]*Task
	tasks []*Task
	seed  maphash.Seed
	// overflow holds the hashes for which their tasks had no room.
	overflow map[uint64]struct{}
}

func newTaskTally() *taskTally {
	return &taskTally{byID: map[string]*Task{}, seed: maphash.MakeSeed(), overflow: map[uint64]struct{}{}}
}

// of returns the task with that id, which begins at if it is new.
func (t *taskTally) of(id string, at time.Time) *Task {
	task := t.byID[id]
	if task != nil {
		return task
	}
	task = &Task{ID: id, Started: at, summary: new(record.TaskSummary)}
	if n := len(t.tasks) - detailedTasks; n >= 0 {
		// The old task keeps only its totals, and the new one takes over its spare room.
		old := t.tasks[n]
		task.Steps, task.seen = old.Steps[:0], old.seen[:0]
		old.summary, old.Steps, old.seen = nil, nil, slices.Clone(old.seen)
	}
	t.byID[id], t.tasks = task, append(t.tasks, task)
	return task
}

// repeated notes a record's id, and reports whether the task has had it before.
func (t *taskTally) repeated(task *Task, kind record.Kind, id string) bool {
	hash := maphash.Comparable(t.seed, [3]string{task.ID, string(kind), id})
	i, again := slices.BinarySearch(task.seen, hash)
	switch {
	case again:
	case len(task.seen) < maxSeen:
		task.seen = slices.Insert(task.seen, i, hash)
	default:
		_, again = t.overflow[hash]
		t.overflow[hash] = struct{}{}
	}
	return again
}

// finish leaves out what has a turn id but is no task, such as a title's call.
func (t *taskTally) finish() []*Task {
	return slices.DeleteFunc(t.tasks, func(task *Task) bool {
		return task.ID == "" || !task.hasMainCall && task.Result == nil
	})
}
