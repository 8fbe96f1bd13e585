// Package hooksedit adds and removes one program's entries in Codex's hooks.json.
//
// Every other byte survives, and removing what was added gives the original
// back. Codex keys a hook's trust by its position, so entries are only appended
// or changed in place, and List gives the positions from which a caller can
// carry trust across a removal.
package hooksedit

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// Hook is a command that Codex runs on an event.
type Hook struct {
	Event         string `json:"-"`
	Command       string `json:"command"`
	Timeout       int    `json:"timeout,omitzero"`
	StatusMessage string `json:"statusMessage,omitzero"`
}

// Placed is a hook and its position within its event.
type Placed struct {
	Hook
	Group, Handler int
}

// List returns the hooks in the order of the file. A nil src is no file.
func List(src []byte) ([]Placed, error) {
	d, err := parse(src)
	if err != nil {
		return nil, err
	}
	return d.list(), nil
}

func (d *document) list() (all []Placed) {
	for _, event := range d.events().items() {
		for g, group := range event.items() {
			for h, n := range group.member("hooks").items() {
				// Someone else's hook may have any shape; it still holds its position.
				hook := Hook{event.name, n.member("command").Str, int(n.member("timeout").Num), n.member("statusMessage").Str}
				all = append(all, Placed{hook, g, h})
			}
		}
	}
	return all
}

// Earlier is the scaffolding that a file had before Sync added to it, which
// therefore stays when it is empty again. It can be stored as JSON. The zero
// value stands for no file.
type Earlier struct {
	// Blank is the text of a file that held nothing but white space.
	Blank *string `json:"blank,omitzero"`
	// Containers maps "/", "/hooks" and "/hooks/EVENT" to the white space
	// before their closing bracket.
	Containers map[string]string `json:"containers,omitempty"`
}

// Remember returns the scaffolding of src.
func Remember(src []byte) (Earlier, error) {
	if src == nil {
		return Earlier{}, nil
	}
	if blank(src) {
		return Earlier{Blank: new(string(src))}, nil
	}
	d, err := parse(src)
	if err != nil {
		return Earlier{}, err
	}
	containers := map[string]string{}
	for _, n := range append(d.events().items(), d.events(), d.root()) {
		if n.Exists() {
			inside := n.Raw[:len(n.Raw)-1]
			containers[n.path()] = inside[len(strings.TrimRight(inside, whiteSpace)):]
		}
	}
	return Earlier{Containers: containers}, nil
}

// Sync makes want, at most one hook an event, the only hooks whose command
// ours accepts. With none wanted it undoes earlier calls. Nil is no file, both
// as src and as the result.
func Sync(src []byte, want []Hook, ours func(command string) bool, earlier Earlier) ([]byte, error) {
	d, err := parse(src)
	if err != nil {
		return nil, err
	}
	if _, err := json.Marshal(want); err != nil {
		return nil, err
	}
	before := d.text
	placed := slices.DeleteFunc(d.list(), func(p Placed) bool { return !ours(p.Command) })
	first := func(event string) int {
		return slices.IndexFunc(placed, func(p Placed) bool { return p.Event == event })
	}
	for _, h := range want {
		if first(h.Event) < 0 {
			d.addHook(h)
		}
	}
	// Going backwards, an edit leaves the hooks that are still to come their position.
	for i, p := range slices.Backward(placed) {
		n := d.events().member(p.Event).items()[p.Group].member("hooks").items()[p.Handler]
		w := slices.IndexFunc(want, func(h Hook) bool { return h.Event == p.Event })
		switch surplus := w < 0 || first(p.Event) < i; {
		case surplus && len(n.parent.items()) == 1:
			d.remove(n.parent.parent, earlier) // its group
		case surplus:
			d.remove(n, earlier)
		case p.Hook != want[w]:
			d.splice(n.Index, n.end(), d.render(handler{"command", want[w]}))
		}
	}
	switch {
	case d.text == before:
		return src, nil
	case d.text != "":
		return []byte(d.bom + d.text), nil
	case earlier.Blank != nil:
		return []byte(*earlier.Blank), nil
	}
	return nil, nil
}

type handler struct {
	Type string `json:"type"`
	Hook
}

func (d *document) addHook(h Hook) {
	if !d.events().Exists() {
		d.add(d.root(), 0, map[string]struct{}{"hooks": {}})
	}
	if !d.events().member(h.Event).Exists() {
		d.add(d.events(), 1, map[string][]handler{h.Event: {}})
	}
	d.add(d.events().member(h.Event), 2, map[string][]handler{"hooks": {{"command", h}}})
}
