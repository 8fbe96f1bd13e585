package replay

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"

	"jevctl/agent/jev"
	"jevctl/agent/util/hint"
)

// maxOutages is how many failures in a row end a replay.
const maxOutages = 5

// answers is a jev.Asker that sends each distinct question once. The same calls are routed
// several times, and each time they must get the same answers at no further cost.
type answers struct {
	jev jev.Asker

	mu    sync.Mutex
	known map[[sha256.Size]byte]func() (jev.Response, error)
	// outages counts the latest failures in a row, and outage is the last of them.
	outages int
	outage  error
}

// Ask implements jev.Asker.
func (a *answers) Ask(ctx context.Context, request jev.Request) (jev.Response, error) {
	body, err := request.Encode()
	if err != nil {
		return jev.Response{}, err
	}
	key := sha256.Sum256(body)
	a.mu.Lock()
	answer := a.known[key]
	if answer == nil {
		answer = sync.OnceValues(func() (jev.Response, error) {
			response, err := a.jev.Ask(ctx, request)
			a.mu.Lock()
			defer a.mu.Unlock()
			if jev.Reason(err).Outage() {
				// An outage says nothing of the question, so the next call asks again.
				a.outages, a.outage = a.outages+1, err
				delete(a.known, key)
			} else {
				a.outages = 0
			}
			return response, err
		})
		a.known[key] = answer
	}
	a.mu.Unlock()
	return answer()
}

// failure returns an error if Jev keeps failing, or has not answered once when all has been asked.
func (a *answers) failure(allAsked bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.outages >= maxOutages || allAsked && a.outages > 0 && len(a.known) == 0 {
		return hint.With(fmt.Errorf("no estimate, since Jev keeps failing: %w", a.outage), "`jevctl doctor` checks the key and the service")
	}
	return nil
}
