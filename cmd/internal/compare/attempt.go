package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/pelletier/go-toml/v2"

	"jevctl/agent"
	"jevctl/agent/codex"
	"jevctl/agent/codex/cli"
	"jevctl/agent/jev"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/hook/verify"
)

// Outcome is how a run ended.
type Outcome string

// The outcomes. Whatever a run ends in, its cost counts.
const (
	Accepted    Outcome = "accepted"
	FailedCheck Outcome = "failed a check"
	Unchecked   Outcome = "a check could not run"
	CodexFailed Outcome = "Codex failed"
	TimedOut    Outcome = "timed out"
)

const (
	warmUp = "Reply with the one word: ready. Do nothing else."
	// drainLimit bounds the wait for a run's last records.
	drainLimit = 10 * time.Second
)

// finished is a run that came to its end.
type finished struct {
	Run
	Attempt int     `json:"attempt"`
	Outcome Outcome `json:"outcome"`
	// Began is after any warm-up, whose records are earlier.
	Began time.Time `json:"began"`
	// MS is Codex's time, with verification and corrections and without the checks.
	MS float64 `json:"ms"`
}

// attemptHome is the jevctl home of one attempt, which its hooks are told to use.
func (c *Comparison) attemptHome(n int) home.Home {
	return home.Home{Codex: c.user.Codex, Dir: c.scratch.Path(strconv.Itoa(n))}
}

// attempt makes one run in a fresh copy of the task's project.
func (c *Comparison) attempt(ctx context.Context, run Run, asker jev.Asker) (finished, error) {
	task, origin := c.File.Tasks[run.Task], c.origins[run.Task]
	// Codex's sandbox would not let it write in our home.
	temp, err := os.MkdirTemp("", "jevctl-compare")
	if err != nil {
		return finished{}, err
	}
	defer os.RemoveAll(temp)
	// Codex knows a project by its real path.
	if temp, err = filepath.EvalSymlinks(temp); err != nil {
		return finished{}, err
	}
	root := filepath.Join(temp, filepath.Base(origin.repo.Root))
	dir := filepath.Join(root, origin.within)
	if err := origin.copyTo(ctx, c.snapshots(), c.state.Snapshots[run.Task], root); err != nil {
		return finished{}, err
	}
	if err := setUp(ctx, dir, task.Setup); err != nil {
		return finished{}, err
	}

	c.state.Attempts++
	if err := c.save(); err != nil {
		return finished{}, err
	}
	settings := c.Settings
	settings.Verify = origin.verifyIn(root, settings.Verify)
	if run.Arm == Baseline {
		settings.Router.Mode = config.ModeOff
	}
	f, h := finished{Run: run, Attempt: c.state.Attempts}, c.attemptHome(c.state.Attempts)
	defer tidy(h)
	job := cli.Task{
		Dir: dir, Model: c.Baseline.Model, Effort: c.Baseline.Effort, Sandbox: "workspace-write",
		Args: origin.trustIn(root, h),
	}
	failure, err := c.work(ctx, h, settings, asker, job, &f)
	if err == nil && f.Outcome == "" {
		f.Outcome = c.accept(ctx, root, dir, task.Checks)
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return f, err
	}
	return f, sound(h, f, failure)
}

// work has Codex do the task through a gateway of its own. It sets the outcome
// only if Codex did not get to the end, and then returns what Codex said.
func (c *Comparison) work(ctx context.Context, h home.Home, settings config.Settings, asker jev.Asker, job cli.Task, f *finished) (failure string, err error) {
	text, err := toml.Marshal(settings)
	if err == nil {
		err = home.WriteFile(h.Config(), text)
	}
	if err != nil {
		return "", err
	}
	// The gateway outlives an interrupt by a moment, to record what was spent.
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	log := record.NewLog(h.Records())
	gateway, err := agent.StartPrivate(life, h, c.manifest, agent.PrivateOptions{Settings: settings, Jev: asker, Records: log, Hooks: true, Installed: c.user})
	if err != nil {
		return "", err
	}
	drain := func() {
		ctx, cancel := context.WithTimeout(life, drainLimit)
		defer cancel()
		gateway.Drain(ctx)
	}

	program := usercodex.Find(c.user)
	program.Env = append(os.Environ(), "JEVCTL_HOME="+h.Dir)
	job.Args = append(job.Args, gateway.CodexArgs...)
	if settings.Verify.Mode == config.ModeOff {
		job.Args = append(job.Args, "--disable", "hooks")
	}
	limited, cancel := context.WithTimeout(ctx, c.File.Timeout.Duration)
	defer cancel()
	if c.File.Cache == Warm {
		job.Prompt = warmUp
		first, err := program.Exec(limited, job)
		if drain(); err != nil {
			return "", fmt.Errorf("the warm-up failed: %s", explain(first, err))
		}
		job.Args = append(job.Args, "resume", first.ThreadID)
	}
	job.Prompt, f.Began = c.File.Tasks[f.Task].Prompt, time.Now()
	outcome, err := program.Exec(limited, job)
	f.MS = *record.Millis(time.Since(f.Began))
	drain()
	if errors.Is(err, context.DeadlineExceeded) {
		f.Outcome = TimedOut
	} else if err != nil {
		f.Outcome = CodexFailed
	}
	return explain(outcome, err), log.Flush()
}

func explain(outcome cli.Outcome, err error) string {
	if failed, ok := errors.AsType[*cli.Error](err); ok {
		return cmp.Or(outcome.Failure, failed.Stderr, failed.Error())
	}
	return outcome.Failure
}

func (c *Comparison) accept(ctx context.Context, root, dir string, checks []string) Outcome {
	ctx, cancel := context.WithTimeout(ctx, c.File.Timeout.Duration)
	defer cancel()
	sandbox := verify.Sandbox{Codex: usercodex.ForProject(c.user, root), Rights: cli.WorkspaceRights(root), Cache: c.scratch.Path("cache")}
	outcome := Accepted
	for _, command := range checks {
		switch sandbox.Run(ctx, dir, command).Status {
		case verify.Passed:
		case verify.Failed:
			return FailedCheck
		default:
			outcome = Unchecked
		}
	}
	return outcome
}

// sound refuses a run that says nothing about its arm, so that a lost login or a
// spent quota stops the comparison instead of failing every task in it.
func sound(h home.Home, f finished, failure string) error {
	var called, answered bool
	var lastStatus int
	err := record.ReadKind(h.Records(), record.Period{Since: f.Began}, func(call *record.Call) {
		if call.CallKind.Loop() {
			called, answered = true, answered || call.Input != nil && *call.Input > 0
		}
		if call.CallKind == codex.KindMain {
			lastStatus = call.HTTPStatus
		}
	})
	switch {
	case err != nil:
	case f.Outcome == CodexFailed && (lastStatus == http.StatusUnauthorized || lastStatus == http.StatusTooManyRequests):
		return hint.With(fmt.Errorf("your login or quota gave out: %s", failure), "run the command again when `codex exec hello` works")
	case f.Outcome == CodexFailed && !answered:
		return hint.With(fmt.Errorf("no model answered: %s", failure), "see that `codex exec hello` works, then run the command again")
	case !called:
		return hint.With(errors.New("no call passed through jevctl"), "run `jevctl doctor`")
	}
	return err
}

// tidy leaves only an attempt's records: its hooks may have kept the user's words and files.
func tidy(h home.Home) {
	entries, _ := os.ReadDir(h.Dir)
	for _, entry := range entries {
		if path := h.Path(entry.Name()); path != h.Records() {
			_ = os.RemoveAll(path)
		}
	}
}
