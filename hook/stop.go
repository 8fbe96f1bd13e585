package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
	"jevctl/agent/store/taskstate"
	"jevctl/hook/verify"
)

// stop verifies the task if it should be, and then ends it or sends it back.
func (h Handler) stop(ctx context.Context, e event) (reply, error) {
	settings := h.settingsIn(e.Dir)
	t, err := h.load(taskstate.Of(h.Home, e.TurnID))
	if !settings.Enabled {
		if err != nil {
			return reply{}, nil
		}
		t.unverified(record.UnverifiedOff)
		return reply{}, t.end()
	}
	summary, agentErr := h.summary(ctx, e.TurnID)
	switch {
	case t.Ended() && !t.reopen():
		return tell(summary, nil, settings), nil
	case errors.Is(err, fs.ErrNotExist):
		// The turn fired no prompt hook, as a goal's does not, so it has no snapshot.
		err = errors.Join(t.start(e, cmp.Or(e.thread().Turn(e.TurnID).Started, time.Now()), ""), h.sweep(ctx, e))
	case err != nil:
		// With no count of its corrections, the task must never be sent back.
		err = errors.Join(err, t.start(e, time.Now(), record.UnverifiedNoSnapshot))
	}
	if t.Record.Unverified == "" {
		summary = t.completed(summary)
	}
	t.count(summary)

	switch writes, unread := e.thread().Writes(t.Started); {
	case unread == nil && writes.None():
		t.unverified(record.UnverifiedNoChange)
	case agentErr != nil:
		t.unverified(record.UnverifiedAgentDown)
	case settings.Verify.Mode == config.ModeOff:
		t.unverified(record.UnverifiedOff)
	case settings.Verify.Mode == config.ModeRouted && !t.Record.Lighter:
		t.unverified(record.UnverifiedNotRouted)
	case t.Record.Unverified == record.UnverifiedNotRouted:
		// Routing began after the task did, so no snapshot was taken at its start.
		t.unverified(record.UnverifiedNoSnapshot)
	case t.Record.Unverified != "":
		t.unverified(t.Record.Unverified)
	default:
		var result verify.Result
		if result, err = t.verify(ctx, e, settings, summary, writes); t.maySendBack(ctx, e) {
			block, failed := t.sendBack(result, summary, settings)
			if err = errors.Join(err, failed); block.Decision != "" {
				return block, err
			}
		}
	}
	return h.withLimits(e, summary.Limits, tell(summary, &t.Record, settings)), errors.Join(err, t.end())
}

// verify runs one verification, and makes its result the task's latest.
func (t *task) verify(ctx context.Context, e event, settings config.Settings, summary record.TaskSummary, writes rollout.Writes) (verify.Result, error) {
	// The attempt that the eligibility was meant for is over.
	taskstate.SpendFrontier(t.Home, e.TurnID)
	job, reason, err := t.job(ctx, e, settings, e.thread().Turn(e.TurnID))
	status, up := t.status(ctx)
	// Once it is saved, an interrupt's record knows that the task was routed.
	if unsaved := t.save(); unsaved != nil {
		reason, err = record.UnverifiedNoSnapshot, unsaved
	}
	if reason != "" || !up {
		t.unverified(cmp.Or(reason, record.UnverifiedAgentDown))
		return verify.Result{}, err
	}
	job.JudgeModel = status.ModelOf(settings, settings.Verify.Tier)
	job.Authors = &verify.Authors{Worker: writes, Others: e.thread().OthersWrites(t.Home.Codex, e.Dir, t.Started), Since: t.Started}
	// A thread whose calls did not come through the proxy has a URL of its own.
	job.OtherProvider = job.Turn.Provider != "openai" || allCalls(summary) == 0

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			if cause := t.unwanted(e); cause != nil {
				cancel(cause)
			}
		}
	}()
	started, r := time.Now(), &t.Record
	result := t.Verify(ctx, job)
	r.Verification, r.Unverified, r.EvidenceRefs = result.Verdict, result.Unverified, result.Evidence
	r.Checks, r.OldFailures, r.Sensitive, r.CriticalFailure = len(result.Checks), result.OldFailures(), result.Sensitive, result.Critical()
	r.VerifyMS = cmp.Or(r.VerifyMS, new(float64))
	*r.VerifyMS += *record.Millis(time.Since(started))
	if errors.Is(context.Cause(ctx), errSwitchedOff) {
		t.unverified(record.UnverifiedOff)
	}
	if len(result.Changed) > 0 || result.Problem != "" {
		err = verify.SaveDetails(t.Home, e.TurnID, result)
	}
	if result.Problem != "" {
		err = fmt.Errorf("%s: %s", result.Unverified, result.Problem)
	}
	return result, err
}

var errSwitchedOff = errors.New("switched off")

// unwanted says why nobody is waiting for a verification any more: an interrupt, which
// another process of ours receives, or `jevctl off`. Otherwise it is nil.
func (h Handler) unwanted(e event) error {
	if !taskstate.Running(h.Home, e.TurnID) {
		return context.Canceled
	}
	if settings := h.settingsIn(e.Dir); !settings.Enabled || settings.Verify.Mode == config.ModeOff {
		return errSwitchedOff
	}
	return nil
}

// completed makes up for an agent that restarted during the task and so forgot
// its earlier calls. The records may in turn lack the very last call.
func (t *task) completed(live record.TaskSummary) record.TaskSummary {
	var logged record.TaskSummary
	// Records that cannot be read leave the agent's word standing.
	_, _ = record.ReadMentions(t.Home.Records(), record.Period{Since: t.Started.Truncate(time.Second)}, t.Record.TaskID, func(r record.Record) {
		if call, ok := r.(*record.Call); ok && call.TaskID == t.Record.TaskID {
			logged.AddCall(call)
		} else if review, ok := r.(*record.Review); ok && review.TaskID == t.Record.TaskID {
			logged.AddReview(review)
		}
	})
	if allCalls(logged) <= allCalls(live) {
		return live
	}
	return logged
}

func allCalls(summary record.TaskSummary) (calls int) {
	for _, pair := range summary.Calls {
		calls += pair.Calls
	}
	return calls
}
