package probe

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"jevctl/agent"
	"jevctl/agent/codex"
	"jevctl/agent/codex/cli"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
)

const (
	// loopLimit bounds all the turns on one target.
	loopLimit = 10 * time.Minute
	// hangUpLimit is how long a stream may outlive the turn that it belongs to.
	hangUpLimit = 20 * time.Second

	// The second file's name is in the first, so the two reads take two calls.
	loopPrompt = "This is a connection test. Print the file start.txt with a shell command. It names a second file. " +
		"Only after you have seen that output, print the second file in a separate tool call. " +
		"Then reply with its code word and nothing else. Remember the code word: I will ask for it again."
	longPrompt   = "Use no tools. Write out the numbers from one to five hundred in words."
	recallPrompt = "Use no tools. Reply with the code word and nothing else."
)

// stage is one turn of the probe's thread.
type stage struct {
	cli.Turn
	attempts []attempt
	// open means that a request was still running well after the turn had ended.
	open bool
}

// observations are all that one target's thread showed. A stage that was not run is nil.
type observations struct {
	baseline, target codex.Pair
	word             string

	loop        *stage // baseline, target, baseline
	interrupted *stage // a reply of the target's, stopped in mid-stream
	resumed     *stage // the turn after that, on the baseline
	compaction  *stage // the baseline compacts what both wrote
	recall      *stage // the target reads that compaction
	control     *stage // the baseline reads it, if the target found no code word there
}

// trial drives one thread.
type trial struct {
	steering *steering
	gateway  *agent.Private
	server   *cli.AppServer
	thread   string
}

func (p *Probe) try(ctx context.Context, target codex.Pair) (*observations, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loopLimit, fmt.Errorf("the thread had not finished after %v", loopLimit))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	dir, err := os.MkdirTemp("", "jevctl-probe")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	t := &trial{steering: &steering{baseline: p.Baseline, target: target, stop: stop}}
	t.gateway, err = agent.StartPrivate(ctx, p.home, p.manifest, agent.PrivateOptions{
		Settings: t.steering.settings(), Jev: t.steering, Watch: t.steering.watch, Records: noRecords{}, Probing: true,
	})
	if err != nil {
		return nil, err
	}
	t.server, err = usercodex.Find(p.home).StartAppServer(ctx, append(t.gateway.CodexArgs,
		"--disable", "hooks", "--config", fmt.Sprintf("model_reasoning_effort=%q", p.Baseline.Effort))...)
	if err != nil {
		return nil, hint.With(err, "run `jevctl doctor`")
	}
	defer t.server.Close()

	seen := &observations{baseline: p.Baseline, target: target, word: strings.ToLower(rand.Text()[:8])}
	if err := t.run(ctx, dir, seen); err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return seen, nil
}

// run stops early where a further turn could only spend and show nothing.
func (t *trial) run(ctx context.Context, dir string, seen *observations) (err error) {
	t.thread, err = t.server.StartThread(ctx, cli.Thread{
		Dir: dir, Model: seen.baseline.Model, Sandbox: "read-only", ApprovalPolicy: "never", Ephemeral: true,
	})
	if err != nil {
		return err
	}
	if seen.loop, err = t.toolLoop(ctx, dir, seen.word); err != nil {
		return err
	}
	if len(seen.loop.attempts) == 0 {
		return hint.With(errors.New("none of Codex's calls came through jevctl"), "check `codex login status`, then run `jevctl doctor`")
	}
	if !seen.switchedAndBack() {
		return nil
	}
	if seen.interrupted, err = t.interrupt(ctx, seen.target); err != nil {
		return err
	}
	if seen.resumed, err = t.ask(ctx, seen.baseline, recallPrompt); err != nil || seen.resumed.trouble() != "" {
		return err
	}
	if err := t.server.Compact(ctx, t.thread); err != nil {
		return err
	}
	if seen.compaction, err = t.finish(ctx); err != nil || seen.compaction.trouble() != "" {
		return err
	}
	if seen.recall, err = t.ask(ctx, seen.target, recallPrompt); err != nil || seen.recall.trouble() != "" || seen.recalled(seen.recall) {
		return err
	}
	seen.control, err = t.ask(ctx, seen.baseline, recallPrompt)
	return err
}

// toolLoop leaves the code word nowhere but in the thread.
func (t *trial) toolLoop(ctx context.Context, dir, word string) (*stage, error) {
	second := strings.ToLower(rand.Text()[:8]) + ".txt"
	defer os.Remove(filepath.Join(dir, second))
	err := errors.Join(
		os.WriteFile(filepath.Join(dir, "start.txt"), []byte("The second file is "+second+"\n"), 0o600),
		os.WriteFile(filepath.Join(dir, second), []byte("The code word is "+word+"\n"), 0o600),
	)
	if err != nil {
		return nil, err
	}
	return t.ask(ctx, codex.Pair{}, loopPrompt)
}

func (t *trial) ask(ctx context.Context, on codex.Pair, prompt string) (*stage, error) {
	t.steering.hold(on)
	if _, err := t.server.StartTurn(ctx, t.thread, prompt); err != nil {
		return nil, err
	}
	return t.finish(ctx)
}

func (t *trial) interrupt(ctx context.Context, on codex.Pair) (*stage, error) {
	t.steering.hold(on)
	turn, err := t.server.StartTurn(ctx, t.thread, longPrompt)
	if err != nil {
		return nil, err
	}
	streaming, err := t.server.WaitOutput(ctx, t.thread)
	if streaming {
		err = t.server.Interrupt(ctx, t.thread, turn)
	}
	// Codex refuses to interrupt a turn that has just ended, which the checks then see.
	if _, refused := errors.AsType[*cli.CallError](err); err != nil && !refused {
		return nil, err
	}
	return t.finish(ctx)
}

func (t *trial) finish(ctx context.Context) (*stage, error) {
	turn, err := t.server.WaitTurn(ctx, t.thread)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, hangUpLimit)
	defer cancel()
	t.gateway.Drain(ctx)
	attempts, open := t.steering.take()
	return &stage{turn, attempts, open}, nil
}
