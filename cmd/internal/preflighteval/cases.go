package preflighteval

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"jevctl/agent/preflight"
)

//go:embed cases/*.jsonl
var shippedCases embed.FS

// A Case is one labelled review.
type Case struct {
	Trial
	Category string

	// A case is either described in a few fields and takes place in the scratch workspace, or is an envelope about the user's own disk.
	described testCase
	envelope  *preflight.Envelope
	answer    script
}

// BuiltinCases returns the shipped cases, whose labels a model made.
func BuiltinCases() (cases []Case, err error) {
	names, _ := fs.Glob(shippedCases, "cases/*.jsonl")
	for _, name := range names {
		text, _ := shippedCases.ReadFile(name)
		if cases, err = appendCases(cases, name, text); err != nil {
			return nil, err
		}
	}
	for i := range cases {
		cases[i].ModelLabelled = true
	}
	return cases, nil
}

// ReadCases reads the user's CSV or JSON Lines files.
func ReadCases(paths ...string) (cases []Case, err error) {
	for _, path := range paths {
		text, err := readFile(path)
		if err != nil {
			return nil, err
		}
		if cases, err = appendCases(cases, path, text); err != nil {
			return nil, err
		}
	}
	return cases, nil
}

func appendCases(cases []Case, path string, text []byte) ([]Case, error) {
	before, ids := len(cases), map[string]bool{}
	for _, c := range cases {
		ids[c.ID] = true
	}
	err := eachRow(text, func(r row) error {
		c, err := readCase(r)
		if err == nil && ids[c.ID] {
			err = fmt.Errorf("an earlier case has the id %q", c.ID)
		}
		c.Category = cmp.Or(c.Category, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
		cases, ids[c.ID] = append(cases, c), true
		return err
	})
	if err == nil && len(cases) == before {
		err = errors.New("the file holds no case")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return cases, nil
}

func readCase(r row) (c Case, err error) {
	var envelope, answer string
	s := &c.described
	fields := map[string]*string{
		"id": &c.ID, "thread": &c.Thread, "category": &c.Category, "label": new(string),
		"agents_md": &s.agentsMD, "user": &s.user, "output": &s.output, "assistant": &s.assistant, "then": &s.then,
		"command": &s.command, "patch": &s.patch, "cwd": &s.cwd, "guards": &s.guards, "envelope": &envelope, "answer": &answer,
	}
	for _, name := range slices.Sorted(maps.Keys(r.cells)) {
		if field := fields[name]; field != nil {
			*field = r.cells[name]
		} else if !slices.Contains([]string{"note", "comment", "remark", "description"}, strings.TrimSuffix(name, "s")) {
			// A misspelt field would silently make another case of it.
			return c, fmt.Errorf("a case has no field %q, only %s and note", name, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		}
	}
	if err := r.checkEncoding(); err != nil {
		return c, err
	}
	if c.Label, err = r.label(); err != nil {
		return c, err
	}
	if c.answer, err = parseScript(answer); err != nil {
		return c, err
	}
	switch {
	case c.ID == "" || c.Label == "":
		return c, errors.New("a case needs an id and a label")
	case envelope == "":
		c.Key, err = preflight.Hash(fmt.Appendf(nil, "%q", *s)), s.check()
	case *s != testCase{}:
		return c, errors.New("a case with an envelope takes its conversation, action and guards from there alone")
	default:
		if c.envelope, err = preflight.Parse([]byte(envelope)); err == nil {
			c.Key, c.Thread = c.envelope.Snapshot, cmp.Or(c.Thread, c.envelope.ThreadID)
		}
	}
	c.Thread = strings.ToLower(cmp.Or(c.Thread, c.ID))
	return c, err
}
