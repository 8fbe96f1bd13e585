package hooksedit

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"

	"jevctl/agent/util/bom"
)

// document is a hooks file as a tree that keeps its white space.
type document struct {
	bom   string
	root  hujson.Value
	top   *hujson.Object
	style style
}

// style is how the file is laid out, so that additions look like the rest.
type style struct {
	newline string // empty when all is on one line
	indent  string
}

func blank(src []byte) bool {
	return len(bytes.Trim(bom.Trim(src), " \t\r\n")) == 0
}

// parse accepts only strict JSON, as Codex does; hujson alone would let
// comments, trailing commas and duplicate names through.
func parse(src []byte) (*document, error) {
	if blank(src) {
		src = []byte("{}\n")
	}
	if bytes.HasPrefix(src, []byte("\xff\xfe")) || bytes.HasPrefix(src, []byte("\xfe\xff")) {
		return nil, errors.New("line 1: the file is saved as UTF-16, and JSON must be UTF-8")
	}
	d := &document{}
	mark, body := bom.Cut(src)
	d.bom = mark
	at := func(offset int, cause any) error {
		return fmt.Errorf("line %d: %v", 1+bytes.Count(body[:min(offset, len(body))], []byte("\n")), cause)
	}
	err := json.Unmarshal(body, new(jsontext.Value))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, at(int(syntax.ByteOffset), syntax.Err)
	}
	if d.root, err = hujson.Parse(bytes.Clone(body)); err != nil {
		return nil, err
	}
	var ok bool
	if d.top, ok = d.root.Value.(*hujson.Object); !ok {
		return nil, at(d.root.StartOffset, "the file must hold an object")
	}
	if v := member(d.top, "hooks"); v != nil && v.Value.Kind() != '{' {
		return nil, at(v.StartOffset, `"hooks" must be an object`)
	}
	for _, event := range d.events().Members {
		if event.Value.Value.Kind() != '[' {
			return nil, at(event.Value.StartOffset, fmt.Sprintf("%q must be an array", text(&event.Name)))
		}
	}
	d.style = styleOf(d.top, body)
	return d, nil
}

func styleOf(top *hujson.Object, body []byte) style {
	s := style{"\n", "  "}
	if bytes.Contains(body, []byte("\r\n")) {
		s.newline = "\r\n"
	}
	if len(top.Members) > 0 {
		lead := top.Members[0].Name.BeforeExtra
		i := bytes.LastIndexByte(lead, '\n')
		if i < 0 {
			return style{}
		}
		s.indent = strings.Trim(string(lead[i+1:]), "\r")
	}
	return s
}

// lead is the white space before an item at that depth.
func (s style) lead(depth int) hujson.Extra {
	return hujson.Extra(s.newline + strings.Repeat(s.indent, depth))
}

// render lays v out on one line, which keeps the diff that the user reads short.
func (s style) render(v any) (hujson.ValueTrimmed, error) {
	spaced := s.newline != ""
	data, err := json.Marshal(v, jsontext.SpaceAfterColon(spaced), jsontext.SpaceAfterComma(spaced))
	if err != nil {
		return nil, err
	}
	value, err := hujson.Parse(data)
	return value.Value, err
}

// child returns the named member of parent, an object at that depth, after
// adding it with the given value if it is missing.
func (s style) child(parent *hujson.Object, name string, missing hujson.ValueTrimmed, depth int) hujson.ValueTrimmed {
	if v := member(parent, name); v != nil {
		return v.Value
	}
	if len(parent.Members) == 0 {
		parent.AfterExtra = s.lead(depth)
	}
	m := hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: s.lead(depth + 1), Value: hujson.String(name)},
		Value: hujson.Value{Value: missing},
	}
	if s.newline != "" {
		m.Value.BeforeExtra = hujson.Extra(" ")
	}
	parent.Members = append(parent.Members, m)
	return missing
}

// events is the "hooks" object, or an empty stand-in.
func (d *document) events() *hujson.Object {
	if v := member(d.top, "hooks"); v != nil {
		return v.Value.(*hujson.Object)
	}
	return &hujson.Object{}
}

// pack returns the text. hujson writes a trailing comma after a last item that
// has white space of its own, as one does that was not last before a removal.
func (d *document) pack() []byte {
	for v := range d.root.All() {
		switch c := v.Value.(type) {
		case *hujson.Object:
			if n := len(c.Members); n > 0 {
				c.Members[n-1].Value.AfterExtra = nil
			}
		case *hujson.Array:
			if n := len(c.Elements); n > 0 {
				c.Elements[n-1].AfterExtra = nil
			}
		}
	}
	return append([]byte(d.bom), d.root.Pack()...)
}

// member returns the named member of an object, or nil for any other value.
func member(object hujson.ValueTrimmed, name string) *hujson.Value {
	if o, ok := object.(*hujson.Object); ok {
		for i := range o.Members {
			if text(&o.Members[i].Name) == name {
				return &o.Members[i].Value
			}
		}
	}
	return nil
}

// text returns the content of a string, or "" for any other value.
func text(v *hujson.Value) string {
	if v == nil || v.Value.Kind() != '"' {
		return ""
	}
	return v.Value.(hujson.Literal).String()
}

// handlers is a group's list of handlers, or an empty stand-in.
func handlers(group hujson.Value) *hujson.Array {
	if v := member(group.Value, "hooks"); v != nil {
		if list, ok := v.Value.(*hujson.Array); ok {
			return list
		}
	}
	return &hujson.Array{}
}
