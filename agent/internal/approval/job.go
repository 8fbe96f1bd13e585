package approval

import (
	"context"
	"log/slog"
	"runtime/debug"
	"time"

	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// A job is one review, from its arrival to its record.
type job struct {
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
		caller: caller, settings: settings, session: session, spoken: s.options.UserMessages(session),
		record: r, answer: make(chan preflight.Decision, 1),
	}, cancel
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
func (s *Service) decide(j *job, c *preflight.Case) {
	ctx, cancel := context.WithCancel(j.settings.Valid)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	s.announce(&j.settings.Settings, c.Deferral())
	if j.record.Waited = c.Enforceable(); !j.record.Waited {
		j.answer <- c.Deferral()
		j.note(c.Decide(ctx))
		return
	}

	defer context.AfterFunc(j.caller, cancel)()
	d := c.Decide(ctx)
	s.recheck(j, &d)
	d.ElapsedMS = *record.Millis(time.Since(j.record.Time))
	j.note(d)
	if d.Decision != preflight.Defer {
		s.commit(j, &d)
	}
	j.answer <- d
}

// commit puts the record of a fast result on the disk. Syncing takes time, so the
// decision is checked once more, and may end as a deferral that withdraws that record.
func (s *Service) commit(j *job, d *preflight.Decision) {
	if s.options.Records.Commit(&j.record) != nil {
		d.DeferFor(preflight.AuditUnavailable, "")
	} else if s.recheck(j, d); d.Decision == preflight.Defer {
		j.record.Withdraws = j.record.Decision
	}
	j.committed = d.Decision != preflight.Defer
	j.note(*d)
}

// recheck defers a decision that something has overtaken.
func (s *Service) recheck(j *job, d *preflight.Decision) {
	if now := s.options.Settings.Reread(); now != j.settings {
		d.DeferFor(preflight.SettingsChanged, "")
	}
	if j.caller.Err() != nil || s.options.UserMessages(j.session) != j.spoken {
		d.DeferFor(preflight.CancelledOrStale, "")
	}
}
