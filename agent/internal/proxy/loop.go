package proxy

import (
	"crypto/rand"
	"net/http"
	"strings"
	"sync"

	"jevctl/agent/codex"
)

const (
	// markFrom is the number of like requests, all open at once, from which one is marked. Parallel
	// searches and Codexes that start together make several.
	markFrom = 32
	// maxAlike ends a loop through a tool that drops the mark.
	maxAlike = 512
)

// loops finds a request that comes back because upstream forwards to this proxy. Upstream
// must see Codex's own headers, so a request gets a Via header only when it looks like
// many others that are still open, as it soon does when it goes round.
type loops struct {
	mark string

	mu   sync.Mutex
	open map[likeness]int
}

type likeness struct{ method, path, metadata string }

func newLoops() *loops { return &loops{mark: "1.1 jevctl-" + rand.Text(), open: map[likeness]int{}} }

// enter reports whether r has been here before. Call leave when it has been answered.
func (l *loops) enter(r *http.Request, path string) (looped bool, leave func()) {
	key := likeness{r.Method, path, r.Header.Get("X-Codex-Turn-Metadata")}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open[key]++
	looped = l.open[key] > maxAlike || strings.Contains(strings.Join(r.Header["Via"], ","), l.mark)
	if l.open[key] >= markFrom {
		r.Header.Add("Via", l.mark)
	}
	return looped, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.open[key]--; l.open[key] == 0 {
			delete(l.open, key)
		}
	}
}

func loopThrough(host string) *Refusal {
	problem := "calls go round in a loop, because the tool at " + host + ", jevctl's upstream, forwards them back to jevctl"
	return &Refusal{Status: http.StatusBadRequest, Problem: problem, Next: codex.LoopNextStep}
}
