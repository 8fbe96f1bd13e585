package doctor

import (
	"context"
	"errors"
	"time"

	"jevctl/agent/jev"
	"jevctl/agent/store/config"
	"jevctl/agent/store/keystore"
	"jevctl/cmd/internal/status"
)

func (c *checker) keyring(ctx context.Context) Finding {
	store := keystore.Store{Dir: c.home.Dir}
	_, err := store.Get(ctx)
	if errors.Is(err, keystore.ErrNoKey) {
		return Warning.finding("run `jevctl key set`", "no key is stored, so the service cannot ask Jev")
	}
	if err != nil {
		return Broken.because(err)
	}
	// A service does not always see the keyring that a shell sees.
	if status.CannotReadKey(c.agent) {
		return Broken.finding("run `jevctl service restart`", "this shell can read the key, but the agent cannot: %s", c.agent.KeyProblem)
	}
	backend, _ := store.Backend() // Get has just read it
	return ok("the key can be read (backend: %s)", backend)
}

func (c *checker) jev(ctx context.Context) Finding {
	key, err := keystore.Store{Dir: c.home.Dir}.Lookup(ctx)
	if err != nil {
		return Unchecked.finding("", needs, "keyring")
	}
	started := time.Now()
	response, err := jev.NewClient(func() (string, error) { return key, nil }).Ask(ctx, jev.Request{
		Service:   c.settings.Jev,
		State:     "The lamp is on.",
		Questions: []jev.Question{{ID: "lit", Instructions: "Is the lamp on?"}},
	})
	switch reason := jev.Reason(err); {
	case reason == jev.Unauthorized:
		return Broken.finding("run `jevctl key set`", "TypeSafe refuses the key")
	case reason == jev.NoCredit:
		return Broken.finding("add credit to your TypeSafe account", "the key has no credit left")
	case reason == jev.WrongModel:
		return Broken.finding("set jev.model to a version that is served; behind a gateway, set jev.expected_model to the id that it echoes",
			"the reply is not from %s", c.settings.Jev.Expected())
	case reason == jev.Rejected:
		return Broken.finding("set jev.model to a version that is served", "the request for %s was rejected", c.settings.Jev.Model)
	case reason == jev.RateLimited, reason == jev.Overloaded, reason == jev.ServerError:
		return Unchecked.finding("try again later", "the service cannot answer now (%s)", reason)
	case err != nil:
		return Broken.finding("check jev.base_url; an outbound proxy is used only if jev.proxy names it", "no usable answer (%s)", reason)
	case !c.settings.Jev.Pinned():
		return Warning.finding("run `jevctl config set jev.model "+config.Default().Jev.Model+"`",
			"%s is an alias, so it only ever runs in shadow", c.settings.Jev.Expected())
	}
	return ok("accepts the key and answers as %s, in %s on a new connection (router.timeout is %s)",
		response.Model, time.Since(started).Round(time.Millisecond), c.settings.Router.Timeout)
}
