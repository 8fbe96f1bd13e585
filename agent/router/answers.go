package router

import (
	"context"
	"crypto/sha256"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"jevctl/agent/jev"
	"jevctl/agent/store/record"
)

// answerLife bounds how long one answer stands: Jev's vary a little, and an alias moves on.
const answerLife = 24 * time.Hour

// answers asks Jev each byte-identical question once, for all threads.
type answers struct {
	jev   jev.Asker
	reuse bool
	known *lru.Cache[questionKey, *answer]
}

type questionKey [sha256.Size]byte

type answer struct {
	askedAt  time.Time
	ready    chan struct{}
	response jev.Response
	err      error
}

// ask returns Jev's choice, and the answer as a record holds it. A failure is not kept.
func (as answers) ask(ctx context.Context, r jev.Request, now time.Time) (jev.Choice, record.Answer, error) {
	response, fresh, err := as.respond(ctx, r, now)
	choice := response.Choices[questionID]
	rec := record.Answer{JevRequestedVersion: r.Service.Model, JevResolvedVersion: response.Model}
	if choice.Label != "" {
		rec.JevChoice, rec.Probability, rec.Confidence = choice.Label, new(choice.Probability()), new(choice.Confidence)
	}
	if !fresh {
		return choice, reused(rec), err
	}
	if response.Use.JevLatencyMS != nil || choice.Label != "" { // otherwise no request was sent
		rec.JevAnswer, rec.JevUse = record.Fresh, response.Use
	}
	return choice, rec, err
}

func (as answers) respond(ctx context.Context, r jev.Request, now time.Time) (response jev.Response, fresh bool, err error) {
	body, err := r.Encode()
	if err != nil {
		return jev.Response{}, false, jev.Rejected
	}
	key := questionKey(sha256.Sum256(append(body, r.Service.BaseURL+" "+r.Service.Expected()...)))
	if old, ok := as.known.Get(key); ok && (!as.reuse || now.Sub(old.askedAt) > answerLife) {
		as.known.Remove(key)
	}
	a := &answer{askedAt: now, ready: make(chan struct{}), err: jev.Cancelled}
	if earlier, found, _ := as.known.PeekOrAdd(key, a); found {
		select {
		case <-earlier.ready:
			return earlier.response, false, earlier.err
		case <-ctx.Done():
			return jev.Response{}, false, jev.Timeout
		}
	}
	defer func() { // deferred, so that a panic leaves no one waiting
		if a.err != nil {
			as.known.Remove(key)
		}
		close(a.ready)
	}()
	a.response, a.err = as.jev.Ask(ctx, r)
	return a.response, true, a.err
}

// askAlias puts the same question to jev.shadow_model, and returns a way to wait for its answer.
func (as answers) askAlias(ctx context.Context, r jev.Request, now time.Time, timeout time.Duration) func() *record.Answer {
	if r.Service.ShadowModel == "" {
		return nil
	}
	r.Service.Model, r.Service.ExpectedModel = r.Service.ShadowModel, ""
	var rec *record.Answer
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() { _ = recover() }() // a question that is only recorded must not end the agent
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		_, said, _ := as.ask(ctx, r, now)
		rec = &said
	}()
	return func() *record.Answer {
		<-done
		return rec
	}
}

// reused is an answer on a record that did not pay for it.
func reused(answer record.Answer) record.Answer {
	answer.JevAnswer, answer.JevUse = "", record.JevUse{}
	if answer.JevChoice != "" {
		answer.JevAnswer = record.Reused
	}
	return answer
}
