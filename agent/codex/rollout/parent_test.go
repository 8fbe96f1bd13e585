package rollout

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"jevctl/agent/codex/review"
)

const (
	readAll   = `{"path":{"type":"special","value":{"kind":"root"}},"access":"read"}`
	commit    = `{cmd: "git commit -m \"it's done\"", sandbox_permissions: 'require_escalated', prefix_rule: ["git", "commit"]}`
	useCommit = "tools.exec_command(" + commit + ")"
	ended     = `token_usage_record {}`
)

func turnWith(id, entries string) string {
	return `turn_context {"turn_id":"` + id + `","approval_policy":"on-request","permission_profile":{"file_system":{"type":"restricted","entries":[` + entries + `]}}}`
}

func scriptCall(id, source string) string {
	return fmt.Sprintf(`response_item {"type":"custom_tool_call","call_id":%q,"name":"exec","input":%q}`, id, source)
}

func functionCall(id, name, arguments string) string {
	return fmt.Sprintf(`response_item {"type":"function_call","call_id":%q,"name":%q,"arguments":%q}`, id, name, arguments)
}

func outputOf(id, text string) string {
	return fmt.Sprintf(`response_item {"type":"function_call_output","call_id":%q,"output":%q}`, id, text)
}

func messageOf(role, kind, text string) string {
	return fmt.Sprintf(`response_item {"type":"message","role":%q,"content":[{"type":"input_text","text":%q}],`+
		`"internal_chat_message_metadata_passthrough":{"content_item_kinds":[%q]}}`, role, text, kind)
}

func parentAfter(t *testing.T, entries ...string) *review.Parent {
	home := t.TempDir()
	saveThread(t, home, "thread", entries...)
	return ParentQuery{home, "thread", "turn", time.Now()}.Read(
		review.Action{Tool: review.ToolExec, Command: []string{"/bin/bash", "-lc", `git commit -m "it's done"`}})
}

// No Codex writes these files, so the history alone decides, as it does on macOS.
func TestAThreadIsIdleOnlyIfCodexSaysSo(t *testing.T) {
	t.Parallel()
	asks := []string{scriptCall("last", "text(await "+useCommit+")"), ended}
	then := func(entries ...string) []string { return append(append(entries, ended), asks...) }
	report := func(text string) string {
		return messageOf("developer", "exec.command_sessions", "<command_sessions>"+text+"</command_sessions>")
	}
	server, done := scriptCall("a", `await tools.exec_command({cmd: "serve"})`), outputOf("a", "Script completed")
	exited := `event_msg {"type":"item_completed","item":{"type":"CommandExecution","command":["sh","-c","serve"]}}`
	loop := scriptCall("a", "for (const cmd of all) await tools.exec_command({cmd})")
	batch := scriptCall("a", `const all = await Promise.allSettled([tools.exec_command({cmd: "serve"}), tools.exec_command({cmd: "serve"})]); all.forEach(r => text(r))`)
	background := []string{scriptCall("a", "text(1)"), outputOf("a", "Script running with cell ID 7\nWall time")}
	for name, c := range map[string]struct {
		entries []string
		idle    bool
	}{
		"nothing before":           {asks, true},
		"a direct call":            {[]string{functionCall("a", "exec_command", `{"cmd":"git commit -m \"it's done\"","sandbox_permissions":"require_escalated"}`), ended}, true},
		"a command that ended":     {then(server, exited, done), true},
		"one that has not":         {then(server, done), false},
		"one that was refused":     {then(server, `response_item {"type":"custom_tool_call_output","call_id":"a","output":[{"text":"Script failed"},{"text":"Script error:\nexec_command failed"}]}`), true},
		"one of two ended":         {then(server, done, server, exited, done), false},
		"a printed report":         {then(server, outputOf("a", "<command_sessions>none</command_sessions>")), false},
		"reported running":         {then(report("none"), report("running 5; exited; poll to collect 6")), false},
		"reported as ended":        {then(server, done, report("exited; poll to collect 5, 6")), true},
		"commands in a loop":       {then(loop, done), false},
		"a report after them":      {then(loop, done, report("none")), true},
		"a report before them":     {then(report("none"), loop, done), false},
		"a report before one":      {then(report("none"), server, done), false},
		"a batch that ended":       {then(batch, exited, exited, done), true},
		"a batch that has not":     {then(batch, exited, done), false},
		"one in the same response": {append([]string{server, exited, done}, asks...), false},
		"a patch in its batch":     {[]string{scriptCall("a", "await Promise.all(["+useCommit+", tools.apply_patch('x')])"), ended}, false},
		"a background script":      {then(background...), false},
		"one that was awaited":     {then(append(background, functionCall("b", "wait", `{"cell_id":"7"}`), outputOf("b", "Script completed"))...), true},
		"a sub-agent":              {then(functionCall("a", "spawn_agent", "{}"), outputOf("a", "")), false},
		"a call beside it":         {append([]string{functionCall("a", "apply_patch", "{}")}, asks...), false},
		"a command beside it":      {[]string{scriptCall("a", `await tools.exec_command({cmd: "x"}); await `+useCommit), exited, ended}, false},
		"a script not plain":       {[]string{scriptCall("a", "await Promise.all(["+useCommit+", other()])"), ended}, false},
		"more may follow":          {asks[:1], false},
		"another command":          {[]string{scriptCall("a", `await tools.exec_command({cmd: "ls", sandbox_permissions: "require_escalated"})`), ended}, false},
	} {
		if p := parentAfter(t, append([]string{turnWith("turn", readAll)}, c.entries...)...); p.Idle != c.idle {
			t.Errorf("%s: idle is %v", name, p.Idle)
		}
	}
}

