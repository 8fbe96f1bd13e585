// Package taskstate keeps each task's state on disk, where the hooks write it and
// the agent reads it.
//
// A sandboxed command can reach the agent's socket but cannot write in our home.
// So whatever grants or concludes something (a correction, a takeover, frontier
// eligibility, a result) is a file here, and it outlives a restart of the agent.
package taskstate

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/util/git"
)

const stateVersion = 1

// The entries of a task's folder.
const (
	stateFile    = "state.json"
	frontierFile = "frontier" // exists while the eligibility is open, and holds its reason
	endedFile    = "ended"    // created by the one process that may write the task's record
	workDir      = "work"
)

// State is what one hook event leaves for the next.
type State struct {
	SchemaVersion int `json:"schema_version"`
	// Record is the task's record so far. Once it has a reason to be unverified, it stays so.
	Record  record.Task `json:"record"`
	Started time.Time   `json:"started,omitzero"`
	// Concluded is when the task's record was last written.
	Concluded time.Time `json:"concluded,omitzero"`
	// Rollout is the file in which Codex keeps the thread.
	Rollout string `json:"rollout,omitzero"`
	// Root is the work tree that is verified, and Before a snapshot, in the work folder, of how the task found it.
	Root   string       `json:"root,omitzero"`
	Before git.Snapshot `json:"before,omitzero"`
	// FailedTree and Defect identify the work tree and the failure that were last sent back.
	FailedTree string `json:"failed_tree,omitzero"`
	Defect     string `json:"defect,omitzero"`
	// SolCalls is how many calls the sol tier had made by then.
	SolCalls int `json:"sol_calls,omitzero"`
}

// SentBack reports whether a failed verification has blocked this task's Stop.
func (s *State) SentBack() bool {
	return s.Record.CorrectionCycles > 0 || s.Record.TakeoverCause != ""
}

// Task is one task's folder, which need not exist.
type Task struct{ dir string }

func tasksDir(h home.Home) string { return h.Path("tasks") }

// Of finds a task's folder. An id comes from outside, so only its hash becomes a name.
func Of(h home.Home, taskID string) Task {
	return Task{filepath.Join(tasksDir(h), Key(taskID))}
}

// Key stands for a text that is not to be stored.
func Key(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// All lists the tasks that have a folder, ended or not.
func All(h home.Home) []Task {
	entries, _ := os.ReadDir(tasksDir(h)) // none before the first task
	tasks := make([]Task, len(entries))
	for i, entry := range entries {
		tasks[i] = Task{filepath.Join(tasksDir(h), entry.Name())}
	}
	return tasks
}

func (t Task) path(name string) string { return filepath.Join(t.dir, name) }

// Work is a folder for copies of the user's files, deleted at the latest when its thread moves on.
func (t Task) Work() string { return t.path(workDir) }

// HasWork reports whether the work folder exists.
func (t Task) HasWork() bool { return t.has(workDir) }

// DropWork deletes the work folder.
func (t Task) DropWork() error { return home.RemoveAll(t.Work()) }

// Load returns an error that wraps fs.ErrNotExist if the task was never saved.
func (t Task) Load() (State, error) {
	var state State
	if err := home.ReadJSON(t.path(stateFile), &state, &state.SchemaVersion, stateVersion); err != nil {
		return State{}, err
	}
	return state, nil
}

// Save replaces the state in one step.
func (t Task) Save(state State) error {
	state.SchemaVersion = stateVersion
	return home.WriteJSON(t.path(stateFile), state)
}

// End ends a saved task, and reports whether this call was the one that did. The
// folder stays until Forget, so that a later event cannot begin the task again.
func (t Task) End() (bool, error) {
	f, err := os.OpenFile(t.path(endedFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return true, f.Close()
}

// Ended reports whether End has been called.
func (t Task) Ended() bool { return t.has(endedFile) }

// Reopen undoes End, for a turn that went on after it.
func (t Task) Reopen() error { return os.Remove(t.path(endedFile)) }

func (t Task) has(name string) bool {
	_, err := os.Lstat(t.path(name))
	return err == nil
}

// Stale reports whether no hook has touched the task for two days, which is
// taken to mean that its Codex is gone.
func (t Task) Stale() bool {
	info, err := os.Stat(t.dir)
	return err == nil && time.Since(info.ModTime()) > 48*time.Hour
}

// Running reports whether the hooks have begun a task and not yet ended it.
func Running(h home.Home, taskID string) bool {
	task := Of(h, taskID)
	_, err := task.Load()
	return err == nil && !task.Ended() && !task.Stale()
}

// Forget deletes the task's folder.
func (t Task) Forget() error { return home.RemoveAll(t.dir) }

// Routing is what verification asks of the router for one task.
type Routing struct {
	// Takeover means that routing has stopped and the sol tier finishes.
	Takeover bool
	// FrontierReason is set while the frontier tier may be offered for one call.
	FrontierReason string
}

// Read costs one small file for a task that has not failed. A task with no
// state, or with state that cannot be read, is granted nothing.
func Read(h home.Home, taskID string) Routing {
	task := Of(h, taskID)
	state, err := task.Load()
	if err != nil || !state.SentBack() || task.Ended() {
		return Routing{}
	}
	reason, _ := os.ReadFile(task.path(frontierFile)) // absent while closed
	return Routing{Takeover: state.Record.TakeoverCause != "", FrontierReason: string(reason)}
}

// OpenFrontier makes the frontier tier eligible for one call.
func (t Task) OpenFrontier(reason string) error {
	return home.WriteFile(t.path(frontierFile), []byte(reason))
}

// SpendFrontier closes the eligibility. Of any number of callers, only the one
// that closed it gets true.
func SpendFrontier(h home.Home, taskID string) bool {
	return os.Remove(Of(h, taskID).path(frontierFile)) == nil
}
