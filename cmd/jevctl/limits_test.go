package main

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/record"
)

func TestAUsageLimitShowsOnceInCodexAndAlwaysInStatusAndTheReport(t *testing.T) {
	t.Parallel()
	m := agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex, Login: agenttest.ChatGPT, HTTPOnly: true})
	m.Install()
	m.TrustHooks()
	reply := agenttest.Say("done")
	reply.Header = http.Header{
		"X-Codex-Secondary-Used-Percent": {"93"}, "X-Codex-Secondary-Window-Minutes": {"10080"},
		"X-Codex-Secondary-Reset-At": {strconv.FormatInt(time.Now().Add(48*time.Hour).Unix(), 10)},
	}
	m.OpenAI.Always(agenttest.Main, reply)
	const line = "weekly limit 93% used, resets "

	c := converse(t, m)
	for turn, want := range []bool{true, false} {
		told := false
		for _, event := range c.turn("Hello.", nil).Events {
			told = told || strings.Contains(string(event.Params), line)
		}
		if told != want {
			t.Errorf("in turn %d, told is %v", turn+1, told)
		}
	}
	m.WaitRecords(record.KindCall, 2, "call_kind=main")
	m.Agent().Stop()
	for _, command := range []string{"status", "report"} {
		if out := m.Jevctl(command).Stdout; !strings.Contains(out, line) {
			t.Errorf("%s says:\n%s", command, out)
		}
	}
}
