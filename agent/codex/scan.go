package codex

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// scanner finds where JSON values start and end. A call repeats the whole thread,
// nearly all of it inside strings, and a validating decoder would spend longer on
// those than forwarding takes. This one jumps from quote to quote, leaves validation
// to upstream, and neither recurses nor allocates, however deep the nesting.
type scanner struct {
	text []byte
	at   int
	bad  bool
}

// span is a range of the scanned text. The zero value is no place in it.
type span struct{ start, end int }

func (at span) in(text []byte) []byte { return text[at.start:at.end] }

func (s *scanner) fail() { s.bad, s.at = true, len(s.text) }

// peek returns the next byte that is not white space, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

// members yields an object's names and where each starts. The loop may read the
// value; if it does not, the value is skipped. Any other type of value has no members.
func (s *scanner) members(yield func(name []byte, start int) bool) { s.each('{', '}', yield) }

// elements is members for an array, which has no names.
func (s *scanner) elements(yield func(name []byte, start int) bool) { s.each('[', ']', yield) }

func (s *scanner) each(open, closing byte, yield func(name []byte, start int) bool) {
	if !s.accept(open) {
		s.skip()
		return
	}
	for more := !s.accept(closing); more; {
		var name []byte
		s.peek()
		start := s.at
		if open == '{' {
			if name = unquote(s.skip()); name == nil || !s.accept(':') {
				s.fail()
				return
			}
			s.peek()
		}
		value := s.at
		if !yield(name, start) {
			return
		}
		if s.at == value {
			s.skip()
		}
		if more = s.accept(','); !more && !s.accept(closing) {
			s.fail()
		}
	}
}

// skip passes over one value and returns its text.
func (s *scanner) skip() []byte {
	first := s.peek()
	start := s.at
	switch first {
	case '"':
		s.skipString()
	case '{', '[':
		s.skipNested()
	default:
		if n := bytes.IndexAny(s.text[s.at:], ",]} \n\t\r\"{[:"); n > 0 {
			s.at += n
		} else {
			s.fail()
		}
	}
	if s.bad {
		return nil
	}
	return s.text[start:s.at]
}

// spanOf is skip, but returns where the value stood.
func (s *scanner) spanOf() span {
	n := len(s.skip())
	return span{s.at - n, s.at}
}

// seek moves to the value at a path of names, and reports whether there is one. Of two members with one name it takes the first.
func (s *scanner) seek(path ...string) bool {
	if len(path) == 0 {
		return true
	}
	for name := range s.members {
		if string(name) == path[0] {
			return s.seek(path[1:]...)
		}
	}
	return false
}

func (s *scanner) skipNested() {
	for depth := 0; s.at < len(s.text); {
		switch s.text[s.at] {
		case '"':
			s.skipString()
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if s.at++; depth == 0 {
			return
		}
	}
	s.fail()
}

func (s *scanner) skipString() {
	text, at := s.text, s.at+1
	for {
		n := bytes.IndexByte(text[at:], '"')
		if n < 0 {
			s.fail()
			return
		}
		at += n + 1
		escaped := false
		for back := at - 2; text[back] == '\\'; back-- { // the opening quote ends this loop
			escaped = !escaped
		}
		if !escaped {
			s.at = at
			return
		}
	}
}

// unquote returns the content of a JSON string, and nil for any other value.
func unquote(raw []byte) []byte {
	if len(raw) < 2 || raw[0] != '"' {
		return nil
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	content, _ := jsontext.AppendUnquote(make([]byte, 0, len(raw)), raw) // a bad escape becomes U+FFFD
	return content
}

// member returns the text of the value at a path of names, or nil.
func member(value []byte, path ...string) []byte {
	s := scanner{text: value}
	if !s.seek(path...) {
		return nil
	}
	return s.skip()
}

// stringAt returns the string at a path of names, and "" for any other value.
func stringAt(value []byte, path ...string) string { return string(unquote(member(value, path...))) }

// identifierAt is stringAt for a value that reaches records.
func identifierAt(value []byte, path ...string) string { return identifier(stringAt(value, path...)) }

// fields returns an object's members by name. Any other value, or a broken one, has none.
func fields(object []byte) map[string][]byte {
	found, s := map[string][]byte{}, scanner{text: object}
	for name := range s.members {
		found[string(name)] = s.skip()
	}
	if s.bad {
		return nil
	}
	return found
}

// elements returns an array's values. Any other value has none.
func elements(array []byte) (values [][]byte) {
	s := scanner{text: array}
	for range s.elements {
		values = append(values, s.skip())
	}
	return values
}
