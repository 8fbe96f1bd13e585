package verify

import (
	"context"
	"errors"
	"fmt"
	"os"

	"jevctl/agent/codex/cli"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/control"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/git"
	"jevctl/agent/util/hint"
)

// ByHand verifies all that differs from a revision, in the work tree around dir,
// against a request. Checks do not get the host's network. It
// belongs to no task, so it leaves no task record.
func ByHand(ctx context.Context, h home.Home, dir, revision, request string) (Result, error) {
	if len(request) > MaxRequest {
		return Result{}, hint.With(fmt.Errorf("the request is longer than %d KiB", MaxRequest>>10), "give only what the change must do")
	}
	settings, err := config.Load(h.Config())
	if err != nil {
		return Result{}, err
	}
	// The judge's calls go through the proxy, and Codex waits for ever on a dead port.
	status, err := control.Client{Socket: h.Socket()}.Status(ctx)
	if err != nil {
		return Result{}, err
	}
	repo, err := git.Open(ctx, Scope(settings.Verify, dir), usercodex.Writable(h))
	if errors.Is(err, git.ErrNotRepository) {
		err = hint.With(err, "run this inside the project's repository")
	}
	if err != nil {
		return Result{}, err
	}
	cache, err := cacheOf(h, repo)
	if err != nil {
		return Result{}, err
	}
	store := git.Store{Repo: repo}
	if store.Dir, err = os.MkdirTemp(cache, tempPrefix); err != nil {
		return Result{}, err
	}
	defer discard(store.Dir)
	before, err := store.Committed(ctx, revision)
	if err != nil {
		return Result{}, err
	}
	result := Run(ctx, Job{
		Home: h, Settings: settings, JudgeModel: status.ModelOf(settings, settings.Verify.Tier),
		Turn: rollout.Turn{Requests: []string{request}}, Dir: dir, Rights: cli.WorkspaceRights(repo.Root), Store: store, Before: before,
	})
	return result, ctx.Err()
}
