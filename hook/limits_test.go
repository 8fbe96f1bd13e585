package hook

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/store/record"
)

func TestANearlyFullLimitIsMentionedOnceUntilItResets(t *testing.T) {
	w, resets := newWorld(t), time.Now().Add(time.Hour)
	for i, step := range []struct {
		source  string
		percent float64
		resets  time.Time
		told    bool
	}{
		{"cli", 89, resets, false},
		{"cli", 99, resets.Add(-5 * time.Hour), false},
		{"exec", 91, resets, false},
		{"cli", 92, resets, true},
		{"cli", 95, resets.Add(time.Minute), false},
		{"cli", 93, resets.Add(5 * time.Hour), true},
	} {
		w.event.TurnID = "turn" + strconv.Itoa(i)
		w.check(os.WriteFile(w.event.Transcript, []byte(`{"type":"session_meta","payload":{"source":"`+step.source+`"}}`), 0o600))
		w.change(func(s *record.TaskSummary) {
			s.Limits.Primary = codex.Window{UsedPercent: step.percent, Minutes: 300, ResetsAt: step.resets}
		})
		w.fire(eventUserPromptSubmit)
		if line := w.fire(eventStop).Message; strings.Contains(line, "5-hour limit") != step.told || strings.Contains(line, "\n") {
			t.Errorf("at %+v: got %q", step, line)
		}
	}
}
