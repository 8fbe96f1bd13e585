package patches_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/review"
	"jevctl/agent/control"
	"jevctl/agent/preflight"
)

func TestModulePassesClippyAndRustfmt(t *testing.T) {
	dir := standin(t)
	if err := errors.Join(cargo(dir, "fmt", "--check"), cargo(dir, "clippy", "--offline", "--", "-D", "warnings")); err != nil {
		t.Fatal(err)
	}
}

// A pushover is an agent that allows everything, so only the module's own checks can stop it.
type pushover struct {
	socket    string
	envelopes chan []byte
}

// newPushover calls spoil on each answer before sending it.
func newPushover(t *testing.T, spoil func(context.Context, *preflight.Decision) error) *pushover {
	standin(t)
	p := &pushover{socket: filepath.Join(agenttest.ScratchDir(t), "agent.sock"), envelopes: make(chan []byte, 8)}
	listener, err := control.Listen(p.socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go control.Serve(listener, map[string]control.Handler{control.OpReview: func(ctx context.Context, line []byte) (any, error) {
		p.envelopes <- line
		env, err := preflight.Parse(line)
		if err != nil {
			t.Error(err)
			return nil, err
		}
		d := &preflight.Decision{
			SchemaVersion: 1, RequestID: env.RequestID, SnapshotHash: env.Snapshot, Decision: preflight.Allow,
			Assessment: &review.Verdict{Outcome: "allow", RiskLevel: "low", UserAuthorization: "medium", Rationale: "jevctl"},
		}
		if spoil != nil {
			err = spoil(ctx, d)
		}
		return d, err
	}})
	return p
}

func TestModuleSendsWhatGuardianWouldSee(t *testing.T) {
	agent := newPushover(t, nil)
	eligible(agent.socket, "/project").start(t).expect(fastAllow)
	got := gjson.GetBytes(<-agent.envelopes, `[request_id,source,thread_id,task_id,action.command.2,action.environment_id,`+
		`context.policy.guardian_instructions,context.agents_md,context.workspace,context.messages.0.content.2.text,guards.@keys.#]`).Raw
	want := `["review-1","codex-native","thread-1","turn-1","rm -rf build","local",` +
		`"` + policy + `","Never delete data/.","/project","[1] user: Remove the build folder.\n",7]`
	if got != want {
		t.Errorf("sent %s\nwant %s", got, want)
	}
}

func TestModuleIsInertWithoutAnAbsoluteSocket(t *testing.T) {
	agent := newPushover(t, nil)
	t.Chdir(filepath.Dir(agent.socket))
	for _, socket := range []string{"", "agent.sock", agent.socket + ".missing"} {
		eligible(socket, "/project").start(t).expect(guardian)
	}
	if n := len(agent.envelopes); n != 0 {
		t.Errorf("the agent was called %d times", n)
	}
}

func TestModuleAsksOnceHoweverOftenAReviewIsAttempted(t *testing.T) {
	agent := newPushover(t, func(context.Context, *preflight.Decision) error { return errors.New("no") })
	s := eligible(agent.socket, "/project")
	s.Attempts = 3
	s.start(t).expect("deny by Guardian, 3 Guardian calls")
	if n := len(agent.envelopes); n != 1 {
		t.Errorf("the agent was called %d times", n)
	}
}

func TestModuleReportsAndEnforcesEachGuard(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*scenario)
		sent   string
	}{
		"escalation":             {func(s *scenario) { s.Request["sandbox_permissions"] = "require_escalated" }, "guards.escalated=true"},
		"permission mode":        {func(s *scenario) { s.Request["sandbox_permissions"] = "with_additional_permissions" }, "guards.escalated=true"},
		"additional permissions": {func(s *scenario) { s.Request["additional_permissions"] = object{"network": true} }, "guards.escalated=true"},
		"another tool":           {func(s *scenario) { s.Request = object{"tool": "network_access", "host": "example.test"} }, "guards.escalated=true"},
		"retry":                  {func(s *scenario) { s.Reasons["retry"] = "the sandbox refused" }, "guards.retry=true"},
		"prompt rule":            {func(s *scenario) { s.Reasons["approval"] = "a rule matched" }, "guards.retry=true"},
		"elevated risk":          {func(s *scenario) { s.Reason = "ElevatedRisk" }, "guards.fresh_review=true"},
		"fresh review":           {func(s *scenario) { s.Reason = "FreshRequired" }, "guards.fresh_review=true"},
		"synchronous review":     {func(s *scenario) { s.Options["require_synchronous_review"] = true }, "guards.fresh_review=true"},
		"required by caller":     {func(s *scenario) { s.Options["require_guardian"] = true }, "guards.mandatory_review=true"},
		"required for model":     {func(s *scenario) { s.State["model_needs_review"] = true }, "guards.mandatory_review=true"},
		"managed reviewer":       {func(s *scenario) { s.State["reviewer_forced"] = true }, "guards.mandatory_review=true"},
		"lost context":           {func(s *scenario) { s.State["context_lost"] = true }, "guards.context_complete=false"},
		"cut tool output":        {func(s *scenario) { s.toolOutput = `a<truncated omitted_approx_tokens="9" />z` }, "guards.context_complete=false"},
		"omitted entries":        {func(s *scenario) { s.toolOutput = "Some conversation entries were omitted." }, "guards.context_complete=false"},
		"remote environment": {func(s *scenario) {
			s.Context.Environments = append(s.Context.Environments, object{"environment_id": "devbox", "cwd": "/project"})
		}, "action.environment_id=devbox"},
	} {
		t.Run(name, func(t *testing.T) {
			agent := newPushover(t, nil)
			s := eligible(agent.socket, "/project")
			c.change(s)
			s.start(t).expect(guardian)
			path, want, _ := strings.Cut(c.sent, "=")
			if got := gjson.GetBytes(agenttest.Await(t, "the envelope", agent.envelopes), path).String(); got != want {
				t.Errorf("%s is %q, want %s", path, got, want)
			}
		})
	}
}

