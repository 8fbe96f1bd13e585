package plan

import (
	"os"

	"jevctl/agent/store/home"
	"jevctl/agent/util/realpath"
)

// writeUnjournaled makes an urgent change for which no backup or journal could be written.
func (f *file) writeUnjournaled() error {
	current, err := Read(f.target)
	if err == nil {
		err = f.rebase(current)
	}
	if err != nil || same(f.before, f.after) {
		return err
	}
	if err = f.put(f.after); err == nil {
		f.unjournaled = true
	}
	return err
}

// put replaces the file in one step if there is room for a second copy, and else in place.
func (f *file) put(data []byte) error {
	if data == nil {
		return os.Remove(f.target)
	}
	next := draftOf(f.target, "new")
	defer os.Remove(next.path)
	info, err := os.Stat(f.target)
	if err != nil {
		return next.replace(data, f.mode)
	}
	if next.replace(data, info.Mode().Perm()) == nil {
		return nil
	}
	return home.Overwrite(f.target, data)
}

// spare returns the failure to change path, unless the plan can do without that change.
func (p *Plan) spare(path string, err error) error {
	if err == nil || p.Dispensable == "" || !realpath.Within(path, p.Dispensable) {
		return err
	}
	if p.spared == nil {
		p.spared = err
		p.Notef("jevctl's own files stay as they are (%v). Codex does not need them changed; "+
			"run this again later to finish.", err)
	}
	return nil
}

// Whole reports whether no step has been refused, has failed or has been left out so far.
func (p *Plan) Whole() bool { return p.Err() == nil && p.spared == nil }
