// Package approval connects the preflight to Codex: to Guardian's requests in
// the proxy, and to the native module on the socket.
//
// Codex waits only for a review that could still be decided here; every other
// one is scored beside Guardian. A fast result is given only once its record is
// on the disk and nothing has changed since the review began. Any failure, a
// panic included, leaves the review to Guardian. Each review gets one record, and
// a second only to withdraw a fast result that was never given.
package approval

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"jevctl/agent/jev"
	"jevctl/agent/preflight"
	"jevctl/agent/preflight/rules"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/notice"
	"jevctl/agent/store/record"
)

const (
	// maxOpen bounds the reviews that are being scored or are waiting for Guardian's verdict.
	maxOpen = 256
	// remembered is how many review ids are kept, so that none is decided twice.
	remembered = 4096
	// grace is the most that Codex waits beyond preflight.timeout, for its own requirements or a disk that hangs.
	grace = 8 * time.Second
)

// Options are what a Service works with.
type Options struct {
	Settings config.Source
	Jev      jev.Asker
	Records  record.Appender
	Home     home.Home
	// Unmanaged reports that Codex is known to be under no administrator's requirements.
	Unmanaged func(context.Context) bool
	// UserMessages counts the messages that the user has sent in a session.
	UserMessages func(sessionID string) uint64
	// CountReview is given each record that is kept, for the summary line of its task.
	CountReview func(*record.Review)
}

// A Service takes the reviews of both sources. Reviews never wait for each other.
type Service struct {
	Options
	engine preflight.Engine
	// watches is keyed by source and review id.
	watches *lru.Cache[[2]string, *watch]
	// offers holds native deferrals whose Guardian request has not come by yet. It is keyed by
	// thread and action hash, which is all that the two sources know alike.
	offers *lru.Cache[[2]string, chan *job]

	life context.Context
	end  context.CancelFunc
	// open holds a unit for each review until it has its record.
	open *semaphore.Weighted
}

// New starts nothing until the first review.
func New(o Options) *Service {
	s := &Service{Options: o, engine: preflight.Engine{Jev: o.Jev, Places: rules.Locate(o.Home)}, open: semaphore.NewWeighted(maxOpen)}
	s.watches, _ = lru.New[[2]string, *watch](remembered) // these fail only on a size below one
	s.offers, _ = lru.New[[2]string, chan *job](maxOpen)
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Close ends the open reviews, and returns once each has its record or ctx has ended.
func (s *Service) Close(ctx context.Context) {
	s.end()
	if s.open.Acquire(ctx, maxOpen) == nil {
		s.open.Release(maxOpen)
	}
}

// watch returns the watch on a review, and whether this is the review's first request.
func (s *Service) watch(source, reviewID string) (w *watch, first bool) {
	w = &watch{done: make(chan struct{})}
	earlier, found, _ := s.watches.PeekOrAdd([2]string{source, reviewID}, w)
	return cmp.Or(earlier, w), !found
}

// announce tells a user who enforces, once for each new policy or set of rules, that reviews are back in shadow.
func (s *Service) announce(settings *config.Settings, d preflight.Decision) {
	if settings.Preflight.Mode != config.ModeEnforce || d.DefersFor(preflight.InvalidEnvelope, preflight.OtherSource) {
		return
	}
	var hash, cause string
	switch {
	case d.DefersFor(preflight.QuestionsNotApproved):
		hash, cause = d.QuestionHash, "the fixed rules, Jev's questions or its model have changed"
	case d.DefersFor(preflight.PolicyNotApproved):
		hash, cause = d.PolicyHash, "Guardian's policy has changed"
	default:
		return
	}
	err := notice.Post(s.Home, notice.Notice{
		Topic: preflight.NoticeTopic(hash), Fix: preflight.ApproveCommand(settings) + " shows what enforcing again would take",
		Text: "the preflight is back in shadow, because " + cause + " since you approved it",
	})
	if err != nil {
		slog.Warn("could not leave a notice", "error", err)
	}
}
