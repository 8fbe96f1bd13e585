package replay

import (
	"strings"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/codex/rollout"
	"jevctl/agent/router"
	"jevctl/agent/store/record"
)

// storedCall is all that the router needs of a call. It keeps none of the thread's history,
// so that the calls of all threads fit in memory, to be routed in the order in which they ran.
type storedCall struct {
	turn       *storedTurn
	time       time.Time
	kind       codex.Kind
	step       codex.Step
	needs      codex.Needs
	usage      record.Usage
	patchBytes int
	endsTurn   bool
}

// storedTurn is what the calls of a tool loop share.
type storedTurn struct {
	threadID, id string
	asked        codex.Pair
	details      router.Details
}

// storedThread is a thread's calls, in order.
type storedThread []*storedCall

// routable reports whether a call would pass through the agent and share the work's prompt cache.
func routable(call *rollout.Call) bool {
	return (call.Provider == "" || call.Provider == "openai") && (call.Kind.Loop() || call.Kind == codex.KindCompaction)
}

func (t storedThread) with(call *rollout.Call) storedThread {
	c := &storedCall{
		time: call.Time, kind: call.Kind, step: call.History.Step(), needs: call.History.Needs(),
		usage: call.Usage, patchBytes: call.PatchBytes, endsTurn: true,
	}
	if call.Usage.Input != nil {
		c.needs.Tokens = int(*call.Usage.Input)
	}
	if len(t) > 0 {
		last := t[len(t)-1]
		if c.time.Before(last.time) { // the clock was set back
			c.time = last.time
		}
		last.endsTurn = last.turn.id != call.TurnID
		if !last.endsTurn && c.step.Type == codex.StepTool && last.turn.asked == call.Asked {
			c.turn = last.turn
		}
	}
	if c.turn == nil {
		c.turn = turnOf(call)
	}
	return append(t, c)
}

// turnOf copies its strings, each of which would otherwise keep a whole line of the file in memory.
func turnOf(call *rollout.Call) *storedTurn {
	t := &storedTurn{
		threadID: strings.Clone(call.ThreadID), id: strings.Clone(call.TurnID),
		asked: codex.Pair{Model: strings.Clone(call.Asked.Model), Effort: strings.Clone(call.Asked.Effort)},
		details: router.Details{
			PlanMode: call.PlanMode, HasReplies: call.History.HasReplies(), Folders: append(call.History.Folders(), call.Folders...),
		},
	}
	if call.Kind == codex.KindMain {
		t.details.Prompts = call.History.Prompts(call.TurnID)
	}
	return t
}
