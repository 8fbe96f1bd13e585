package main

import (
	"context"

	"jevctl/agent/jev"
	"jevctl/agent/store/config"
	"jevctl/agent/store/keystore"
)

// liveJev returns the real Jev for an offline command, on an open connection. It fails if there is no key.
func (a *app) liveJev(ctx context.Context, service config.Jev) (*jev.Retrying, error) {
	key, set, err := keystore.FromEnvironment()
	if !set {
		key, err = a.keyStore().Get(ctx)
	}
	if err != nil {
		return nil, err
	}
	client := jev.NewClient(func() (string, error) { return key, nil })
	client.Warm(ctx, service)
	return jev.NewRetrying(client), nil
}
