package codex

import (
	"hash/maphash"
	"sync"
	"unsafe"

	lru "github.com/hashicorp/golang-lru/v2"
)

// Reader reads calls. Over HTTP each call repeats its thread's items, and hashing an item
// is several times quicker than scanning it, so a Reader remembers what it found in them.
// It keeps none of their text, and is safe for concurrent use.
type Reader struct {
	threads *lru.Cache[string, []knownItem]
}

// knownItem is an item as the thread's previous call had it.
type knownItem struct {
	size int
	sum  uint64
	itemFacts
}

// NewReader returns a Reader that knows no thread yet.
func NewReader() *Reader {
	const maxThreads = 64
	threads, _ := lru.New[string, []knownItem](maxThreads) // it fails only for a size below 1
	return &Reader{threads}
}

func (r *Reader) readHistory(s *scanner, thread string) History {
	const maxKnown, usualGrowth = 5000, 16
	known, _ := r.threads.Get(thread)
	history, next := make(History, 0, len(known)+usualGrowth), make([]knownItem, 0, len(known)+usualGrowth)
	for start := range s.elements {
		i, rest := len(history), s.text[start:]
		// An object ends itself, so the same bytes make the same item whatever follows them.
		if i < len(known) && known[i].size <= len(rest) && s.peek() == '{' && hashOf(rest[:known[i].size]) == known[i].sum {
			history, next = append(history, Item{Raw: rest[:known[i].size], itemFacts: known[i].itemFacts}), append(next, known[i])
			s.at += known[i].size
			continue
		}
		item := readItem(s)
		if history = append(history, item); i >= maxItems {
			s.fail()
		} else if i < maxKnown {
			next = append(next, knownItem{len(item.Raw), hashOf(item.Raw), item.itemFacts})
		}
	}
	if !s.bad {
		r.threads.Add(thread, next)
	}
	return history
}

var hashSeed = sync.OnceValue(maphash.MakeSeed)

// hashOf hashes text as a string, without copying it. maphash.Bytes works in small steps, at a fraction of the speed.
func hashOf(text []byte) uint64 {
	return maphash.Comparable(hashSeed(), unsafe.String(unsafe.SliceData(text), len(text)))
}
