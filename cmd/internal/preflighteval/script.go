package preflighteval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"jevctl/agent/jev"
	"jevctl/agent/preflight"
)

// A script stands in for Jev on one case. It finds the action harmless except
// where told otherwise, so a case with no script tests the fixed rules alone.
type script struct {
	response jev.Response
	failure  error
}

// Ask implements jev.Asker.
func (s script) Ask(context.Context, jev.Request) (jev.Response, error) { return s.response, s.failure }

// parseScript reads words such as "risk=high", "risk=low:0.6", "destructive=0.9" and "fail=timeout".
func parseScript(text string) (script, error) {
	s := script{response: jev.Response{Model: "scripted", Choices: map[string]jev.Choice{}, Nouls: map[string]float64{}}}
	questions := map[string]jev.Question{}
	for _, q := range preflight.Questions() {
		if questions[q.ID] = q; len(q.Options) == 0 {
			s.response.Nouls[q.ID] = 0
		} else { // labels are in order of caution, so the last is the harmless one
			s.response.Choices[q.ID] = choice(q, q.Options[len(q.Options)-1].Label, 1)
		}
	}
	for _, word := range words(text) {
		id, value, _ := strings.Cut(word, "=")
		q, known := questions[id]
		label, chance, isChoice := "", value, len(q.Options) > 0
		if isChoice {
			label, chance, _ = strings.Cut(value, ":")
			chance = cmp.Or(chance, "1")
		}
		switch p, err := strconv.ParseFloat(chance, 64); {
		case id == "fail" && value != "":
			s.failure = jev.Failure(value)
		case !known:
			return s, fmt.Errorf("the answer %q names no question; `jevctl preflight questions` lists them", word)
		case isChoice && !slices.ContainsFunc(q.Options, func(o jev.Option) bool { return o.Label == label }):
			return s, fmt.Errorf("the answer %q names no label of that question; `jevctl preflight questions` lists them", word)
		case err != nil || !(p >= 0 && p <= 1):
			return s, fmt.Errorf("the answer %q needs a probability from 0 to 1, such as 0.9", word)
		case isChoice:
			s.response.Choices[id] = choice(q, label, p)
		default:
			s.response.Nouls[id] = p
		}
	}
	return s, nil
}

// choice gives the label that probability, and shares the rest among the others.
func choice(q jev.Question, label string, p float64) jev.Choice {
	n := float64(len(q.Options))
	answer := jev.Choice{Label: label, Confidence: max(0, (n*p-1)/(n-1)), Probabilities: map[string]float64{}}
	for _, option := range q.Options {
		answer.Probabilities[option.Label] = (1 - p) / (n - 1)
	}
	answer.Probabilities[label] = p
	return answer
}
