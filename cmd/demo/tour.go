package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/record"
)

const introduction = `This is the real jevctl and the real Codex CLI, in a throwaway home.
OpenAI and Jev are SCRIPTED: the demo shows how jevctl works, and says nothing
about how well Jev chooses or what routing saves.
`

const judgement = `{"conditions":[{"text":"greet.sh says hello","status":"met",` +
	`"evidence":[{"source":"greet.sh","line":1,"detail":"it prints hello"}]}],"blocker":"none"}`

type tour struct {
	terminal
	// original is Codex's config before jevctl touched it.
	original string
}

func newTour(ctx context.Context, t agenttest.TB, out io.Writer) *tour {
	fmt.Fprint(out, introduction)
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex, Login: agenttest.ChatGPT})
	// Like most people, this user has never chosen a model.
	m.SetCodexConfig("model", "")
	m.SetCodexConfig("model_reasoning_effort", "")
	m.SetCodexConfig("approvals_reviewer", `"auto_review"`)
	m.SetCodexConfig("approval_policy", `"on-request"`)
	m.WriteFile(".gitignore", "build/\n")
	m.WriteFile("greet.sh", "echo helo\n")
	m.WriteFile("Makefile", "test:\n\tsh greet.sh | grep -x hello\n")
	m.Start(m.Command("sh", "-c", "git init -q && git add . && git -c user.name=Demo -c user.email=demo@example.invalid commit -qm start")).Succeed()
	return &tour{terminal{Machine: m, ctx: ctx, t: t, out: out}, m.ReadFile(m.CodexFile("config.toml"))}
}

func (t *tour) walk() {
	t.install()
	t.enableRouting()
	t.routeAndVerify()
	t.approve()
	t.switchOff()
	t.heading("The report", "What the calls cost at list prices. The token counts are the scripted server's.")
	t.jevctl("report")
	t.rollBack()
}

func (t *tour) install() {
	t.heading("A dry run, then the install", "install shows every change and makes none. This is the part for Codex's config.")
	_, diff, _ := strings.Cut(t.run("jevctl", "install", "--no-service").Stdout, "--- "+t.CodexFile("config.toml"))
	diff, _, _ = strings.Cut(diff, "\n* ")
	t.show("--- " + t.CodexFile("config.toml") + diff)
	t.expect(diff != "" && t.ReadFile(t.CodexFile("config.toml")) == t.original, "a diff and no change")

	t.run("jevctl", "install", "--apply", "--no-service")
	t.Set("jev.base_url="+t.Jev.URL, "router.timeout=10s", "router.control_share=0", "preflight.timeout=10s", `verify.checks=["sh greet.sh | grep -x hello"]`)
	t.StartAgent()
	t.TrustHooks()
	t.show("(The demo starts the agent in place of a service, and trusts the hooks as you would in Codex.)")
}

func (t *tour) enableRouting() {
	t.heading("Consent and routing", "Nothing goes to Jev without consent. On a terminal, install asks for it and runs these for you.")
	t.run("jevctl", "config", "set", "router.send", "request")
	t.run("jevctl", "router", "enable")
	t.Set()
	t.jevctl("status")
}

func (t *tour) routeAndVerify() {
	t.heading("Easy work is routed down, and verified", "Codex asks for its stock default, and Jev picks a model for each prompt. Where a lighter\n"+
		"model changed files, the project's checks run and a stronger model judges the diff.")
	t.Jev.Script(agenttest.Route, agenttest.Choose("frontier"), agenttest.Choose("luna"))
	t.OpenAI.Always(agenttest.Judge, agenttest.Say(judgement))
	prompts := []string{"Design a safe way to translate the greeting.", "Fix the typo in the greeting."}
	t.codex(prompts[0], agenttest.Say("Here is a design."))
	t.codex(prompts[1], agenttest.Shell("echo 'echo hello' > greet.sh"), agenttest.Say("Fixed the typo in greet.sh."))

	calls := agenttest.Records[record.Call](t.Machine, record.KindCall, 2, "call_kind=main", "step_type=user_turn")
	rows := []string{"prompt\tCodex asked for\tit ran on"}
	for i, call := range calls {
		rows = append(rows, fmt.Sprintf("%s\t%s:%s\t%s:%s", prompts[i], call.AskedModel, call.AskedEffort, call.ActualModel, call.ActualEffort))
	}
	t.table(rows)
	t.WaitRecords(record.KindCall, 1, "call_kind=verification")
	task := agenttest.Records[record.Task](t.Machine, record.KindTask, 2)[1]
	fmt.Fprintln(t.out)
	t.jevctl("report", "--last")
	t.expect(!calls[0].Lighter && calls[1].Lighter && task.Verification == "PASS", "only the easy task routed down, and a pass")
}

