package codex

import (
	"bytes"
	"cmp"
	"errors"
	"hash/maphash"
	"net/http"
	"sync"
	"unsafe"

	lru "github.com/hashicorp/golang-lru/v2"
)

// ErrUnreadable means that a body is no JSON object, or is one that two readers could read differently.
var ErrUnreadable = errors.New("not a model call that can be read")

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

// ReadCall reads a body in one pass. The call refers to body, which must not change.
func (r *Reader) ReadCall(header http.Header, body []byte) (*Call, error) {
	c := &Call{Header: header, Body: body}
	values, s := map[string][]byte{}, scanner{text: body}
	for name, start := range s.members {
		const maxMembers = 256
		if _, twice := values[string(name)]; twice || len(values) == maxMembers {
			return nil, ErrUnreadable
		}
		value := s.at
		switch string(name) {
		case "model":
			c.model = s.spanOf()
		case "reasoning":
			c.effort = effortSpan(&s)
		case "input":
			c.Input = r.readHistory(&s, identifier(header.Get("Thread-Id")))
			c.input = span{value, s.at}
		case "previous_response_id":
			c.previous = withComma(body, span{start, s.spanOf().end})
		default:
			s.skip()
		}
		values[string(name)] = body[value:s.at]
	}
	c.Asked = Pair{identifierAt(c.model.in(body)), identifierAt(c.effort.in(body))}
	if s.peek(); s.bad || s.at < len(body) || c.Asked.Model == "" {
		return nil, ErrUnreadable
	}
	c.ServiceTier, c.Verbosity = identifierAt(values["service_tier"]), stringAt(values["text"], "verbosity")
	c.PreviousResponseID = stringAt(values["previous_response_id"])
	c.Meta = readMetadata(cmp.Or(stringAt(values["client_metadata"], metadataKey), header.Get(metadataKey)))
	c.Kind = kindOf(header, c.Meta)
	c.setHistory(c.Input)
	return c, nil
}

// effortSpan reads the reasoning object, which must not hold two efforts.
func effortSpan(s *scanner) (effort span) {
	for name := range s.members {
		if string(name) == "effort" {
			if effort.end > 0 {
				s.fail()
			}
			effort = s.spanOf()
		}
	}
	return effort
}

// withComma widens a member to the comma before it, or else to the one after it.
func withComma(body []byte, at span) span {
	if before := bytes.LastIndexByte(body[:at.start], ','); before >= 0 {
		return span{before, at.end}
	}
	return span{at.start, at.end + bytes.IndexByte(body[at.end:], ',') + 1}
}

func (r *Reader) readHistory(s *scanner, thread string) History {
	const maxKnown, usualGrowth = 5000, 16
	known, _ := r.threads.Get(thread)
	history, next := make(History, 0, len(known)+usualGrowth), make([]knownItem, 0, len(known)+usualGrowth)
	for _, start := range s.elements {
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
