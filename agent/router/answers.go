package router

import (
	"context"
	"crypto/sha256"
	"sync"
	"time"

	"jevctl/agent/jev"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// answerLife bounds how long one answer stands: Jev's vary a little, and an alias moves on.
const answerLife = 24 * time.Hour

// questionKey is equal for byte-identical questions, and is far quicker to make than their bytes.
type questionKey struct {
	service              config.Jev
	instructions, labels string
	// state is without the user's request, of which only a hash is kept.
	state   state
	request [sha256.Size]byte
}

func keyOf(r jev.Request) questionKey {
	key := questionKey{service: r.Service, instructions: r.Questions[0].Instructions, state: r.State.(state)}
	key.request, key.state.Request = sha256.Sum256([]byte(key.state.Request)), ""
	for _, o := range r.Questions[0].Options { // their descriptions follow from the labels and their order
		key.labels += o.Label + " "
	}
	return key
}

type answer struct {
	askedAt time.Time
	choice  jev.Choice
	record  record.Answer
}

// ask returns Jev's choice, and the answer as a record holds it. An answer is used again, for all threads. A failure is not.
func (r *Router) ask(ctx context.Context, request jev.Request, now time.Time) (jev.Choice, record.Answer, error) {
	key := keyOf(request)
	if old, ok := r.answers.Get(key); ok && !r.options.Probing && now.Sub(old.askedAt) <= answerLife {
		return old.choice, reused(old.record), nil
	}
	response, err := r.options.Jev.Ask(ctx, request)
	choice := response.Choices[questionID]
	rec := record.Answer{JevRequestedVersion: request.Service.Model, JevResolvedVersion: response.Model}
	if choice.Label != "" {
		rec.JevChoice, rec.Probability, rec.Confidence = choice.Label, new(choice.Probability()), new(choice.Confidence)
	}
	if response.Use.JevLatencyMS != nil || choice.Label != "" { // otherwise no request was sent
		rec.JevAnswer, rec.JevUse = record.Fresh, response.Use
	}
	if err == nil {
		r.answers.Add(key, answer{now, choice, rec})
	}
	return choice, rec, err
}

// askAlias puts the same question to jev.shadow_model, and returns a way to wait for its answer.
func (r *Router) askAlias(ctx context.Context, request jev.Request, now time.Time, timeout time.Duration) func() *record.Answer {
	if request.Service.ShadowModel == "" {
		return nil
	}
	request.Service.Model, request.Service.ExpectedModel = request.Service.ShadowModel, ""
	said := sync.OnceValue(func() *record.Answer {
		defer func() { _ = recover() }() // a question that is only recorded must not end the agent
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		_, rec, _ := r.ask(ctx, request, now)
		return &rec
	})
	go said()
	return said
}

// reused is an answer on a record that did not pay for it.
func reused(answer record.Answer) record.Answer {
	answer.JevAnswer, answer.JevUse = "", record.JevUse{}
	if answer.JevChoice != "" {
		answer.JevAnswer = record.Reused
	}
	return answer
}
