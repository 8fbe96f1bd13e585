package hooksedit

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"jevctl/agent/util/bom"
)

const whiteSpace = " \t\r\n"

// document is the text of a hooks file, and the layout that additions follow.
type document struct {
	bom, text string
	newline   string // empty when all is on one line
	indent    string
}

// node is a value and its place in the text. Any edit puts it out of date.
type node struct {
	gjson.Result
	parent *node
	name   string // empty in an array
	start  int    // of the name, if there is one
}

// path is the node's name in Earlier.
func (n *node) path() string {
	if n.parent == nil {
		return "/"
	}
	return strings.TrimSuffix(n.parent.path(), "/") + "/" + n.name
}

func blank(src []byte) bool { return len(bytes.Trim(bom.Trim(src), whiteSpace)) == 0 }

// parse accepts only strict JSON, as Codex does.
func parse(src []byte) (*document, error) {
	if blank(src) {
		src = []byte("{}\n")
	}
	if bytes.HasPrefix(src, []byte("\xff\xfe")) || bytes.HasPrefix(src, []byte("\xfe\xff")) {
		return nil, errors.New("line 1: the file is saved as UTF-16, and JSON must be UTF-8")
	}
	mark, body := bom.Cut(src)
	d := &document{bom: mark, text: string(body), newline: "\n", indent: "  "}
	at := func(offset int, cause any) error {
		return fmt.Errorf("line %d: %v", 1+strings.Count(d.text[:min(offset, len(d.text))], "\n"), cause)
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](json.Unmarshal(body, new(jsontext.Value))); ok {
		return nil, at(int(syntax.ByteOffset), syntax.Err)
	}
	root, events := d.root(), d.events()
	if !root.IsObject() {
		return nil, at(root.Index, "the file must hold an object")
	}
	if events.Exists() && !events.IsObject() {
		return nil, at(events.Index, `"hooks" must be an object`)
	}
	for _, event := range events.items() {
		if !event.IsArray() {
			return nil, at(event.Index, fmt.Sprintf("%q must be an array", event.name))
		}
	}
	if strings.Contains(d.text, "\r\n") {
		d.newline = "\r\n"
	}
	if members := root.items(); len(members) > 0 {
		lead := d.text[root.Index:members[0].start]
		if i := strings.LastIndexByte(lead, '\n'); i >= 0 {
			d.indent = strings.Trim(lead[i+1:], "\r")
		} else {
			d.newline, d.indent = "", ""
		}
	}
	return d, nil
}

func (d *document) root() *node {
	return &node{Result: gjson.Parse(strings.TrimRight(d.text, whiteSpace))}
}

func (d *document) events() *node { return d.root().member("hooks") }

func (n *node) end() int { return n.Index + len(n.Raw) }

// items returns the members of an object or the elements of an array.
func (n *node) items() (items []*node) {
	if n.Type != gjson.JSON {
		return nil
	}
	for key, value := range n.ForEach {
		item := &node{value, n, key.Str, value.Index}
		if n.IsObject() {
			item.start = key.Index
		}
		items = append(items, item)
	}
	return items
}

// member returns the named member, or a node that does not exist.
func (n *node) member(name string) *node {
	for _, item := range n.items() {
		if item.name == name && n.IsObject() {
			return item
		}
	}
	return &node{}
}

func (d *document) splice(start, end int, with string) { d.text = d.text[:start] + with + d.text[end:] }

// render lays v out on one line, which keeps the diff that the user reads short.
func (d *document) render(v any) string {
	spaced := d.newline != ""
	text, _ := json.Marshal(v, jsontext.SpaceAfterColon(spaced), jsontext.SpaceAfterComma(spaced)) // Sync has checked the hooks
	return string(text)
}

// add puts v last in a container at that depth. For an object, v is an object with the one new member.
func (d *document) add(container *node, depth int, v any) {
	item, lead := d.render(v), d.newline+strings.Repeat(d.indent, depth)
	if container.IsObject() {
		item = item[1 : len(item)-1]
	}
	if items := container.items(); len(items) > 0 {
		end := items[len(items)-1].end()
		d.splice(end, end, ","+lead+d.indent+item)
	} else {
		d.splice(container.Index+1, container.end()-1, lead+d.indent+item+lead)
	}
}

// remove undoes add, and removes each container that this empties and that was not
// there earlier. If the whole file is one, no text is left.
func (d *document) remove(n *node, earlier Earlier) {
	if n.parent == nil {
		d.text = ""
		return
	}
	items := n.parent.items()
	i := slices.IndexFunc(items, func(item *node) bool { return item.start == n.start })
	inside, existed := earlier.Containers[n.parent.path()]
	switch {
	case i < len(items)-1:
		comma := n.end() + strings.IndexByte(d.text[n.end():], ',')
		d.splice(len(strings.TrimRight(d.text[:n.start], whiteSpace)), comma+1, "")
	case i > 0:
		d.splice(items[i-1].end(), n.end(), "")
	case existed:
		d.splice(n.parent.Index+1, n.parent.end()-1, inside)
	default:
		d.remove(n.parent, earlier)
	}
}
