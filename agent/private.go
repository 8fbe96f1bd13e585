package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"

	"jevctl/agent/control"
	"jevctl/agent/internal/codexinfo"
	"jevctl/agent/internal/gateway"
	"jevctl/agent/internal/task"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
)

// Private is a gateway on a port of its own, for a command that runs Codex under
// settings of its own. The installed agent, its settings and its records are not involved.
type Private struct {
	// CodexArgs point Codex at the gateway. They also switch off its memories, which would
	// keep the run in the user's home and show it to the next, and the user's notify command.
	CodexArgs []string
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
	// Probing is that of router.Options.
	Probing bool
	// Hooks makes the home, which must then be a scratch one, serve Codex's hooks:
	// it gets this gateway's manifest and a control socket.
	Hooks bool
	// Installed is the home that knows the user's Codex, if the gateway's own is a scratch one.
	Installed home.Home
}

// StartPrivate serves until ctx ends. Of m it uses the upstreams.
func StartPrivate(ctx context.Context, h home.Home, m home.Manifest, o PrivateOptions) (*Private, error) {
	log := slog.New(slog.DiscardHandler)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m.Port, m.Token = listener.Addr().(*net.TCPAddr).Port, rand.Text()
	codexHost, tasks := codexinfo.New(ctx, cmp.Or(o.Installed, h), log), task.NewStore()
	calls := gateway.New(ctx, gateway.Options{
		Router:   router.New(router.Options{Jev: o.Jev, Prices: pricesOf(cmp.Or(o.Installed, h)), Home: h, Probing: o.Probing}),
		Settings: config.Fixed(o.Settings), Tasks: tasks, Host: codexHost, Watch: o.Watch, Records: o.Records, Log: log,
	})
	server, hangUp, err := newServer(ctx, h, m, calls, log)
	if err == nil && o.Hooks {
		err = serveHooks(ctx, h, m, &agent{tasks: tasks})
	}
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	context.AfterFunc(ctx, hangUp)
	go func() { _ = server.Serve(listener) }()
	codexHost.Await(ctx) // so that the first call is routed like the rest
	args := []string{"--config", fmt.Sprintf("openai_base_url=%q", m.BaseURL()), "--disable", "memories", "--config", "notify=[]"}
	return &Private{CodexArgs: args, Drain: calls.Drain}, nil
}

func serveHooks(ctx context.Context, h home.Home, m home.Manifest, a *agent) error {
	m.Stopped = true // so that no hook starts a service for this home
	if err := home.WriteJSON(h.Manifest(), m); err != nil {
		return err
	}
	socket, err := control.Listen(h.Socket())
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	status := identity(control.RoleAgent, h, m)
	status.Enabled = true
	go control.Serve(socket, map[string]control.Handler{control.OpStatus: status.Serve, control.OpTask: a.task})
	return nil
}
