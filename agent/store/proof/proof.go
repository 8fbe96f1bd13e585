// Package proof is the stored result of `jevctl router probe`. A proof stands
// only for the version of Codex and the pairs that were tried, and an item that
// could not be observed is never counted as passed.
package proof

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
)

// SchemaVersion is the format that this build writes.
const SchemaVersion = 1

// Proof is one run of the probe.
type Proof struct {
	SchemaVersion int       `json:"schema_version"`
	Time          time.Time `json:"time"`
	CodexVersion  string    `json:"codex_version"`
	// Baseline is the A of every A, B, A loop, as "model:effort".
	Baseline string `json:"baseline"`
	Loops    []Loop `json:"loops"`
}

// Loop is the switch from the baseline to one pair and back.
type Loop struct {
	Tier string `json:"tier"`
	// Pair is the B, as "model:effort".
	Pair   string  `json:"pair"`
	Checks []Check `json:"checks"`
}

// Check is the finding on one item.
type Check struct {
	Item    Item    `json:"item"`
	Verdict Verdict `json:"verdict"`
	// Detail says why the item did not pass, in jevctl's words and not the provider's.
	Detail string `json:"detail,omitzero"`
}

// Item is something that a switch must not break.
type Item string

// The items.
const (
	Authentication Item = "authentication"
	ServedModel    Item = "served model"
	ServedEffort   Item = "served effort"
	CallIDs        Item = "call ids"
	EventFidelity  Item = "event fidelity"
	Cancellation   Item = "cancellation"
	Continuation   Item = "continuation"
	Compaction     Item = "compaction"
	Reasoning      Item = "reasoning"
)

// Verdict is how a check came out.
type Verdict string

// The verdicts.
const (
	Pass          Verdict = "pass"
	Fail          Verdict = "fail"
	NotObservable Verdict = "not observable"
	// Lost means that the thread goes on without something, which does not fail the probe.
	Lost Verdict = "lost"
)

// Err says why the proof does not pass, or is nil. An item may go unobserved,
// since upstream need not reveal it, but not the loop itself.
func (p Proof) Err() error {
	if len(p.Loops) == 0 {
		return errors.New("the probe tried no switch")
	}
	for _, loop := range p.Loops {
		if i := slices.IndexFunc(loop.Checks, func(c Check) bool { return c.Verdict == Fail }); i >= 0 {
			return fmt.Errorf("the probe failed on %s with %s: %s", loop.Checks[i].Item, loop.Pair, loop.Checks[i].Detail)
		}
		if !slices.Contains(loop.Checks, Check{Item: Continuation, Verdict: Pass}) {
			return fmt.Errorf("the probe saw no whole tool loop through %s", loop.Pair)
		}
	}
	return nil
}

// LosesReasoning reports whether upstream said that it dropped reasoning at a switch.
func (p Proof) LosesReasoning() bool {
	return slices.ContainsFunc(p.Loops, func(l Loop) bool {
		return slices.ContainsFunc(l.Checks, func(c Check) bool { return c.Item == Reasoning && c.Verdict == Lost })
	})
}

func path(h home.Home) string { return h.Path("probe.json") }

// Save replaces the stored proof, whether or not this one passes.
func (p Proof) Save(h home.Home) error {
	return home.WriteJSON(path(h), p, jsontext.WithIndent("  "))
}

// Require returns nil if the stored proof passes, was made with this version of
// Codex and this baseline, and covers each of the other "model:effort" pairs.
func Require(h home.Home, codexVersion, baseline string, pairs []string) error {
	const again = "run `jevctl router probe`"
	const orTurns = ", or switch between turns only: `jevctl config set router.scope turn`"
	var p Proof
	switch err := home.ReadJSON(path(h), &p, &p.SchemaVersion, SchemaVersion); {
	case errors.Is(err, fs.ErrNotExist):
		return hint.With(errors.New("switching within a tool loop has not been proven on this account"), again+orTurns)
	case err != nil:
		return hint.With(err, again)
	case p.Err() != nil:
		return hint.With(p.Err(), again+" again"+orTurns)
	case p.CodexVersion != codexVersion:
		return hint.With(fmt.Errorf("the probe ran with Codex %s, and this is %s", p.CodexVersion, codexVersion), again)
	case p.Baseline != baseline:
		return hint.With(fmt.Errorf("the probe ran with the baseline %s, which is now %s", p.Baseline, baseline), again)
	}
	for _, pair := range pairs {
		tried := slices.ContainsFunc(p.Loops, func(l Loop) bool { return l.Pair == pair })
		if pair != baseline && !tried {
			return hint.With(fmt.Errorf("the probe did not try %s", pair), again)
		}
	}
	return nil
}
