package preflightreplay

import (
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"jevctl/agent/codex/review"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/preflight/shell"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
)

func write(t testing.TB, path, text string) {
	t.Helper()
	if err := home.WriteFile(path, []byte(text)); err != nil {
		t.Fatal(err)
	}
}

func entry(second int, kind, format string, args ...any) string {
	at := time.Date(2026, 5, 1, 0, 0, second, 0, time.UTC).Format(time.RFC3339)
	return fmt.Sprintf(`{"timestamp":%q,"type":%q,"payload":%s}`+"\n", at, kind, fmt.Sprintf(format, args...))
}

// call is a tool call whose output comes ten seconds later.
func call(id, name, arguments, output string) string {
	return entry(0, "response_item", `{"type":"function_call","call_id":%q,"name":%q,"arguments":%q}`, id, name, arguments) +
		entry(10, "response_item", `{"type":"function_call_output","call_id":%q,"output":%q}`, id, output)
}

func escalation(id, command string) string {
	return call(id, "exec_command", fmt.Sprintf(`{"cmd":%q,"sandbox_permissions":"require_escalated"}`, command), "Wall time: 4 seconds\nOutput:\nWall time: 9")
}

func reviewOf(action, outcome string) string {
	request, _ := json.Marshal(review.Compose("a", nil, []byte(action)))
	return entry(0, "response_item", "%s", request) +
		entry(2, "response_item", `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"{\"outcome\":\"%s\"}"}]}`, outcome)
}

func TestEachApprovalCountsOnceWithItsWait(t *testing.T) {
	codexHome := t.TempDir()
	history := escalation("1", "git commit -m x && git status") + escalation("2", "git fetch origin") +
		call("3", "shell", `{"command":["bash","-lc","git push"],"with_escalated_permissions":true}`, `{"metadata":{"duration_seconds":1}}`) +
		call("4", "exec_command", `{"cmd":"grep require_escalated ."}`, "") + "{damaged\n" +
		call("5", "shell_command", `{"command":"make","sandbox_permissions":"require_escalated"}`, "rejected by user")
	for name, text := range map[string]string{
		"a":    entry(0, "session_meta", `{"id":"a"}`) + history,
		"fork": entry(0, "session_meta", `{"id":"fork"}`) + history,
		"guardian": entry(0, "session_meta", `{"id":"g","source":{"subagent":{"other":"guardian"}}}`) +
			reviewOf(`{"tool":"exec_command","command":["zsh","-lc","git fetch origin"],"sandbox_permissions":"require_escalated"}`, "allow") +
			reviewOf(`{"tool":"shell","command":["rm","-rf","x"],"sandbox_permissions":"use_default","unknown":1}`, "deny") +
			reviewOf(`{"tool":"apply_patch"}`, "allow"),
	} {
		write(t, filepath.Join(codexHome, "sessions", "rollout-"+name+".jsonl"), text)
	}
	write(t, filepath.Join(codexHome, "sessions", "rollout-z.jsonl.zst"), "not zstd")
	r, err := Replay(t.Context(), codexHome, record.Period{}, func(int, int) {})
	if err != nil {
		t.Fatal(err)
	}
	want := map[rollout.ReviewKind]*Tally{"escalated command": {1, 0, 1, 2000}, "sandboxed command": {1, 1, 1, 2000}, "patch": {1, 0, 1, 2000}}
	if !reflect.DeepEqual(r.Guardian, want) || r.Unreviewed != (Tally{3, 0, 2, 15000}) || r.InClasses.Count != 2 || len(r.Unreadable) != 1 {
		t.Errorf("got %+v", r)
	}
	for class, n := range map[shell.Class]int{shell.ClassRead: 1, shell.ClassGitLocal: 1, shell.ClassGitFetch: 1, shell.ClassGHRead: 0} {
		if r.Classes[class].Count != n {
			t.Errorf("%s: %+v", class, r.Classes[class])
		}
	}
	if r, _ := Replay(t.Context(), codexHome, record.Period{Since: time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)}, func(int, int) {}); r.Total.Count != 0 {
		t.Errorf("outside the period: %+v", r.Total)
	}
}

func TestOnlyWhatWouldStayInTheSandboxGetsASuggestion(t *testing.T) {
	t.Setenv("GOCACHE", "/cache/go")
	t.Setenv("npm_config_cache", "/cache/npm")
	for command, want := range map[string]string{
		"cd api && CGO_ENABLED=0 go test ./... 2>&1 | tail -n 5; go vet ./...": "/cache/go 1",
		"npm install left-pad":                                         "/cache/npm/_cacache 1 registry.npmjs.org 1",
		".venv/bin/python -m pip install x":                            "pypi.org 1 files.pythonhosted.org 1",
		"npm install -g left-pad":                                      "",
		"set -e; env MIX_ENV=test timeout 60 mix test test/a_test.exs": "localhost 1",
		"pnpm run test:unit":                                           "localhost 1",
		"npx --yes prettier .":                                         "/cache/npm/_cacache 1 /cache/npm/_npx 1 registry.npmjs.org 1",
		"pnpm run deploy":                                              "",
		"mvn test":                                                     "",
		"npm publish":                                                  "",
		"sudo npm install":                                             "",
		"go test ./... && git push":                                    "",
		"go test $(curl example.com)":                                  "",
		"./scripts/test.sh":                                            "",
		"go test '":                                                    "",
	} {
		r := Result{}
		r.add(&rollout.Approval{Command: rollout.Command{Text: command, Escalated: true}}, needs())
		var got []string
		for _, s := range r.Suggestions {
			got = append(got, fmt.Sprint(s.Value, " ", s.Count))
		}
		if strings.Join(got, " ") != want || r.Spared.Count != min(len(want), 1) {
			t.Errorf("%s: got %v", command, got)
		}
	}
}

func TestRulesThatLetWorkspaceCodeOutAreNamed(t *testing.T) {
	codexHome, project := t.TempDir(), t.TempDir()
	write(t, filepath.Join(project, ".codex", "rules", "a.rules"), `prefix_rule(["make"])`)
	write(t, filepath.Join(codexHome, "rules", "default.rules"), "\ufeff"+strings.ReplaceAll(`prefix_rule(pattern=["git", "commit"], decision="allow")
# prefix_rule(pattern=["commented"])
prefix_rule(pattern=["gh", "pr", ["view", "list"]], justification="prefix_rule(['x'])", match=[["gh", "pr", "view"]])
prefix_rule(
    decision = 'allow', # why not
    pattern = ['gh', 'pr', ['view', 'checkout']],
)
prefix_rule(pattern=["npm", "test"], decision="prompt")
prefix_rule(pattern=["ls"] + more)
prefix_rule(pattern=["ls"])`, "\n", "\r\n"))
	rules, err := riskyRules(codexHome, []string{project, project, ""})
	var got []string
	for _, rule := range rules {
		got = append(got, fmt.Sprint(rule.Line, " ", rule.Prefix))
	}
	if want := "1 git commit; 4 gh pr view|checkout; 9 ; 1 make"; err != nil || strings.Join(got, "; ") != want {
		t.Errorf("got %q, %v", got, err)
	}
}
