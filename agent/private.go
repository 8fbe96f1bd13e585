package agent

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"

	"jevctl/agent/config"
	"jevctl/agent/gateway"
	"jevctl/agent/home"
	"jevctl/agent/host"
	"jevctl/agent/jev"
	"jevctl/agent/record"
	"jevctl/agent/task"
)

// Private is a gateway on a port of its own, for a command that runs Codex under
// settings of its own. The installed agent, its settings and its records are not involved.
type Private struct {
	// BaseURL is the value for Codex's openai_base_url.
	BaseURL string
	// Drain returns once every call so far has ended and is recorded, or when its context ends.
	Drain func(context.Context)
}

// PrivateOptions are what a Private gateway does not take from the install.
type PrivateOptions struct {
	Settings config.Settings
	Jev      jev.Asker
	Records  record.Appender
	// Watch is optional.
	Watch gateway.Watch
}

// StartPrivate serves until ctx ends. Of m it uses the upstreams and how to run Codex.
func StartPrivate(ctx context.Context, h home.Home, m home.Manifest, o PrivateOptions) (*Private, error) {
	log := slog.New(slog.DiscardHandler)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m.Port, m.Token = listener.Addr().(*net.TCPAddr).Port, rand.Text()
	codexHost := host.New(ctx, h.CLI(m), log)
	calls := gateway.New(ctx, gateway.Options{
		Home: h, Settings: config.Fixed(o.Settings), Tasks: task.NewStore(), Host: codexHost, Jev: o.Jev, Watch: o.Watch, Records: o.Records, Log: log,
	})
	server, hangUp, err := newServer(ctx, h, m, calls, log)
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	context.AfterFunc(ctx, hangUp)
	go func() { _ = server.Serve(listener) }()
	codexHost.Await(ctx) // so that the first call is routed like the rest
	return &Private{BaseURL: m.BaseURL(), Drain: calls.Drain}, nil
}