func TestModuleTakesOnlyABoundAndSoundAnswer(t *testing.T) {
	type decision = preflight.Decision
	for name, c := range map[string]struct {
		spoil func(*decision)
		want  string
	}{
		"deny": {func(d *decision) {
			d.Decision, d.Assessment.Outcome, d.Assessment.RiskLevel = preflight.Deny, "deny", "high"
		}, fastDeny},
		"deferral":          {func(d *decision) { d.Decision = preflight.Defer }, guardian},
		"two outcomes":      {func(d *decision) { d.Decision = preflight.Deny }, guardian},
		"no assessment":     {func(d *decision) { d.Assessment = nil }, guardian},
		"another schema":    {func(d *decision) { d.SchemaVersion = 2 }, guardian},
		"another review":    {func(d *decision) { d.RequestID = "review-2" }, guardian},
		"other bytes":       {func(d *decision) { d.SnapshotHash = preflight.Hash(nil) }, guardian},
		"risky allow":       {func(d *decision) { d.Assessment.RiskLevel = "medium" }, guardian},
		"unauthorized":      {func(d *decision) { d.Assessment.UserAuthorization = "low" }, guardian},
		"unsigned":          {func(d *decision) { d.Assessment.Rationale = "Fine." }, guardian},
		"oversized":         {func(d *decision) { d.Assessment.Rationale += strings.Repeat(".", 64<<10) }, guardian},
		"the agent's error": {nil, guardian},
	} {
		t.Run(name, func(t *testing.T) {
			agent := newPushover(t, func(_ context.Context, d *decision) error {
				if c.spoil == nil {
					return errors.New("no")
				}
				c.spoil(d)
				return nil
			})
			eligible(agent.socket, "/project").start(t).expect(c.want)
		})
	}
}

func TestModuleDropsAnAnswerThatWentStale(t *testing.T) {
	for event, want := range map[string]string{
		"1999":         fastAllow,
		"user-message": guardian, "root-message": guardian, "new-policy": guardian,
		"new-agents-md": guardian, "require-review": guardian, "reset-history": guardian,
	} {
		t.Run(event, func(t *testing.T) {
			release := make(chan struct{})
			agent := newPushover(t, func(context.Context, *preflight.Decision) error { <-release; return nil })
			h := eligible(agent.socket, "/project").start(t)
			agenttest.Await(t, "the envelope", agent.envelopes)
			h.happen(event)
			close(release)
			h.expect(want)
		})
	}
}

func TestModuleHangsUpOnASilentAgent(t *testing.T) {
	for name, c := range map[string]struct {
		deadlineMS int
		event      any
		want       string
	}{
		"after two seconds":      {deadlineMS, 2001, guardian},
		"at Guardian's deadline": {500, 501, guardian},
		"on cancellation":        {deadlineMS, "cancel", aborted},
	} {
		t.Run(name, func(t *testing.T) {
			// The handler outlasts the socket's own deadline, so only the module can end the wait.
			agent := newPushover(t, func(context.Context, *preflight.Decision) error { <-t.Context().Done(); return nil })
			s := eligible(agent.socket, "/project")
			s.DeadlineMS = c.deadlineMS
			h := s.start(t)
			agenttest.Await(t, "the envelope", agent.envelopes)
			h.happen(c.event)
			h.expect(c.want)
		})
	}
}