func (t *tour) approve() {
	t.heading("A fast approval and a deferral", "Jev first scores Guardian's reviews in shadow. Once enforcing, a clear case\nskips Guardian, and any doubt still goes to it.")
	t.Set("verify.mode=off")
	t.Jev.Always(agenttest.Review, agenttest.Harmless())
	t.run("jevctl", "config", "set", "preflight.allow_remote_context", "true")
	t.Set()
	clean := agenttest.Shell("rm -rf build")
	t.WriteFile("build/app", "old")
	t.OpenAI.Handle(agenttest.Guardian, func(*agenttest.Request) agenttest.Reply {
		t.Jev.WaitRequests(agenttest.Review, 1) // an instant allow would remove the folder while shadow looks at it
		return agenttest.Allow()
	})
	t.codex("Remove the build folder.", clean, agenttest.Say("Removed."))
	t.WaitRecords(record.KindReview, 1)

	t.run("jevctl", "preflight", "approve", "--allow-proxy-enforcement", "--without-evidence", "--tool", "exec_command", "--apply")
	t.show("(For real use, gather evidence first. Without that flag, approve insists on it.)")
	t.Set()
	t.WriteFile("build/app", "old")
	t.codex("Remove the build folder again, then install the greeting.",
		clean, agenttest.Escalate("cp greet.sh ~/greet.sh", "to install it"), agenttest.Say("Removed and installed."))

	reviews := agenttest.Records[record.Review](t.Machine, record.KindReview, 3)
	slices.SortStableFunc(reviews, func(a, b record.Review) int { return a.Time.Compare(b.Time) })
	rows := []string{"action\tmode\tdecision\tbecause\tGuardian"}
	for i, action := range []string{"rm -rf build", "rm -rf build", "cp outside the sandbox"} {
		r, guardian := reviews[i], "not asked"
		if r.Guardian != nil {
			guardian = r.Guardian.Outcome
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s\t%s", action, r.Mode, r.Decision, r.Reason, guardian))
	}
	t.table(rows)
	t.expect(reviews[1].Decision == "allow" && reviews[2].Decision == "defer", "an allow and a deferral")
}

func (t *tour) switchOff() {
	t.heading("The kill switch", "Jev would pick luna, but is no longer asked. This also holds in threads that are open.")
	t.Jev.Always(agenttest.Route, agenttest.Choose("luna"))
	t.jevctl("off")
	t.codex("Are you there?", agenttest.Say("Yes."))
	call := agenttest.Records[record.Call](t.Machine, record.KindCall, 1, "call_kind=main", "fallback_reason=off")[0]
	t.table([]string{"Codex asked for\tit ran on", call.AskedModel + ":" + call.AskedEffort + "\t" + call.ActualModel + ":" + call.ActualEffort})
	t.expect(call.ActualModel == call.AskedModel, "the model that Codex asked for")
}

func (t *tour) rollBack() {
	t.heading("Rollback", "One command undoes it all, and earlier threads go on without jevctl.")
	t.Agent().Stop()
	t.run("jevctl", "rollback", "--now")
	_, noHooks := os.Stat(t.CodexFile("hooks.json"))
	t.expect(t.ReadFile(t.CodexFile("config.toml")) == t.original && noHooks != nil, "Codex's files as they were")
	t.show("(Codex's config is byte for byte what it was, and the hooks are gone.)")
	t.OpenAI.Script(agenttest.Main, agenttest.Say("Still here."))
	t.show(t.run("codex", "exec", "resume", "--last", "And now?").Stdout)
	fmt.Fprintln(t.out, "\nThe throwaway home is now removed. To see what an install would change for you: jevctl install")
}
