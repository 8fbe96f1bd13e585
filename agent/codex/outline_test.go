package codex_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"jevctl/agent/codex"
)

// A WebSocket outlines its history after every call, and goes on from that.
func TestAnOutlineGivesTheSameAnswersAsItsHistory(t *testing.T) {
	const reasoning, said = `{"type":"reasoning","encrypted_content":"x"}`, `{"type":"message","role":"assistant","content":[]}`
	answers := func(h codex.History, turn string) []any {
		call := (&codex.Call{}).Continue(h, nil)
		return []any{h.Step(), h.Prompts(turn), h.Folders(), h.Needs(), h.PlanMode(), h.HasReplies(), call.Asked}
	}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 1))
		var whole, outline codex.History
		turn := "turn-0"
		for i := range 30 {
			var news []string // the previous reply, and the call's own items
			switch n := random.IntN(9); {
			case i == 0 || n == 0:
				turn = fmt.Sprint("turn-", i)
				news = []string{said, userItem(turn, "environments.environment_context", fmt.Sprintf("<cwd>/%d</cwd>", i)), typed(turn, turn)}
			case n == 1:
				news = []string{typed(turn, "steer"), fmt.Sprintf(`{"type":"configuration_update","reasoning":{"effort":"e%d"}}`, i)}
			case n == 2:
				news = []string{said, userItem(turn, "hook", `<hook_prompt hook_run_id="x">fix</hook_prompt>`)}
			case n == 4:
				mode := []string{"# Plan Mode", "Default"}[random.IntN(2)]
				news = []string{
					`{"type":"message","role":"developer","content":[{"text":"<collaboration_mode>` + mode + `"}]}`,
					`{"type":"agent_message","content":[{"text":"<collaboration_mode>"}]}`, typed(turn, "go"),
				}
			case n == 3:
				news = []string{said, `{"type":"message","role":"user","content":[{"type":"input_image","image_url":"data:"}]}`}
			default:
				output := fmt.Sprintf(`{"exit_code":%d,"output":"%s"}`, random.IntN(2), strings.Repeat("x", 10_000))
				news = append([]string{reasoning}, tool("exec", fmt.Sprintf("tools.exec_command(%d)", i), completed, output)...)
			}
			whole, outline = append(whole, history(news...)...), append(outline, history(news...)...)
			if got, want := answers(outline, turn), answers(whole, turn); !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, call %d:\n got %v\nwant %v", seed, i, got, want)
			}
			outline = outline.Outline()
		}
		if outline.Size() > 20_000 {
			t.Fatalf("seed %d: the outline keeps %d of %d bytes", seed, outline.Size(), whole.Size())
		}
	}
}

func TestADetachedHistoryOutlivesItsFrame(t *testing.T) {
	frame := []byte(typed("t", "hello"))
	h := codex.History{codex.ReadItem(frame)}
	h.Detach()
	if clear(frame); !slices.Equal(h.Prompts("t"), []string{"hello"}) {
		t.Errorf("got %q", h[0].Raw)
	}
}
