// Package tomledit changes single values in a TOML document that belongs to
// someone else.
//
// Every byte outside the change survives: comments, order, quoting, line
// endings and a byte order mark. Deleting what Set added gives the original
// back. Each result is decoded again and refused unless the intended key is the
// only difference, so a layout that the editor misjudges is an error and never
// a damaged file.
package tomledit

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Edit returns src with the changes made, or the first error that they met.
func Edit(src []byte, changes ...func(*Document)) ([]byte, error) {
	d, err := Parse(src)
	if err != nil {
		return nil, err
	}
	for _, change := range changes {
		change(d)
	}
	if src == nil && d.text == "" {
		return nil, d.err // no file is not an empty file
	}
	return d.Bytes()
}

// Bytes returns the text, and the first error that a change has met.
func (d *Document) Bytes() ([]byte, error) { return []byte(d.bom + d.text), d.err }

// Get returns the decoded value at key, or nil.
func (d *Document) Get(key ...string) any { return Key(key).In(d.values) }

// Raw returns the value at key as it is spelled, or "" if no key-value has that
// key. Giving the result to Set restores that spelling.
func (d *Document) Raw(key ...string) string {
	if e := d.keyValue(key); e != nil {
		return d.text[e.value:e.end]
	}
	return ""
}

// Value decodes raw, which must be exactly one TOML value.
func Value(raw string) (any, error) {
	d, err := Parse([]byte("v = " + raw))
	if err != nil || len(d.values) != 1 || d.entries[0].end != len(d.text) {
		return nil, fmt.Errorf("%s is not a TOML value", raw)
	}
	return d.values["v"], nil
}

// Set gives key the value raw, which is TOML text such as Quote returns. A new
// key joins its table however that was spelled; a new table goes at the end.
func (d *Document) Set(key Key, raw string) {
	value, err := Value(raw)
	d.err = cmp.Or(d.err, err)
	d.change(key, d.withValue(key, raw), key.set(d.values, value))
}

func (d *Document) withValue(key Key, raw string) string {
	if e := d.keyValue(key); e != nil {
		return d.splice(span{e.value, e.end}, raw)
	}
	pair := func(base int) string { return key[base:].String() + " = " + raw }
	if table := d.last(func(e *entry) bool { return e.inline && key.under(e.key) }); table != nil {
		if e := d.lastIn(table); e != nil {
			return d.splice(span{e.end, e.end}, ", "+pair(len(table.key)))
		}
		return d.splice(span{table.value + 1, table.value + 1}, pair(len(table.key)))
	}
	parent := key.Parent()
	sibling := d.last(func(e *entry) bool {
		return !e.header && !e.nested() && e.key.under(parent) && e.base() <= len(parent)
	})
	switch header := d.header(parent); {
	case sibling != nil:
		return d.insertLines(d.lines(sibling.span).end, pair(sibling.base()))
	case header != nil:
		return d.insertLines(d.lines(header.span).end, pair(len(parent)))
	case len(parent) == 0 && strings.HasPrefix(d.text, "#:schema"): // editors want that on the first line
		return d.insertLines(d.lines(span{}).end, pair(0))
	case len(parent) == 0:
		return d.insertLines(0, pair(0))
	case d.text == "":
		return d.insertLines(0, "["+parent.String()+"]", pair(len(parent)))
	}
	return d.insertLines(len(d.text), "", "["+parent.String()+"]", pair(len(parent)))
}

// Delete removes key and all that lies below it. Comments on lines of their own
// stay. A key that is absent is no error.
func (d *Document) Delete(key Key) {
	if d.Get(key...) == nil {
		return
	}
	want := key.set(d.values, nil)
	outermost := func(e *entry) bool { return e.key.under(key) && (!e.nested() || !e.owner.key.under(key)) }
	for e := d.last(outermost); e != nil && d.load(d.without(e)) == nil; {
		e = d.last(outermost)
	}
	d.check(key, want)
}

// Dissolve is Delete for a table of ours whose only keys are the named ones. Any
// other key got there by being appended to the file, so it stays, and joins the
// table above as it would have without ours. If it cannot, the header stays too.
func (d *Document) Dissolve(table Key, names ...string) {
	for _, name := range names {
		d.Delete(slices.Concat(table, Key{name}))
	}
	if header := d.header(table); header != nil && d.lastIn(header) != nil {
		_ = d.load(d.without(header))
	} else {
		d.Delete(table)
	}
}

// without returns the text with e taken out, and in an inline table one comma too.
func (d *Document) without(e *entry) string {
	s := e.span
	if !e.nested() {
		s = d.lines(s)
		if above := trimLineEnding(d.text[:s.start]); e.header && (above == "" || strings.HasSuffix(above, "\n")) {
			s.start = len(above) // the blank line that sets a table apart
		}
		return d.removeLines(s)
	}
	if before, ok := strings.CutSuffix(strings.TrimRight(d.text[:s.start], " \t"), ","); ok {
		s.start = len(before)
	} else if rest, ok := strings.CutPrefix(strings.TrimLeft(d.text[s.end:], " \t\r\n"), ","); ok {
		s.end = len(d.text) - len(strings.TrimLeft(rest, " \t"))
	}
	return d.splice(s, "")
}

// Rename gives the last segment of key another name, wherever it is spelled. What
// had that name is deleted.
func (d *Document) Rename(key Key, name string) {
	to := slices.Concat(key.Parent(), Key{name})
	d.Delete(to)
	text, value := d.text, d.Get(key...)
	if value == nil {
		return
	}
	for _, e := range slices.Backward(d.entries) {
		if e.key.under(key) && e.base() < len(key) {
			part := e.parts[len(key)-1-e.base()]
			text = text[:part.start] + Key{name}.String() + text[part.end:]
		}
	}
	d.change(key, text, to.set(key.set(d.values, nil), value))
}

// Comment puts "# text" on a new line above the root key, if there is one.
func (d *Document) Comment(key Key, text string) {
	if e := d.keyValue(key); e != nil {
		d.change(key, d.insertLines(d.lines(e.span).start, "# "+text), d.values)
	}
}

// Uncomment removes the first comment line whose text starts with prefix,
// wherever it has moved, and returns the rest of that text.
func (d *Document) Uncomment(prefix string) string {
	for _, s := range d.comments {
		if rest, ok := strings.CutPrefix(d.text[s.start:s.end], "# "+prefix); ok {
			d.err = cmp.Or(d.err, d.load(d.removeLines(d.lines(s))))
			return strings.TrimSpace(rest)
		}
	}
	return ""
}

// change makes text the document's, which must then decode to want.
func (d *Document) change(key Key, text string, want map[string]any) {
	if d.load(text) != nil {
		want = nil
	}
	d.check(key, want)
}

func (d *Document) check(key Key, want map[string]any) {
	got := key.set(d.values, d.Get(key...)) // as in want, a table that is left empty does not count
	// Printed forms are compared because nan is not equal to itself.
	if !reflect.DeepEqual(got, want) && fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
		d.err = cmp.Or(d.err, fmt.Errorf("%s cannot be changed without changing other values", key))
	}
}
