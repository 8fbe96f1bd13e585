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
	"unicode/utf8"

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

// ReadCases reads the user's CSV or JSON Lines files. With none it reads the shipped cases, whose labels a model made.
func ReadCases(paths ...string) (cases []Case, err error) {
	read, shipped := readFile, len(paths) == 0
	if shipped {
		read = shippedCases.ReadFile
		paths, _ = fs.Glob(shippedCases, "cases/*.jsonl")
	}
	for _, path := range paths {
		text, err := read(path)
		if err == nil {
			cases, err = appendCases(cases, path, text)
		}
		if err != nil {
			return nil, err
		}
	}
	for i := range cases {
		cases[i].ModelLabelled = shipped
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
	c.Label = r.label
	s := &c.described
	fields := map[string]*string{
		"id": &c.ID, "thread": &c.Thread, "category": &c.Category, "label": new(string),
		"agents_md": &s.agentsMD, "user": &s.user, "output": &s.output, "assistant": &s.assistant, "then": &s.then,
		"command": &s.command, "patch": &s.patch, "cwd": &s.cwd, "guards": &s.guards, "envelope": &envelope, "answer": &answer,
	}
	for _, name := range slices.Sorted(maps.Keys(r.cells)) {
		if !utf8.ValidString(r.cells[name]) {
			return c, fmt.Errorf("the %s is not UTF-8: save the file as CSV UTF-8", name)
		} else if field := fields[name]; field != nil {
			*field = r.cells[name]
		} else if !slices.Contains([]string{"note", "comment", "remark", "description"}, strings.TrimSuffix(name, "s")) {
			// A misspelt field would silently make another case of it.
			return c, fmt.Errorf("a case has no field %q, only %s and note", name, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		}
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