func TestTheParentsMessagesAndSandbox(t *testing.T) {
	t.Parallel()
	asks := []string{scriptCall("last", "await "+useCommit), ended}
	got := parentAfter(t, append([]string{
		turnWith("earlier", `{"path":{"type":"path","path":"/cache"},"access":"write"}`),
		messageOf("user", "agents_md.instructions", "rules"), messageOf("user", "user.text", "<hook_prompt typed>"), outputOf("a", review.DeniedMarker),
		turnWith("turn", readAll+`,{"path":{"type":"glob_pattern","pattern":"/p/**/*.sec"},"access":"deny"}`),
		messageOf("user", "user.text", "go\n\non"), messageOf("user", "unknown", "<hook_prompt id>fix it"),
	}, asks...)...)
	want := &review.Parent{
		ApprovalPolicy: "on-request", Typed: []string{"<hook_prompt typed>", "go\n\non"},
		SandboxKnown: true, Writable: []string{"/cache"}, ReadDenied: []string{"/p/**/*.sec"}, TempReadOnly: true, Idle: true,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
	entries := []review.Entry{{Role: review.RoleUser, Text: "<hook_prompt typed>"}, {Role: review.RoleUser, Text: "go\non"}}
	if !got.Confirms(entries) || got.Confirms(entries[1:]) || got.Confirms([]review.Entry{entries[0], {Role: review.RoleUser, Text: "go"}}) ||
		got.Confirms([]review.Entry{entries[0], {Role: review.RoleTool, Text: "go on"}}) {
		t.Error("a message counts only if the user's role has it whole")
	}

	for entry, shows := range map[string]func(*review.Parent) bool{
		`compacted {}`: func(p *review.Parent) bool { return p.Unseen },
		`response_item {"type":"message","role":"user","content":[{"type":"input_image"}]}`: func(p *review.Parent) bool { return p.Unseen },
		functionCall("last", review.QuestionTool, "{}"):                                     func(p *review.Parent) bool { return p.Unseen },
		`session_meta {"history_base":{}}`:                                                  func(p *review.Parent) bool { return p.Forked },
		outputOf("a", review.DeniedMarker):                                                  func(p *review.Parent) bool { return p.Denied },
		turnWith("turn", ""):                                                                func(p *review.Parent) bool { return !p.SandboxKnown },
		turnWith("turn", readAll+`,{"path":{"value":{"kind":"root"}},"access":"write"}`):    func(p *review.Parent) bool { return !p.SandboxKnown },
		turnWith("turn", readAll+`,{"path":{"value":{"kind":"new"}},"access":"deny"}`):      func(p *review.Parent) bool { return !p.SandboxKnown },
	} {
		if p := parentAfter(t, append([]string{turnWith("turn", readAll), entry}, asks...)...); !shows(p) {
			t.Errorf("after %s: %+v", entry, p)
		}
	}
	if p := parentAfter(t, turnWith("another", readAll)); p != nil {
		t.Errorf("without the turn: %+v", p)
	}
}

func TestAScriptIsPlainOnlyIfItHidesNoCommand(t *testing.T) {
	const batch = "const all = await Promise.allSettled([" + useCommit + "]);\n"
	want := Command{`git commit -m "it's done"`, true}
	for source, wantPlain := range map[string]bool{
		"// @exec: {\"yield_time_ms\": 5}\ntext(await " + useCommit + ")":                                                                 true,
		"const r = await " + useCommit + ";\ntext(r.output); text(JSON.stringify(r));":                                                    true,
		"await tools.apply_patch(`*** tools.exec_command({}) $HOME`); await " + useCommit:                                                 true,
		"const [a, b] = await Promise.all([\n" + useCommit + ",\n tools.view_image({path: 'x'}),\n]);\ntext(a.output + '\\n' + b.output)": true,
		batch + "for (const r of all) text(r.value?.output ?? r.reason)":                                                                  true,
		batch + "for (const [i, r] of all.entries()) { text(`--- ${i + 1} ${r.status}`); text(r) }":                                       true,
		batch + "for (let i = 0; i < all.length; i++) text({index: i, ...all[i]});":                                                       true,
		batch + "all.forEach((r, i) => text(JSON.stringify({i, r})));":                                                                    true,
		batch + "for (const r of all) text(await " + useCommit + ")":                                                                      false,
		batch + "all.forEach(r => eval(r.value.output))":                                                                                  false,
		batch + "text(JSON.stringify(all, eval))":                                                                                         false,
		batch + "text(Function`evil()```)":                                                                                                false,
		batch + "all.forEach(eval)":                                                                                                       false,
		batch + `text({"evil()": {toJSON: eval}})`:                                                                                        false,
		batch + "text(all.constructor.constructor`evil()```)":                                                                             false,
		batch + "text(new all.constructor.constructor`evil()`)":                                                                           false,
		batch + "text(`${all.x}` `evil()`)":                                                                                               false,
		useCommit:                                                                                                                         false,
		"await " + useCommit + "; tools['exec' + '_command']({})":                                                                         false,
		"await " + useCommit + "; text(`${evil()}`)":                                                                                      false,
		"await " + useCommit + `; /"/; evil(); /"/`:                                                                                       false,
		"await " + useCommit + " // note\u2028evil()":                                                                                     false,
		"await " + useCommit + `; const text = eval; text("evil()")`:                                                                      false,
		"await " + useCommit + "; await @":                                                                                                false,
		"await " + useCommit + "; await tools.exec_command({cmd})":                                                                        false,
		"await " + useCommit + "; await tools.exec_command({cmd: 'a' + 'b'})":                                                             false,
		"await " + useCommit + `; await tools.exec_command({"sandbox_permission\x73": ""})`:                                               false,
	} {
		if commands, plain, _ := readScript(source); plain != wantPlain || !slices.Contains(commands, want) {
			t.Errorf("%s: plain is %v, with %v", source, plain, commands)
		}
	}
}

// FuzzReadScript puts any text in a string, where it must change nothing but the command.
func FuzzReadScript(f *testing.F) {
	f.Add("await " + useCommit + " // `${'\\")
	f.Fuzz(func(t *testing.T, text string) {
		readScript(text)
		text = string([]rune(text))
		commands, plain, _ := readScript(fmt.Sprintf("text(await tools.exec_command({cmd: %q}))", text))
		if !plain || !slices.Equal(commands, []Command{{Text: text}}) {
			t.Errorf("plain is %v, with %v", plain, commands)
		}
	})
}

// BenchmarkReadParent reads a thread of 1,000 commands with 10 kB of output each, which Codex notes twice.
func BenchmarkReadParent(b *testing.B) {
	home, output := b.TempDir(), strings.Repeat("a line of source ", 600)
	step := []string{
		scriptCall("a", `text(await tools.exec_command({cmd: "cat long.txt", workdir: "/work"}))`), ended,
		`event_msg {"type":"item_completed","item":{"type":"CommandExecution","command":["sh","-c","cat long.txt"],"output":"` + output + `"}}`, outputOf("a", output),
	}
	saveThread(b, home, "thread", append(slices.Repeat(step, 1000), turnWith("turn", readAll))...)
	for b.Loop() {
		if (ParentQuery{home, "thread", "turn", time.Now()}).Read(review.Action{}) == nil {
			b.Fatal("the thread was not read")
		}
	}
}
