package verify

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

const omission = "\n[…]\n"

// clip shortens text to about limit bytes. It favours the end, where test runners sum up.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/3]+omission+text[len(text)-limit*2/3:], "")
}

// ends keeps the start and the end of a stream of any length.
type ends struct {
	head, tail []byte
	skipped    bool
}

func (e *ends) Write(p []byte) (int, error) {
	const size = 64 << 10
	n := min(len(p), size-len(e.head))
	e.head, e.tail = append(e.head, p[:n]...), append(e.tail, p[n:]...)
	if len(e.tail) > 2*size {
		e.tail, e.skipped = append(e.tail[:0], e.tail[len(e.tail)-size:]...), true
	}
	return len(p), nil
}

func (e *ends) String() string {
	if e.skipped {
		return string(e.head) + omission + string(e.tail)
	}
	return string(e.head) + string(e.tail)
}

// digest is a short hash of a list of texts.
func digest(texts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))
}
