package main

import (
	"context"

	"jevctl/agent/config"
	"jevctl/agent/jev"
	"jevctl/agent/keystore"
)

// liveJev returns the real Jev for an offline command, on an open connection. It fails if there is no key.
func (a *app) liveJev(ctx context.Context, service config.Jev) (*jev.Patient, error) {
	store, _, err := a.keyStore()
	if err != nil {
		return nil, err
	}
	key, set, err := keystore.FromEnvironment()
	if !set {
		key, err = store.Get(ctx)
	}
	if err != nil {
		return nil, err
	}
	client := jev.NewClient(func() (string, error) { return key, nil })
	client.Warm(ctx, service)
	return jev.NewPatient(client), nil
}
