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

// trial is one target's thread, and all that it showed. Any error stops its context.
type trial struct {
	steering
	gateway      *agent.Private
	server       *cli.AppServer
	thread, word string

	// A stage that was not run is nil.
	loop        *stage // baseline, target, baseline
	interrupted *stage // a reply of the target's, stopped in mid-stream
	resumed     *stage // the turn after that, on the baseline
	compaction  *stage // the baseline compacts what both wrote
	recall      *stage // the target reads that compaction
	control     *stage // the baseline reads it, if the target found no code word there
}

func (p *Probe) try(ctx context.Context, target codex.Pair) (*trial, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, loopLimit, fmt.Errorf("the thread had not finished after %v", loopLimit))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	dir, err := os.MkdirTemp("", "jevctl-probe")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	t := &trial{steering: steering{baseline: p.Baseline, target: target, stop: stop}, word: randomWord()}
	t.gateway, err = agent.StartPrivate(ctx, p.home, p.manifest, agent.PrivateOptions{
		Settings: t.settings(), Jev: t, Watch: t.watch, Records: noRecords{}, Probing: true,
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
	t.thread, err = t.server.StartThread(ctx, cli.Thread{Dir: dir, Model: p.Baseline.Model, Sandbox: "read-only", ApprovalPolicy: "never", Ephemeral: true})
	if err == nil {
		t.run(ctx, dir)
	}
	return t, cmp.Or(context.Cause(ctx), err)
}

func randomWord() string { return strings.ToLower(rand.Text()[:8]) }

// run stops early where a further turn could only spend and show nothing.
func (t *trial) run(ctx context.Context, dir string) {
	if t.loop = t.toolLoop(ctx, dir); len(t.loop.attempts) == 0 {
		t.stop(hint.With(errors.New("none of Codex's calls came through jevctl"), "check `codex login status`, then run `jevctl doctor`"))
	}
	if !t.switchedAndBack() {
		return
	}
	if t.interrupted = t.finish(ctx, t.interrupt(ctx)); ctx.Err() != nil {
		return
	}
	if t.resumed = t.ask(ctx, t.baseline, recallPrompt); t.resumed.trouble() != "" {
		return
	}
	if t.compaction = t.finish(ctx, t.server.Compact(ctx, t.thread)); t.compaction.trouble() != "" {
		return
	}
	if t.recall = t.ask(ctx, t.target, recallPrompt); t.recall.trouble() == "" && !t.recalled(t.recall) {
		t.control = t.ask(ctx, t.baseline, recallPrompt)
	}
}

// toolLoop leaves the code word nowhere but in the thread.
func (t *trial) toolLoop(ctx context.Context, dir string) *stage {
	second := randomWord() + ".txt"
	defer os.Remove(filepath.Join(dir, second))
	err := errors.Join(
		os.WriteFile(filepath.Join(dir, "start.txt"), []byte("The second file is "+second+"\n"), 0o600),
		os.WriteFile(filepath.Join(dir, second), []byte("The code word is "+t.word+"\n"), 0o600),
	)
	if err != nil {
		return t.finish(ctx, err)
	}
	return t.ask(ctx, codex.Pair{}, loopPrompt)
}

func (t *trial) ask(ctx context.Context, on codex.Pair, prompt string) *stage {
	t.hold(on)
	_, err := t.server.StartTurn(ctx, t.thread, prompt)
	return t.finish(ctx, err)
}

func (t *trial) interrupt(ctx context.Context) error {
	t.hold(t.target)
	turn, err := t.server.StartTurn(ctx, t.thread, longPrompt)
	if err != nil {
		return err
	}
	streaming, err := t.server.WaitOutput(ctx, t.thread)
	if streaming {
		err = t.server.Interrupt(ctx, t.thread, turn)
	}
	if _, refused := errors.AsType[*cli.CallError](err); refused {
		return nil // Codex refuses to interrupt a turn that has just ended, which the checks then see
	}
	return err
}

// finish waits for the end of a turn, unless err says that it did not begin.
func (t *trial) finish(ctx context.Context, err error) *stage {
	s := new(stage)
	if err == nil {
		s.Turn, err = t.server.WaitTurn(ctx, t.thread)
	}
	if err != nil {
		t.stop(err)
	}
	ctx, cancel := context.WithTimeout(ctx, hangUpLimit)
	defer cancel()
	t.gateway.Drain(ctx)
	s.attempts, s.open = t.take()
	return s
}
