package agenttest_test

import (
	"strings"
	"testing"

	"jevctl/agent/agenttest"
)

// The strict server must take all that Codex itself sends, or its refusals
// would say nothing about jevctl.
func TestRealCodexWorksAgainstTheScriptedUpstream(t *testing.T) {
	for name, options := range map[string]agenttest.Options{
		"new, ChatGPT, HTTP":      {Codex: agenttest.NewCodex, Login: agenttest.ChatGPT, HTTPOnly: true},
		"new, key, WebSocket":     {Codex: agenttest.NewCodex},
		"old, ChatGPT, WebSocket": {Codex: agenttest.OldCodex, Login: agenttest.ChatGPT},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := agenttest.NewMachine(t, options)
			m.WriteFile(m.CodexFile("hooks.json"), `{"hooks":{"Stop":[{"hooks":[{"type":"command","command":"touch stopped"}]}]}}`)
			m.TrustHooks()
			full := agenttest.Shell("rm -rf build")
			full.Usage = &agenttest.Usage{Input: 490_000}
			m.OpenAI.Script(agenttest.Main, agenttest.AddFile("a.txt", "one\ntwo\n"),
				agenttest.Spawn("scout", "look around"), agenttest.AwaitAgents(), full, agenttest.Say("finished"))

			result := m.Exec("--approve-for-me", "do the work")

			if result.Stdout != "finished\n" || strings.Contains(result.Stderr, "Reconnecting") {
				t.Errorf("Codex: %s", result)
			}
			if got := m.ReadFile("a.txt") + m.ReadFile("stopped"); got != "one\ntwo\n" {
				t.Errorf("a.txt holds %q", got)
			}
			for kind, want := range map[agenttest.Kind]int{agenttest.Subagent: 1, agenttest.Guardian: 1, agenttest.Compaction: 1} {
				if got := len(m.OpenAI.Requests(kind)); got != want {
					t.Errorf("%d %s calls, want %d", got, kind, want)
				}
			}
			second := m.OpenAI.Requests(agenttest.Main)[1]
			if second.Login != m.Login || second.Pair() != m.Tier("terra") || (second.PreviousResponseID == "") != m.HTTPOnly {
				t.Errorf("the second call: login %s, pair %s, previous response %q", second.Login, second.Pair(), second.PreviousResponseID)
			}
		})
	}
}
