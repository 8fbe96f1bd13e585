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
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"jevctl/agent/util/tomlfile"
)

// Raw returns the value at key as it is spelled in src, or "" if no key-value
// has that key. Giving the result to Set restores that spelling.
func Raw(src []byte, key Key) (string, error) {
	d, err := parse(src)
	if err != nil {
		return "", err
	}
	if e := d.keyValue(key); e != nil {
		return d.text[e.value:e.end], nil
	}
	return "", nil
}

// Value decodes raw, which must be exactly one TOML value.
func Value(raw string) (any, error) {
	d, err := parse([]byte("v = " + raw))
	if err != nil || len(d.values) != 1 || d.entries[0].end != len(d.text) {
		return nil, fmt.Errorf("%s is not a TOML value", raw)
	}
	return d.values["v"], nil
}

// Set gives key the value raw, which is TOML text such as Quote returns. A new
// key joins its table however that was spelled; a new table goes at the end.
func Set(src []byte, key Key, raw string) ([]byte, error) {
	value, err := Value(raw)
	if err != nil {
		return nil, err
	}
	d, err := parse(src)
	if err != nil {
		return nil, err
	}
	key.put(d.values, value)
	return checked(d.set(key, raw), d.values, key)
}

func (d *document) set(key Key, raw string) []byte {
	if e := d.keyValue(key); e != nil {
		return d.splice(span{e.value, e.end}, raw)
	}
	pair := func(base int) string { return key[base:].String() + " = " + raw }
	if table := d.last(func(e *entry) bool { return e.inline && key.under(e.key) }); table != nil {
		if e := d.last(func(e *entry) bool { return e.owner == table }); e != nil {
			return d.splice(span{e.end, e.end}, ", "+pair(len(table.key)))
		}
		return d.splice(span{table.value + 1, table.value + 1}, pair(len(table.key)))
	}
	parent := key.Parent()
	sibling := d.last(func(e *entry) bool {
		return !e.header && !e.nested() && e.key.under(parent) && e.base() <= len(parent)
	})
	if sibling != nil {
		return d.insertLines(d.lines(sibling.span).end, pair(sibling.base()))
	}
	if len(parent) == 0 {
		return d.insertLines(d.top(), pair(0))
	}
	if e := d.header(parent); e != nil {
		return d.insertLines(d.lines(e.span).end, pair(len(parent)))
	}
	table := []string{"", "[" + parent.String() + "]", pair(len(parent))}
	if d.text == "" {
		table = table[1:]
	}
	return d.insertLines(len(d.text), table...)
}

// top is where a first root key goes: editors want a schema directive to stay
// on the first line.
func (d *document) top() int {
	if strings.HasPrefix(d.text, "#:schema") {
		return d.lines(span{}).end
	}
	return 0
}

// Delete removes key and all that lies below it. Comments on lines of their own
// stay. A key that is absent is no error.
func Delete(src []byte, key Key) ([]byte, error) {
	d, err := parse(src)
	if err != nil {
		return nil, err
	}
	want := d.values
	if key.In(want) == nil {
		return src, nil
	}
	key.put(want, nil)
	for {
		e := d.last(func(e *entry) bool { return e.key.under(key) && (!e.nested() || !e.owner.key.under(key)) })
		if e == nil {
			return checked(src, want, key)
		}
		src = d.remove(e)
		if d, err = parse(src); err != nil {
			return nil, errLayout(key)
		}
	}
}

// Dissolve is Delete for a table of ours whose only keys are the named ones. Any
// other key got there by being appended to the file, so it stays, and joins the
// table above as it would have without ours. If it cannot, the header stays too.
func Dissolve(src []byte, table Key, names ...string) (_ []byte, err error) {
	for _, name := range names {
		if src, err = Delete(src, slices.Concat(table, Key{name})); err != nil {
			return nil, err
		}
	}
	d, err := parse(src)
	if err != nil {
		return nil, err
	}
	header := d.header(table)
	if header == nil || d.last(func(e *entry) bool { return e.owner == header }) == nil {
		return Delete(src, table)
	}
	if joined := d.remove(header); valid(joined) {
		return joined, nil
	}
	return src, nil
}

func valid(src []byte) bool {
	_, err := tomlfile.Values(src)
	return err == nil
}

func (d *document) remove(e *entry) []byte {
	if e.nested() {
		return d.removeNested(e)
	}
	s := d.lines(e.span)
	if above := trimLineEnding(d.text[:s.start]); e.header && (above == "" || strings.HasSuffix(above, "\n")) {
		s.start = len(above) // the blank line that sets a table apart
	}
	return d.removeLines(s)
}

// removeNested takes a key-value and one comma out of an inline table.
func (d *document) removeNested(e *entry) []byte {
	s := e.span
	if before, ok := strings.CutSuffix(strings.TrimRight(d.text[:s.start], " \t"), ","); ok {
		s.start = len(before)
	} else if rest, ok := strings.CutPrefix(strings.TrimLeft(d.text[s.end:], " \t\r\n"), ","); ok {
		s.end = len(d.text) - len(strings.TrimLeft(rest, " \t"))
	}
	return d.splice(s, "")
}

// Rename gives the last segment of key another name, wherever it is spelled.
func Rename(src []byte, key Key, name string) ([]byte, error) {
	d, err := parse(src)
	if err != nil {
		return nil, err
	}
	value, to := key.In(d.values), slices.Concat(key.Parent(), Key{name})
	if value == nil {
		return src, nil
	}
	if to.In(d.values) != nil {
		return nil, fmt.Errorf("cannot rename %s: %s exists", key, to)
	}
	key.put(d.values, nil)
	to.put(d.values, value)
	for _, e := range slices.Backward(d.entries) {
		if e.key.under(key) && e.base() < len(key) {
			part := e.parts[len(key)-1-e.base()]
			d.text = d.text[:part.start] + Key{name}.String() + d.text[part.end:]
		}
	}
	return checked([]byte(d.bom+d.text), d.values, key)
}

// Comment puts "# text" on a new line above the root key.
func Comment(src []byte, key Key, text string) ([]byte, error) {
	d, err := parse(src)
	if err != nil {
		return nil, err
	}
	e := d.keyValue(key)
	if e == nil {
		return nil, errLayout(key)
	}
	return checked(d.insertLines(d.lines(e.span).start, "# "+text), d.values, key)
}

// Uncomment removes the first comment line whose text starts with prefix,
// wherever it has moved, and returns the rest of that text.
func Uncomment(src []byte, prefix string) (edited []byte, rest string, err error) {
	if !bytes.Contains(src, []byte(prefix)) {
		return src, "", nil
	}
	d, err := parse(src)
	if err != nil {
		return nil, "", err
	}
	for _, s := range d.comments {
		if rest, ok := strings.CutPrefix(d.text[s.start:s.end], "# "+prefix); ok {
			return d.removeLines(d.lines(s)), strings.TrimSpace(rest), nil
		}
	}
	return src, "", nil
}

// checked returns edited if it decodes to want.
func checked(edited []byte, want map[string]any, key Key) ([]byte, error) {
	got, err := tomlfile.Values(edited)
	if err != nil {
		return nil, errLayout(key)
	}
	if key.In(got) == nil {
		key.put(got, nil)
	}
	// Printed forms are compared because nan is not equal to itself.
	if !reflect.DeepEqual(got, want) && fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", want) {
		return nil, errLayout(key)
	}
	return edited, nil
}

func errLayout(key Key) error {
	return fmt.Errorf("%s cannot be changed without changing other values", key)
}
