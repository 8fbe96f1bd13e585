package approval

import (
	"context"
	"log/slog"
	"runtime/debug"
	"time"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// A job is one review, from its arrival to its record.
type job struct {
	*Service
	// caller ends when Codex stops waiting.
	caller   context.Context
	settings *config.Snapshot
	session  string
	// spoken is the count of the user's messages at the start.
	spoken uint64
	record record.Review
	// committed means that the record of a fast result is on the disk, and stands.
	committed bool
	// answer gets a decision as soon as Codex may go on.
	answer chan preflight.Decision
}

func (s *Service) newJob(ctx context.Context, settings *config.Snapshot, session string, r record.Review) (*job, context.CancelFunc) {
	r.Time, r.Mode = time.Now(), string(settings.Preflight.Mode)
	caller, cancel := context.WithTimeout(ctx, settings.Preflight.Timeout.Duration+grace)
	return &job{
		Service: s, caller: caller, settings: settings, session: session, spoken: s.UserMessages(session),
		record: r, answer: make(chan preflight.Decision, 1),
	}, cancel
}

// start runs decide and then finish beside the caller. With too many reviews open, it records a deferral instead.
func (j *job) start(decide, finish func()) {
	if j.life.Err() != nil || !j.open.TryAcquire(1) {
		j.deferFor(preflight.InternalError)
		j.write(nil)
		close(j.answer)
		return
	}
	go func() {
		defer j.open.Release(1)
		j.guarded(decide)
		finish()
	}()
}

// wait returns the job's decision, or fallback if the caller's time ends first.
func (j *job) wait(fallback preflight.Decision) preflight.Decision {
	select {
	case d, ok := <-j.answer:
		if ok {
			return d
		}
	case <-j.caller.Done():
	}
	return fallback
}

// guarded runs the deciding part of a job, and lets Codex go on when it ends, however it ends.
func (j *job) guarded(decide func()) {
	defer close(j.answer)
	defer func() {
		if recover() != nil {
			// The panic's value may quote the evidence.
			slog.Error("a review panicked and was left to Guardian", "stack", string(debug.Stack()))
			j.deferFor(preflight.InternalError)
		}
	}()
	decide()
}

// decide takes an open case to its record.
func (j *job) decide(c *preflight.Case) {
	ctx, cancel := context.WithCancel(j.settings.Valid)
	defer cancel()
	defer context.AfterFunc(j.life, cancel)()
	j.announce(&j.settings.Settings, c.Deferral())
	if j.record.Waited = c.Enforceable(); !j.record.Waited {
		j.answer <- c.Deferral()
		j.note(c.Decide(ctx))
		return
	}

	defer context.AfterFunc(j.caller, cancel)()
	d := c.Decide(ctx)
	j.recheck(&d)
	d.ElapsedMS = *record.Millis(time.Since(j.record.Time))
	j.note(d)
	if d.Decision != preflight.Defer {
		j.commit(&d)
	}
	j.answer <- d
}

// commit puts the record of a fast result on the disk. Syncing takes time, so the
// decision is checked once more, and may end as a deferral that withdraws that record.
func (j *job) commit(d *preflight.Decision) {
	if j.Records.Commit(&j.record) != nil {
		d.DeferFor(preflight.AuditUnavailable, "")
	} else {
		j.CountReview(&j.record)
		if j.recheck(d); d.Decision == preflight.Defer {
			j.record.Withdraws = j.record.Decision
		}
	}
	j.committed = d.Decision != preflight.Defer
	j.note(*d)
}

// recheck defers a decision that something has overtaken.
func (j *job) recheck(d *preflight.Decision) {
	if j.Settings.Reread() != j.settings {
		d.DeferFor(preflight.SettingsChanged, "")
	}
	if j.caller.Err() != nil || j.UserMessages(j.session) != j.spoken {
		d.DeferFor(preflight.CancelledOrStale, "")
	}
}

// note copies a decision into the job's record.
func (j *job) note(d preflight.Decision) {
	r := &j.record
	r.Tool, r.Classes, r.Eligible, r.Vector, r.JevUse = d.Tool, d.Classes, d.Eligible, d.Vector, d.JevUse
	r.PolicyHash, r.QuestionHash, r.SnapshotHash = d.PolicyHash, d.QuestionHash, d.SnapshotHash
	r.ActionHash, r.AuthorizationHash = d.ActionHash, d.AuthorizationHash
	r.Candidate, r.Decision, r.Reason = string(d.Candidate), string(d.Decision), string(d.Reason)
	r.DeferReasons, r.ElapsedMS = nil, &d.ElapsedMS
	for _, reason := range d.DeferReasons {
		r.DeferReasons = append(r.DeferReasons, string(reason))
	}
}

// deferFor records a review that the engine did not get to decide.
func (j *job) deferFor(reason preflight.Reason) {
	r := &j.record
	r.Candidate, r.Decision = string(preflight.Defer), string(preflight.Defer)
	r.Reason, r.DeferReasons = string(reason), []string{string(reason)}
}

// write appends the record of a deferral. That of a fast result is on the disk already.
func (j *job) write(guardian *record.Guardian) {
	j.record.Guardian = guardian
	j.CountReview(&j.record)
	j.Records.Append(&j.record)
}

// id keeps free text out of a record.
func id(s string) string {
	if review.IsID(s) {
		return s
	}
	return ""
}
