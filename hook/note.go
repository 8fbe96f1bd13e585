package hook

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
	"jevctl/agent/util/git"
	"jevctl/hook/verify"
)

// A note is the task as it was given. It goes with the work folder when the task ends.
type note struct {
	Requests   []string     `json:"requests"`
	Root       string       `json:"root"`
	Before     git.Snapshot `json:"before"`
	Neighbours neighbours   `json:"neighbours,omitempty"`
}

// takeNote keeps what a verification will need, or returns why there will be none.
func takeNote(ctx context.Context, e event, rights cli.Rights, task taskstate.Task, others neighbours) (record.Unverified, error) {
	ctx, cancel := context.WithTimeout(ctx, noteDeadline)
	defer cancel()
	repo, err := git.Open(ctx, e.Dir)
	if err != nil {
		return verify.SnapshotProblem(err), err
	}
	// The sandbox can read our home, so a copy there would give those files away.
	if rights.Hides(repo.Root) {
		return record.UnverifiedHiddenFiles, nil
	}
	n := note{Root: repo.Root, Requests: []string{e.Prompt}, Neighbours: others}
	if n.Before, err = (git.Store{Repo: repo, Dir: task.Work()}).Snapshot(ctx); err == nil {
		err = n.save(task)
	}
	if err != nil {
		return verify.SnapshotProblem(err), err
	}
	return "", nil
}

func notePath(task taskstate.Task) string { return filepath.Join(task.Work(), "note.json") }

func (n note) save(task taskstate.Task) error {
	if len(strings.Join(n.Requests, "")) > verify.MaxRequest {
		return git.ErrTooLarge
	}
	return home.WriteJSON(notePath(task), n, jsontext.AllowInvalidUTF8(true))
}

func loadNote(task taskstate.Task) (n note, err error) {
	data, err := os.ReadFile(notePath(task))
	if err == nil {
		err = json.Unmarshal(data, &n)
	}
	return n, err
}
