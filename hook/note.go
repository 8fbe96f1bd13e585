package hook

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/codex/cli"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
	"jevctl/agent/util/bounded"
	"jevctl/agent/util/git"
	"jevctl/hook/verify"
)

// A note is the task as it was given. It goes with the work folder.
type note struct {
	Requests []string     `json:"requests"`
	Root     string       `json:"root"`
	Before   git.Snapshot `json:"before"`
	// FromCommit means that Before is only the commit that the task began on.
	FromCommit bool `json:"from_commit,omitzero"`
}

// takeNote keeps what a verification will need, or returns why there will be none. For a
// turn that fired no prompt hook, such as a goal's, it is taken at the Stop, from what Codex and git remember.
func takeNote(ctx context.Context, e event, settings config.Verify, turn rollout.Turn, rights cli.Rights, task taskstate.Task) (record.Unverified, error) {
	ctx, cancel := context.WithTimeout(ctx, noteDeadline)
	defer cancel()
	repo, err := verify.OpenRepo(ctx, settings, e.Dir)
	if err != nil {
		return verify.SnapshotProblem(err), err
	}
	// The sandbox can read our home, so a copy there would give those files away.
	if rights.Hides(repo.Root) {
		return record.UnverifiedHiddenFiles, nil
	}
	n, store := note{Root: repo.Root, Requests: []string{e.Prompt}}, git.Store{Repo: repo, Dir: task.Work()}
	if n.FromCommit = e.Name == eventStop; !n.FromCommit {
		n.Before, err = store.Snapshot(ctx)
	} else {
		n.Requests = turn.Requests
		if n.Before, err = store.Committed(ctx, turn.Started.Format("HEAD@{2006-01-02 15:04:05 -0700}")); err != nil {
			n.Before, err = store.Committed(ctx, "HEAD") // git keeps no log of it
		}
	}
	if err == nil {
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
		return bounded.ErrTooLarge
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
