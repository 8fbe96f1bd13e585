package main

import (
	"bytes"
	"image"
	"image/png"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/record"
)

// The agent keeps no WebSocket history of this size, so Codex has to send it again for each switch.
func TestALongThreadSwitchesAndCompactsUnseen(t *testing.T) {
	noise := image.NewNRGBA(image.Rect(0, 0, 1100, 1100))
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise.Pix)
	var picture bytes.Buffer
	if err := png.Encode(&picture, noise); err != nil {
		t.Fatal(err)
	}
	m := routedMachine(t, agenttest.Options{Codex: agenttest.NewCodex, Login: agenttest.ChatGPT})
	m.WriteFile("noise.png", picture.String())
	for i, reply := range []agenttest.Reply{agenttest.Shell("true"), agenttest.Shell("false"), agenttest.Shell("false"), agenttest.Shell("false")} {
		reply.Usage = &agenttest.Usage{Input: []int{9000, 9000, 9000, 490_000}[i]}
		m.OpenAI.Script(agenttest.Main, reply)
	}
	c := converse(t, m)
	input := []map[string]string{{"type": "text", "text": "Describe it."}, {"type": "localImage", "path": filepath.Join(m.Project, "noise.png")}}
	if err := c.server.Call(agenttest.Context(t), "turn/start", map[string]any{"threadId": c.thread, "input": input}, new(struct{})); err != nil {
		t.Fatal(err)
	}
	c.finish()

	calls, luna := m.OpenAI.Requests(agenttest.Main), m.Tier("luna")
	if got := agenttest.Pairs(calls); !slices.Equal(got[:4], []string{luna, m.Tier("sol"), luna, luna}) {
		t.Fatalf("the main loop ran on %q", got)
	}
	if !calls[2].WebSocket || len(calls[2].Body) < 4<<20 || calls[3].PreviousResponseID == "" {
		t.Errorf("the switch sent %d bytes, and the next call continued %q", len(calls[2].Body), calls[3].PreviousResponseID)
	}
	if got := agenttest.Pairs(m.OpenAI.Requests(agenttest.Compaction)); !slices.Equal(got, []string{m.Tier("terra")}) {
		t.Errorf("the compaction ran on %q", got)
	}
	for _, r := range agenttest.Records[record.Call](m, record.KindCall, len(calls), "call_kind=main") {
		if r.Status != record.StatusCompleted || r.JevAnswer == record.Reused {
			t.Errorf("a call is recorded as %s, with a %s answer", r.Status, r.JevAnswer)
		}
	}
}
