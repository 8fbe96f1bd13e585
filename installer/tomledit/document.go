package tomledit

import (
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"jevctl/agent/util/bom"
	"jevctl/agent/util/tomlfile"
)

// span is a range of bytes in a document's text.
type span struct{ start, end int }

// entry is a table header or a key-value, with its place in the text.
type entry struct {
	span
	key    Key    // the full path from the root
	parts  []span // the segments of key that are spelled out here: its last ones
	header bool
	value  int    // where a key-value's value starts
	inline bool   // the value is an inline table
	owner  *entry // the enclosing header or inline table; nil at the root
}

// base is how many segments of the key its owner supplies.
func (e *entry) base() int { return len(e.key) - len(e.parts) }

// nested reports whether e sits between the braces of an inline table.
func (e *entry) nested() bool { return e.owner != nil && e.owner.inline }

// Document is a valid TOML text, both decoded and located. A change that fails
// is remembered, for Bytes to report.
type Document struct {
	bom      string
	text     string
	values   map[string]any
	entries  []*entry
	comments []span // those that have a line to themselves
	err      error
}

// Parse reads a document. Its error names the line.
func Parse(src []byte) (*Document, error) {
	mark, body := bom.Cut(src)
	d := &Document{bom: mark}
	return d, d.load(string(body))
}

// load makes text the document's, unless it is not valid.
func (d *Document) load(text string) error {
	values, err := tomlfile.Values([]byte(d.bom + text))
	if err != nil {
		return err
	}
	d.text, d.values, d.entries, d.comments = text, values, nil, nil
	p := unstable.Parser{KeepComments: true}
	p.Reset([]byte(text))
	var table *entry
	for p.NextExpression() {
		switch node := p.Expression(); node.Kind {
		case unstable.Comment:
			d.comments = append(d.comments, spanOf(node))
		case unstable.KeyValue:
			d.addKeyValue(node, table)
		default:
			table = d.add(node, nil)
			table.header = true
		}
	}
	return p.Error()
}

func spanOf(node *unstable.Node) span {
	return span{int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}

func (d *Document) add(node *unstable.Node, owner *entry) *entry {
	e := &entry{owner: owner}
	if owner != nil {
		e.key = slices.Clone(owner.key)
	}
	for it := node.Key(); it.Next(); {
		e.key = append(e.key, string(it.Node().Data))
		e.parts = append(e.parts, spanOf(it.Node()))
	}
	e.span = span{e.parts[0].start, e.parts[len(e.parts)-1].end}
	d.entries = append(d.entries, e)
	return e
}

func (d *Document) addKeyValue(node *unstable.Node, owner *entry) {
	e := d.add(node, owner)
	// The parser gives no range for an array or an inline table, so a value is
	// taken as all that follows the equals sign.
	e.value = len(d.text) - len(strings.TrimLeft(d.text[e.end:], " \t="))
	e.end = spanOf(node).end
	if e.inline = node.Value().Kind == unstable.InlineTable; e.inline {
		for it := node.Value().Children(); it.Next(); {
			if it.Node().Kind == unstable.KeyValue {
				d.addKeyValue(it.Node(), e)
			}
		}
	}
}

// last returns the last entry that matches, or nil.
func (d *Document) last(match func(*entry) bool) *entry {
	for _, e := range slices.Backward(d.entries) {
		if match(e) {
			return e
		}
	}
	return nil
}

func (d *Document) lastIn(table *entry) *entry {
	return d.last(func(e *entry) bool { return e.owner == table })
}

func (d *Document) keyValue(key Key) *entry {
	return d.last(func(e *entry) bool { return !e.header && slices.Equal(e.key, key) })
}

func (d *Document) header(key Key) *entry {
	return d.last(func(e *entry) bool { return e.header && slices.Equal(e.key, key) })
}

// lines widens s to whole lines, with the line ending if there is one.
func (d *Document) lines(s span) span {
	s.start = strings.LastIndexByte(d.text[:s.start], '\n') + 1
	if i := strings.IndexByte(d.text[s.end:], '\n'); i >= 0 {
		return span{s.start, s.end + i + 1}
	}
	return span{s.start, len(d.text)}
}

// splice returns the text with s replaced.
func (d *Document) splice(s span, with string) string {
	return d.text[:s.start] + with + d.text[s.end:]
}

// insertLines adds lines at a line boundary. A text with no final line ending
// still has none afterwards, which is what lets removeLines undo this exactly.
func (d *Document) insertLines(at int, lines ...string) string {
	nl := "\n"
	if i := strings.IndexByte(d.text, '\n'); i > 0 && d.text[i-1] == '\r' {
		nl = "\r\n"
	}
	block := strings.Join(lines, nl)
	if at > 0 && d.text[at-1] != '\n' {
		return d.splice(span{at, at}, nl+block)
	}
	return d.splice(span{at, at}, block+nl)
}

func (d *Document) removeLines(s span) string {
	if !strings.HasSuffix(d.text[:s.end], "\n") {
		s.start = len(trimLineEnding(d.text[:s.start]))
	}
	return d.splice(s, "")
}

func trimLineEnding(s string) string {
	return strings.TrimSuffix(strings.TrimSuffix(s, "\n"), "\r")
}
