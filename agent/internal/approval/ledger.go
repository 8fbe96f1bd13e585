package approval

import (
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
)

// remembered is how many review ids are kept, so that none is decided twice.
const remembered = 4096

// A ledger ties together the requests that belong to one review.
type ledger struct {
	// seen is keyed by source and review id.
	seen *lru.Cache[[2]string, *watch]
	// offers holds native deferrals whose Guardian request has not come by yet.
	offers *lru.Cache[offerKey, *offer]
}

// An offerKey is all that the two sources know alike, since Codex's review id is not on the wire.
type offerKey struct{ thread, actionHash string }

// An offer is a native deferral. Whoever takes it writes its record.
type offer struct {
	job   *job
	taken atomic.Bool
	// scored is closed once the job's record is filled in.
	scored chan struct{}
}

func newLedger() *ledger {
	seen, _ := lru.New[[2]string, *watch](remembered) // these fail only on a size below one
	offers, _ := lru.New[offerKey, *offer](maxOpen)
	return &ledger{seen, offers}
}

// open returns the watch on a review, and whether this is the review's first request.
func (l *ledger) open(source, reviewID string) (w *watch, first bool) {
	w = &watch{done: make(chan struct{})}
	if earlier, found, _ := l.seen.PeekOrAdd([2]string{source, reviewID}, w); found {
		return earlier, false
	}
	return w, true
}

// claim takes the latest native deferral of an action, if nobody has yet.
func (l *ledger) claim(key offerKey) *offer {
	if o, found := l.offers.Peek(key); found && o.taken.CompareAndSwap(false, true) {
		return o
	}
	return nil
}
