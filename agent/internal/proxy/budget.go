package proxy

import (
	"errors"
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"
)

// DefaultBudget is the memory that all calls may hold together.
const DefaultBudget = 120 << 20

// ErrMemoryFull means that other calls hold the budget.
var ErrMemoryFull = errors.New("the memory for calls is in use")

const (
	// smallBuffer is never refused, so that an interrupt or a short call gets through whatever else runs.
	smallBuffer = 64 << 10
	maxIdle     = 256
	// maxCoders bounds the compressors at work, whose tables are megabytes each.
	maxCoders = 4
	// collectAfter is how much may be dropped before the garbage collector is told to look.
	collectAfter = 8 << 20
	// trimAfter is how long memory that a call has finished with is kept for the next.
	trimAfter = 20 * time.Second
	// unlimited is the limit of the urgent call that is past the budget. The others look for room every lookAgain.
	unlimited = math.MaxInt
	lookAgain = 20 * time.Millisecond
	// longestTurn is how long that call keeps the others waiting, since upstream can take minutes to answer it.
	longestTurn = 5 * time.Second
)

// Budget is the memory of all calls. Each call repeats its whole thread, and fresh memory
// for that costs more time than reading it, so buffers are recycled. Idle ones count too.
type Budget struct {
	size int
	// coding holds a place for each call that is compressing or decompressing.
	coding chan struct{}
	// overdraft holds a place for the one urgent call that may pass the budget.
	overdraft chan struct{}

	mu             sync.Mutex
	idle           [][]byte // oldest first
	used, idleSize int
	dropped        int
	trimming       bool
}

// NewBudget returns a budget of that many bytes.
func NewBudget(size int) *Budget {
	return &Budget{size: size, coding: make(chan struct{}, maxCoders), overdraft: make(chan struct{}, 1)}
}

// Body returns the memory for a call that waits for its decision.
func (b *Budget) Body() *Body { return &Body{budget: b, limit: b.size} }

// SpareBody returns memory for what is only looked at or kept for later. It gives way
// once a quarter of the budget is in use, so it never keeps a call from being decided.
func (b *Budget) SpareBody() *Body { return &Body{budget: b, limit: b.size / 4} }

// take returns an empty buffer with room for size bytes, or nil if more than limit would then be in use.
func (b *Budget) take(size, limit int) []byte {
	b.mu.Lock()
	for i, buffer := range slices.Backward(b.idle) {
		if cap(buffer) >= size && cap(buffer) < 2*size && (size <= smallBuffer || b.used+cap(buffer) <= limit) {
			b.idle, b.idleSize, b.used = slices.Delete(b.idle, i, i+1), b.idleSize-cap(buffer), b.used+cap(buffer)
			b.mu.Unlock()
			return buffer
		}
	}
	b.mu.Unlock()
	if !b.reserve(size, limit) {
		return nil
	}
	return make([]byte, 0, size)
}

// reserve counts size bytes as used, and drops idle buffers to make room for them.
func (b *Budget) reserve(size, limit int) bool {
	b.mu.Lock()
	if size > smallBuffer && b.used+size > limit {
		b.mu.Unlock()
		return false
	}
	b.used += size
	for len(b.idle) > maxIdle || len(b.idle) > 0 && size > smallBuffer && b.used+b.idleSize > min(limit, b.size) {
		b.dropped, b.idleSize = b.dropped+cap(b.idle[0]), b.idleSize-cap(b.idle[0])
		b.idle = slices.Delete(b.idle, 0, 1)
	}
	collect := b.dropped > collectAfter
	if collect {
		b.dropped = 0
	}
	b.mu.Unlock()
	if collect {
		runtime.GC() // left to itself it would let the heap grow to twice the budget
	}
	return true
}

// put ends the use of reserved bytes and of buffers, which other calls then get.
func (b *Budget) put(reserved int, buffers ...[]byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.used, b.dropped = b.used-reserved, b.dropped+reserved
	for _, buffer := range buffers {
		if buffer != nil {
			b.idle, b.idleSize, b.used = append(b.idle, buffer[:0]), b.idleSize+cap(buffer), b.used-cap(buffer)
		}
	}
	if !b.trimming {
		b.trimming = true
		time.AfterFunc(trimAfter, b.trim)
	}
}

// trim gives idle memory back to the system, which Go would do only over many minutes.
func (b *Budget) trim() {
	b.mu.Lock()
	b.idle, b.idleSize, b.dropped, b.trimming = nil, 0, 0, false
	b.mu.Unlock()
	runtime.GC() // a sync.Pool lets go in two cycles
	debug.FreeOSMemory()
}
