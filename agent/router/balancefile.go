package router

import (
	"errors"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
)

const (
	balanceVersion = 1
	// cushion is the share of the allowance by which the file stays below the truth, so that the
	// calls of a tool loop need not wait for the disk. A crash forfeits it.
	cushion = 0.1
	// saveAfter is how long after the last call a gain is written.
	saveAfter = time.Minute
)

// balanceFile keeps the balances across restarts. It holds each less all that is reserved, and
// no call moves while it holds more. So a restart at any moment has paid for the calls that were
// running, and for the way back of every thread that it forgets.
type balanceFile struct {
	path string
	// problem is why the file could not be read. It is then left as it is.
	problem error
	timer   *time.Timer // nil once closed

	writing sync.Mutex
}

type storedBalances struct {
	SchemaVersion int `json:"schema_version"`
	// Gained is in dollars, by "model:effort".
	Gained map[string]float64 `json:"gained_usd"`
}

func balancePath(h home.Home) string { return h.Path("balance.json") }

// OpenBalances returns the balances that a home holds. If they cannot be read, Jev moves no call.
func OpenBalances(h home.Home) *Balances {
	b := &Balances{file: &balanceFile{path: balancePath(h)}}
	b.load()
	b.file.timer = time.AfterFunc(saveAfter, func() { _ = b.save() }) // makeDurable meets the error again
	b.file.timer.Stop()
	return b
}

func readBalances(path string) (gained map[string]float64, err error) {
	var stored storedBalances
	if err = home.ReadJSON(path, &stored, &stored.SchemaVersion, balanceVersion); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, hint.With(err, "no call is routed until you delete that file, which starts the balance again")
	}
	return stored.Gained, nil
}

func (b *Balances) load() {
	var stored map[string]float64
	stored, b.file.problem = readBalances(b.file.path)
	for name, gained := range stored {
		model, effort, _ := strings.Cut(name, ":")
		balance := b.of(codex.Pair{Model: model, Effort: effort})
		balance.gained, balance.stored = balance.gained+gained, gained
	}
}

// toStore holds back a share of the allowance, as far as the balance has it.
func (b *balance) toStore(share float64) float64 {
	unreserved := b.unreserved()
	return max(unreserved-share*b.allowance, min(unreserved, -b.allowance))
}

// changed schedules a write: at once if half of the cushion is gone.
func (f *balanceFile) changed(b *balance) {
	switch {
	case f == nil || f.timer == nil:
	case b.toStore(cushion/2) < b.stored:
		f.timer.Reset(0)
	default:
		f.timer.Reset(saveAfter)
	}
}

// makeDurable returns once a restart would find no more of a balance than is unreserved.
func (b *Balances) makeDurable(baseline codex.Pair) error {
	durable := func() bool {
		b.mu.Lock()
		defer b.mu.Unlock()
		balance := b.of(baseline)
		return b.file.problem == nil && balance.stored <= balance.toStore(0)
	}
	if b.file == nil || durable() {
		return nil
	}
	b.file.writing.Lock()
	defer b.file.writing.Unlock()
	if durable() { // by the write that was under way
		return nil
	}
	return b.write()
}

func (b *Balances) save() error {
	b.file.writing.Lock()
	defer b.file.writing.Unlock()
	return b.write()
}

func (b *Balances) write() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.file.problem != nil {
		problem := b.file.problem
		b.load() // for the next call: this one has reserved from a balance that was not known
		return problem
	}
	written, share := maps.Clone(b.balances), cushion
	if b.file.timer == nil {
		share = 0
	}
	stored, changed := storedBalances{balanceVersion, map[string]float64{}}, false
	for baseline, balance := range written {
		gained := balance.toStore(share)
		stored.Gained[baseline.String()], changed = gained, changed || gained != balance.stored
		balance.stored = max(balance.stored, gained) // a restart may find either, until the write is done
	}
	if !changed {
		return nil
	}
	b.mu.Unlock()
	err := home.WriteJSON(b.file.path, stored)
	b.mu.Lock()
	for baseline, balance := range written {
		if err == nil {
			balance.stored = stored.Gained[baseline.String()]
		}
	}
	return err
}

// Close writes the balances that OpenBalances returned, without the cushion. It may be called again.
func (b *Balances) Close() error {
	b.mu.Lock()
	for _, balance := range b.balances {
		balance.expire(time.Now())
	}
	if b.file.timer != nil {
		b.file.timer.Stop()
		b.file.timer = nil
	}
	b.mu.Unlock()
	return b.save()
}
