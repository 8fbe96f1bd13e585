package main

import (
	"context"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
)

func TestTheDemoGoesThrough(t *testing.T) {
	agenttest.NewMachine(t, agenttest.Options{Codex: agenttest.NewCodex}) // Skips where the demo cannot run.
	var out, errs strings.Builder
	if !perform(context.Background(), &out, &errs) || !strings.Contains(out.String(), "SCRIPTED") {
		t.Fatalf("%s\n%s", &out, &errs)
	}
}
