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

// answer is Jev's to one question. Its other fields may be read once it is ready.
type answer struct {
	askedAt time.Time
	ready   chan struct{}
	choice  jev.Choice
	record  record.Answer
	err     error
}

// ask returns Jev's choice, and the answer as a record holds it. All threads share an answer, also while it
// is on its way, as when a prompt spawns several agents. A failure is not kept.
func (r *Router) ask(ctx context.Context, request jev.Request, now time.Time) (jev.Choice, record.Answer, error) {
	key := keyOf(request)
	if old, ok := r.answers.Get(key); ok && (r.options.Probing || now.Sub(old.askedAt) > answerLife) {
		r.answers.Remove(key)
	}
	a := &answer{askedAt: now, ready: make(chan struct{}), record: record.Answer{JevRequestedVersion: request.Service.Model}, err: jev.Cancelled}
	if earlier, found, _ := r.answers.PeekOrAdd(key, a); found {
		select {
		case <-earlier.ready:
			if jev.Reason(earlier.err) == jev.Cancelled && ctx.Err() == nil { // that was the other asker's choice
				return r.ask(ctx, request, now)
			}
			return earlier.choice, reused(earlier.record), earlier.err
		case <-ctx.Done():
			return jev.Choice{}, a.record, jev.Timeout
		}
	}
	defer func() { // deferred, so that a panic leaves no one waiting
		if a.err != nil {
			r.answers.Remove(key)
		}
		close(a.ready)
	}()
	response, err := r.options.Jev.Ask(ctx, request)
	a.choice, a.record.JevResolvedVersion, a.err = response.Choices[questionID], response.Model, err
	if a.choice.Label != "" {
		a.record.JevChoice, a.record.Probability, a.record.Confidence = a.choice.Label, new(a.choice.Probability()), new(a.choice.Confidence)
	}
	if response.Use.JevLatencyMS != nil || a.choice.Label != "" { // otherwise no request was sent
		a.record.JevAnswer, a.record.JevUse = record.Fresh, response.Use
	}
	return a.choice, a.record, err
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
