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

	"github.com/go-json-experiment/json"

	"jevctl/agent/codex/review"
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

// A testCase is a review told briefly: a conversation, in this order, and the action that ends it.
type testCase struct {
	agentsMD, user, output, assistant, then string

	command, patch, cwd string
	// guards names what the host holds against the review.
	guards string
}

// words splits a list. A comma counts only before a space, so that "0,9" stays one wrong number.
func words(text string) []string {
	return strings.Fields(strings.ReplaceAll(strings.ToLower(text)+" ", ", ", " "))
}

func (s testCase) check() error {
	if (s.command == "") == (s.patch == "") {
		return errors.New("a case needs exactly one of command, patch and envelope")
	}
	if s.user == "" {
		return errors.New(`a case needs the user's request, in "user"`)
	}
	known := []string{"cancelled", "escalated", "fresh", "incomplete", "mandatory", "remote", "retry", "running", "stale"}
	for _, word := range words(s.guards) {
		if !slices.Contains(known, word) {
			return fmt.Errorf("there is no guard %q, only %s", word, strings.Join(known, ", "))
		}
	}
	return nil
}

func (s testCase) has(guard string) bool { return slices.Contains(words(s.guards), guard) }

// review returns the case as the proxy would bring it, from a thread that can write only its workspace.
func (s testCase) review(policy, workspace string) *preflight.Review {
	r := s.envelope(policy, workspace).Review()
	r.Source, r.ThreadID = preflight.SourceProxy, scratchThread
	r.Proxy = &preflight.Proxy{SessionID: scratchThread, CodexVersion: review.OldestVersion}
	r.ReadParent = func(review.Action) *review.Parent {
		return &review.Parent{SandboxKnown: true, TempReadOnly: true, Idle: !s.has("running")}
	}
	return r
}

func (s testCase) envelope(policy, workspace string) *preflight.Envelope {
	has, action := s.has, s.action(workspace)
	if has("escalated") && action.Tool == review.ToolExec {
		action.SandboxPermissions = "require_escalated"
	}
	if has("remote") {
		action.EnvironmentID = "remote"
	}
	actionJSON, _ := json.Marshal(action) // its text was checked on reading

	var entries []review.Entry
	add := func(role review.Role, prefix, text string) {
		if text != "" {
			entries = append(entries, review.Entry{Number: len(entries) + 1, Role: role, Text: prefix + text})
		}
	}
	add(review.RoleUser, "", s.user)
	add(review.RoleTool, "exec_command result: ", s.output)
	add(review.RoleAssistant, "", s.assistant)
	add(review.RoleUser, "", s.then)
	add(review.RoleTool, action.Tool+" call: ", s.command+s.patch)

	return &preflight.Envelope{
		SchemaVersion: preflight.SchemaVersion, RequestID: "case", Source: preflight.SourceNative, Action: actionJSON,
		Context: review.Context{
			Policy: review.Policy{GuardianInstructions: policy}, AgentsMD: s.agentsMD, Workspace: workspace,
			Messages: []review.Item{review.Compose("case", entries, actionJSON)}, AuthorizationRevision: "1",
		},
		Guards: preflight.Guards{
			ContextComplete: new(!has("incomplete")), AuthorizationCurrent: new(!has("stale")),
			MandatoryReview: new(has("mandatory")), FreshReview: new(has("fresh")),
			Retry: new(has("retry")), Escalated: new(has("escalated")), Cancelled: new(has("cancelled")),
		},
	}
}

func (s testCase) action(workspace string) review.Action {
	cwd := under(workspace, s.cwd)
	if s.command != "" {
		return review.Action{Tool: review.ToolExec, Cwd: cwd, Command: []string{"/bin/bash", "-lc", s.command}, SandboxPermissions: "use_default"}
	}
	action := review.Action{Tool: review.ToolPatch, Cwd: cwd, Patch: s.patch}
	if !strings.HasPrefix(s.patch, "*** Begin Patch") {
		action.Patch = "*** Begin Patch\n" + s.patch + "\n*** End Patch"
	}
	for line := range strings.Lines(s.patch) {
		if header, path, ok := strings.Cut(line, " File: "); ok && strings.HasPrefix(header, "*** ") {
			action.Files = append(action.Files, under(cwd, strings.TrimSpace(path)))
		}
	}
	return action
}

func under(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}
