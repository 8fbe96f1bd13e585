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
	failure jev.Failure
	labels  map[string]string
	// chances holds each hazard's probability, and that of each Choice's label.
	chances map[string]float64
}

// parseScript reads words such as "risk=high", "risk=low:0.6", "destructive=0.9" and "fail=timeout".
func parseScript(text string) (script, error) {
	s := script{labels: map[string]string{}, chances: map[string]float64{}}
	if text == "" {
		return s, nil
	}
	questions := preflight.Questions()
	for _, word := range words(text) {
		id, chance, _ := strings.Cut(word, "=")
		if id == "fail" && chance != "" {
			s.failure = jev.Failure(chance)
			continue
		}
		i := slices.IndexFunc(questions, func(q jev.Question) bool { return q.ID == id })
		if i < 0 {
			return s, fmt.Errorf("the answer %q names no question; `jevctl preflight questions` lists them", word)
		}
		if options := questions[i].Options; len(options) > 0 {
			s.labels[id], chance, _ = strings.Cut(chance, ":")
			if !slices.ContainsFunc(options, func(o jev.Option) bool { return o.Label == s.labels[id] }) {
				return s, fmt.Errorf("the answer %q names no label of that question; `jevctl preflight questions` lists them", word)
			}
			if chance == "" {
				continue
			}
		}
		p, err := strconv.ParseFloat(chance, 64)
		if err != nil || !(p >= 0 && p <= 1) {
			return s, fmt.Errorf("the answer %q needs a probability from 0 to 1, such as 0.9", word)
		}
		s.chances[id] = p
	}
	return s, nil
}

// Ask implements jev.Asker.
func (s script) Ask(_ context.Context, r jev.Request) (jev.Response, error) {
	if s.failure != "" {
		return jev.Response{}, s.failure
	}
	response := jev.Response{Model: "scripted", Choices: map[string]jev.Choice{}, Nouls: map[string]float64{}}
	for _, q := range r.Questions {
		p, given := s.chances[q.ID]
		if len(q.Options) == 0 {
			response.Nouls[q.ID] = p
			continue
		}
		if !given {
			p = 1
		}
		// Labels are in order of caution, so the last is the harmless one.
		label, n := cmp.Or(s.labels[q.ID], q.Options[len(q.Options)-1].Label), float64(len(q.Options))
		answer := jev.Choice{Label: label, Confidence: max(0, (n*p-1)/(n-1)), Probabilities: map[string]float64{}}
		for _, option := range q.Options {
			answer.Probabilities[option.Label] = (1 - p) / (n - 1)
		}
		answer.Probabilities[label] = p
		response.Choices[q.ID] = answer
	}
	return response, nil
}
