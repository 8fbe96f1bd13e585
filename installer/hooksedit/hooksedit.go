// Package hooksedit adds and removes one program's entries in Codex's hooks.json.
//
// Every other byte survives, and removing what was added gives the original
// back. Codex keys a hook's trust by its position, so entries are only appended
// or changed in place, and List gives the positions from which a caller can
// carry trust across a removal.
package hooksedit

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/tailscale/hujson"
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

	node *hujson.Value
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
	for _, event := range d.events().Members {
		for g, group := range event.Value.Value.(*hujson.Array).Elements {
			nodes := handlers(group).Elements
			for h := range nodes {
				p := Placed{Group: g, Handler: h, node: &nodes[h]}
				// Someone else's hook may have any shape; it still holds its position.
				_ = json.Unmarshal([]byte(hujson.Value{Value: p.node.Value}.String()), &p.Hook)
				p.Event, p.Command = text(&event.Name), text(member(p.node.Value, "command"))
				all = append(all, p)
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
	containers := map[string]string{"/": string(d.top.AfterExtra)}
	if member(d.top, "hooks") != nil {
		containers["/hooks"] = string(d.events().AfterExtra)
	}
	for _, event := range d.events().Members {
		containers["/hooks/"+text(&event.Name)] = string(event.Value.Value.(*hujson.Array).AfterExtra)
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
	missing, surplus := slices.Clone(want), false
	for _, p := range d.list() {
		if !ours(p.Command) {
			continue
		}
		i := slices.IndexFunc(missing, func(h Hook) bool { return h.Event == p.Event })
		if i < 0 {
			p.node.Value, surplus = nil, true
			continue
		}
		if p.Hook != missing[i] {
			if p.node.Value, err = d.style.render(handler{"command", missing[i]}); err != nil {
				return nil, err
			}
		}
		missing = slices.Delete(missing, i, i+1)
	}
	for _, h := range missing {
		if err := d.append(h); err != nil {
			return nil, err
		}
	}
	switch {
	case !surplus && len(want) == 0:
		return src, nil
	case !surplus || !d.sweep(earlier):
		return d.pack(), nil
	case earlier.Blank != nil:
		return []byte(*earlier.Blank), nil
	}
	return nil, nil
}

type handler struct {
	Type string `json:"type"`
	Hook
}

func (d *document) append(h Hook) error {
	group, err := d.style.render(map[string][]handler{"hooks": {{"command", h}}})
	if err != nil {
		return err
	}
	events := d.style.child(d.top, "hooks", &hujson.Object{}, 0).(*hujson.Object)
	groups := d.style.child(events, h.Event, &hujson.Array{}, 1).(*hujson.Array)
	if len(groups.Elements) == 0 {
		groups.AfterExtra = d.style.lead(2)
	}
	groups.Elements = append(groups.Elements, hujson.Value{BeforeExtra: d.style.lead(3), Value: group})
	return nil
}

// sweep drops the handlers that Sync cleared, and each container that this
// empties and that was not there earlier. It reports whether the file is one.
func (d *document) sweep(earlier Earlier) (gone bool) {
	emptied := func(path string, length int, inside *hujson.Extra) bool {
		if length > 0 {
			return false
		}
		space, existed := earlier.Containers[path]
		*inside = hujson.Extra(space)
		return !existed
	}
	events, before := d.events(), len(d.events().Members)
	events.Members = slices.DeleteFunc(events.Members, func(event hujson.ObjectMember) bool {
		groups := event.Value.Value.(*hujson.Array)
		return drop(groups, func(group hujson.Value) bool {
			list := handlers(group)
			return drop(list, func(v hujson.Value) bool { return v.Value == nil }) && len(list.Elements) == 0
		}) && emptied("/hooks/"+text(&event.Name), len(groups.Elements), &groups.AfterExtra)
	})
	if len(events.Members) == before || !emptied("/hooks", len(events.Members), &events.AfterExtra) {
		return false
	}
	d.top.Members = slices.DeleteFunc(d.top.Members, func(m hujson.ObjectMember) bool { return text(&m.Name) == "hooks" })
	return emptied("/", len(d.top.Members), &d.top.AfterExtra)
}

// drop removes the elements that match, and reports whether there were any.
func drop(list *hujson.Array, match func(hujson.Value) bool) bool {
	before := len(list.Elements)
	list.Elements = slices.DeleteFunc(list.Elements, match)
	return len(list.Elements) < before
}
