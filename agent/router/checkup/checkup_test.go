//go:build unix

package checkup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex"
	"jevctl/agent/store/home"
	"jevctl/agent/store/notice"
	"jevctl/agent/store/record"
)

const routing = "[router]\nmode = 'active'\nsend = 'request'\nbaseline = 'gpt-6.3-astra:medium'\n"

// user routes from the stock default of a Codex that only knows its version and its models.
type user struct {
	t            *testing.T
	h            home.Home
	url, program string
	tasks        int
	asks         string // the model of the next calls
	// bypassed means that the turns do not reach the agent.
	bypassed bool
}

func newUser(t *testing.T) *user {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("PATH", "")
	u := &user{t: t, h: home.Home{Codex: dir, Dir: filepath.Join(dir, "jevctl")}, program: filepath.Join(dir, "codex")}
	m := home.Manifest{SchemaVersion: 1, Port: 1, Token: "t", Upstream: home.Upstream{APIKey: "a", ChatGPT: "c"}, Codex: home.Codex{Program: u.program}}
	u.must(home.WriteJSON(u.h.Manifest(), m))
	u.url = fmt.Sprintf("openai_base_url = %q\n", m.BaseURL())
	u.write(u.h.CodexConfig(), u.url)
	u.write(u.h.Config(), routing)
	u.installCodex(string(agenttest.Catalogue()))
	return u
}

func (u *user) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) write(path, text string) { u.must(home.WriteFile(path, []byte(text))) }

func (u *user) installCodex(catalogue string) {
	u.write(u.program, "#!/bin/sh\necho '"+catalogue+"'\n")
	u.must(os.Chmod(u.program, 0o700))
}

// work records a task whose call fell back for that reason, or with none was answered by Jev.
func (u *user) work(reason string) {
	u.tasks++
	call := &record.Call{CallKind: codex.KindMain, TaskID: fmt.Sprint(u.tasks), AskedModel: u.asks, AskedEffort: "medium", FallbackReason: reason}
	if call.Time = time.Now().Add(time.Second); reason == "" {
		call.JevChoice = "luna:medium"
	}
	log := record.NewLog(u.h.Records())
	log.Append(call)
	u.must(log.Flush())
}

// hears ends a turn, and expects one notice that holds want, or none if want is empty.
func (u *user) hears(want string) {
	u.t.Helper()
	PostNotices(u.t.Context(), u.h, "/project", !u.bypassed)
	got := notice.Deliver(u.h)
	if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0].String(), want) || got[0].Fix == "") {
		u.t.Errorf("heard %q, want %q", got, want)
	}
}

func TestEachLastingReasonIsHeardOnce(t *testing.T) {
	for want, cause := range map[string]func(*user){
		"only gpt-6.3-astra:medium is routed; run `jevctl router enable`":  func(u *user) { u.write(u.h.CodexConfig(), u.url+"model = 'gpt-6.2-sol'") },
		"no lighter model can stand in for gpt-6-luna; routing works from": func(u *user) { u.write(u.h.CodexConfig(), u.url+"model = 'gpt-6-luna'") },
		"run `jevctl router probe && jevctl router enable`": func(u *user) {
			u.write(u.h.Config(), routing+"scope = 'call'")
			u.write(u.h.CodexConfig(), u.url+"model_reasoning_effort = 'high'")
		},
		"no longer lists gpt-5-sol, and gpt-6.2-sol can take its place; run `jevctl router enable`": func(u *user) {
			u.write(u.h.Config(), routing+"tiers.sol.model = 'gpt-5-sol'")
		},
		"gpt-5.6-terra has a successor that costs no more, gpt-6.1-terra; run `jevctl router enable`": func(u *user) {
			u.write(u.h.Config(), routing+"tiers.terra.model = 'gpt-5.6-terra'")
		},
		`model provider "corp"`:         func(u *user) { u.write(u.h.CodexConfig(), u.url+"model_provider = 'corp'") },
		"no longer jevctl's":            func(u *user) { u.write(u.h.CodexConfig(), ""); u.bypassed = true },
		"config.toml: line 5":           func(u *user) { u.write(u.h.Config(), routing+"oops") },
		"cannot get the list of models": func(u *user) { u.installCodex("broken") },
		"TypeSafe refuses your key":     func(u *user) { u.work("unauthorized"); u.work("jev_down") },
	} {
		t.Run(want, func(t *testing.T) {
			u := newUser(t)
			u.hears("")
			cause(u)
			u.hears(want)
			u.hears("")
		})
	}
}

func TestWhatTheUserChoseIsNoFault(t *testing.T) {
	u := newUser(t)
	u.write(u.h.CodexConfig(), "openai_base_url = 'http://127.0.0.1:2/a-tool-that-forwards-to-us'")
	for range lastingTasks {
		u.work("user_choice")
	}
	u.hears("")
	u.installCodex("broken")
	for _, settings := range []string{"enabled = false\n" + routing, "router.mode = 'shadow'"} {
		u.write(u.h.Config(), settings)
		u.hears("")
	}
}

func TestABaselineThatAProfileAsksForHasNotStopped(t *testing.T) {
	u := newUser(t)
	u.write(u.h.CodexConfig(), u.url+"model = 'gpt-6.2-sol'")
	for _, want := range []string{"routing has stopped", ""} {
		u.asks = "gpt-6.3-astra"
		u.work("")
		u.hears("")
		u.asks = "gpt-6.2-sol"
		u.work("user_choice")
		u.hears(want)
	}
}

// BenchmarkReadRecent has three busy days in which Jev was never asked, which is the most that is ever read.
func BenchmarkReadRecent(b *testing.B) {
	h := home.Home{Dir: b.TempDir()}
	log := record.NewLog(h.Records())
	for range 100_000 {
		log.Append(&record.Call{CallKind: codex.KindMain, FallbackReason: "user_choice"})
		if err := log.Flush(); err != nil {
			b.Fatal(err)
		}
	}
	for b.Loop() {
		readRecent(h)
	}
}

func TestAFaultThatMayPassMustLastAndIsHeardAgainIfItReturns(t *testing.T) {
	u := newUser(t)
	for range 2 {
		for range lastingTasks - 1 {
			u.work("timeout")
			u.hears("")
		}
		u.work("circuit_open")
		u.hears("Jev does not answer in time")
		u.work("")
		u.hears("")
	}
}

func TestTwoVersionsWithDifferentDefaultsDoNotRepeatANotice(t *testing.T) {
	u := newUser(t)
	for _, want := range []string{"Codex now runs gpt-6.4-astra:medium", ""} {
		u.installCodex(strings.ReplaceAll(string(agenttest.Catalogue()), "6.3-astra", "6.4-astra"))
		u.hears(want)
		u.installCodex(string(agenttest.Catalogue()))
		u.hears("")
	}
}
