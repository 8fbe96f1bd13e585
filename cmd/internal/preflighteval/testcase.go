package preflighteval

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight"
)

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
