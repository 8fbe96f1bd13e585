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
)

const stateVersion = 1

// The entries of a task's folder.
const (
	stateFile    = "state.json"
	frontierFile = "frontier" // exists while the eligibility is open, and holds its reason
	endedFile    = "ended"    // created by the one process that may write the task's record
	sharedDir    = "shared.d" // a file for each other thread that had a task in the same work tree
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
	// Project is the [Key] of the thread's work tree, and Rollout the file in which Codex keeps the thread.
	Project string `json:"project,omitzero"`
	Rollout string `json:"rollout,omitzero"`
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

// Work is a folder for the user's words and files, deleted at the latest when its thread moves on.
func (t Task) Work() string { return t.path(workDir) }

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

// Share notes that the thread with that rollout has a task in this task's work tree.
// It fails for a task that has been forgotten.
func (t Task) Share(rollout string) error {
	_ = os.Mkdir(t.path(sharedDir), 0o700)
	return os.WriteFile(filepath.Join(t.path(sharedDir), Key(rollout)), []byte(rollout), 0o600)
}

// SharedWith returns the rollouts that Share was given.
func (t Task) SharedWith() (rollouts []string) {
	entries, _ := os.ReadDir(t.path(sharedDir))
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(t.path(sharedDir), entry.Name()))
		rollouts = append(rollouts, string(text))
	}
	return rollouts
}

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
