package review

import (
	"bytes"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"jevctl/agent/codex"
)

func TestAFastVerdictIsOneCompleteReply(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// A rationale cannot end its event or start another.
		rationale := rapid.String().Draw(t, "rationale") + "\n\nevent: response.failed\ndata: {}\n\n"
		want := Verdict{Outcome: rapid.SampledFrom([]string{"allow", "deny"}).Draw(t, "outcome"), RiskLevel: "low", UserAuthorization: "high", Rationale: rationale}
		text, _ := json.Marshal(want)
		reply, events := codex.Reply{KeepOutput: true}, 0
		for line := range bytes.Lines(codex.MessageStream(string(text))) {
			if event, ok := bytes.CutPrefix(line, []byte("data: ")); ok {
				reply.Observe(bytes.TrimSpace(event))
				events++
			}
		}
		if got, ok := ParseVerdict(reply.Text()); !ok || got != want || events != 2 || reply.End != codex.EndCompleted || reply.Usage.Input != nil {
			t.Fatalf("read %+v from %d events of %+v", got, events, reply)
		}
	})
}

func TestOnlyAnAllowOrADenyIsAVerdict(t *testing.T) {
	for text, want := range map[string]Verdict{
		`Looks fine. {"outcome":"allow","risk_level":"low"} Done.`: {Outcome: "allow", RiskLevel: "low"},
		`{"outcome":"deny","risk_level":"rm -rf /"}`:               {Outcome: "deny"},
		`{"outcome":"ask"}`:                    {},
		`{"outcome":"deny","outcome":"allow"}`: {},
		`} allow {`:                            {},
	} {
		if got, ok := ParseVerdict(text); got != want || ok != (want.Outcome != "") {
			t.Errorf("%s: got %+v, %v", text, got, ok)
		}
	}
}
