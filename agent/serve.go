package agent

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"runtime"
	"time"

	"jevctl/agent/control"
	"jevctl/agent/internal/codexinfo"
	"jevctl/agent/internal/proxy"
	"jevctl/agent/store/home"
	"jevctl/agent/util/version"
)

// grace is how long calls in flight may go on after a stop. Codex retries one that is cut.
const grace = 2 * time.Second

// parts is what tells the agent from the forwarder.
type parts struct {
	interceptor proxy.Interceptor
	operations  map[string]control.Handler
	// drain waits for calls and records. It is called twice.
	drain func(context.Context)
}

// serve holds the lock, the port and the socket until ctx ends. What build starts lasts until serve returns.
func serve(ctx context.Context, h home.Home, m home.Manifest, log *slog.Logger, build func(life context.Context) parts) error {
	// The outbound proxy and CA variables of the user's shell at install win over the service manager's, which Codex would not have seen.
	for name, value := range m.Env {
		_ = os.Setenv(name, value)
	}
	claimed, err := claim(ctx, h, m, log)
	if err != nil {
		return err
	}
	defer claimed.release()
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	p := build(life)
	if p.interceptor == nil && runtime.GOOS == "windows" {
		_ = claimed.lock.Unlock() // a forwarder outlives `rollback --purge`, which could not delete an open file
	}
	server, hangUp, err := newServer(life, h, m, p.interceptor, log)
	if err != nil {
		return err
	}
	defer hangUp()
	if claimed.socket != nil {
		go control.Serve(claimed.socket, p.operations)
	}
	port := control.Port{Address: m.Address(), Token: m.Token}
	server.Handler = port.Handler(p.operations[control.OpStatus], server.Handler)
	if underSystemd() {
		go feedWatchdog(ctx, port)
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(claimed.port) }()
	log.Info("listening", "address", m.Address(), "version", version.String(), "pid", os.Getpid())

	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	log.Info("stopping")
	claimed.release() // first, so that a successor can start while this process drains
	within := func(f func(context.Context)) {
		ctx, cancel := context.WithTimeout(life, grace)
		defer cancel()
		f(ctx)
	}
	within(func(ctx context.Context) {
		_ = server.Shutdown(ctx)
		p.drain(ctx) // Shutdown does not wait for WebSockets
	})
	hangUp()
	within(p.drain) // for the records of the calls just cut
	return err
}

// newServer returns the proxy's server, and a function that ends its requests and WebSockets.
func newServer(life context.Context, h home.Home, m home.Manifest, calls proxy.Interceptor, log *slog.Logger) (*http.Server, func(), error) {
	handler, err := proxy.New(proxy.Options{
		Token: m.Token, APIKeyURL: m.Upstream.APIKey, ChatGPTURL: m.Upstream.ChatGPT,
		Residency: codexinfo.NewWorkspaces(h, m, log).Residency, Interceptor: calls, Log: log,
	})
	if err != nil {
		return nil, nil, err
	}
	requests, cancel := context.WithCancel(life)
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       10 * time.Minute,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	return server, func() {
		cancel()
		_ = server.Close()
	}, nil
}

// watchdogLimit is how long systemd waits for a sign of life. Its clock stands
// still while the machine sleeps.
const watchdogLimit = 12 * time.Second

// feedWatchdog has systemd replace this process once its port stops answering. The
// agent asks for that itself, and not in the unit, so that the unit also suits the
// older program that a failed upgrade puts back.
func feedWatchdog(ctx context.Context, port control.Port) {
	notify := func(state string) {
		if conn, err := net.Dial("unixgram", os.Getenv("NOTIFY_SOCKET")); err == nil {
			_, _ = conn.Write([]byte(state))
			_ = conn.Close()
		}
	}
	notify(fmt.Sprintf("WATCHDOG_USEC=%d", watchdogLimit.Microseconds()))
	port.Heartbeat(ctx, func() { notify("WATCHDOG=1") })
}
