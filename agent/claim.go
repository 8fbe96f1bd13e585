package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
)

const (
	// handover is how long a predecessor has to let go of the lock and the port.
	handover = 3 * time.Second
	retry    = 10 * time.Millisecond
)

// listeners and their lock are what only one process of an install may hold.
type listeners struct {
	lock *flock.Flock
	port net.Listener
	// socket is nil if the home is not writable.
	socket  net.Listener
	release func()
}

// claim takes the port before the lock, so that the lock tells a slow agent from a stranger on the port.
func claim(ctx context.Context, h home.Home, m home.Manifest, log *slog.Logger) (*listeners, error) {
	ctx, cancel := context.WithTimeout(ctx, handover)
	defer cancel()
	running := hint.With(errors.New("another jevctl agent or forwarder is running"),
		"`jevctl status` shows it, and `jevctl service restart` replaces it")
	port, err := listen(ctx, m.Address())
	if err != nil && home.Locked(h.AgentLock()) {
		return nil, running
	} else if err != nil {
		return nil, hint.With(fmt.Errorf("the proxy's port is taken: %w", err), "run `jevctl install --apply` to move to a free port")
	}
	lock := flock.New(h.AgentLock())
	// Any other failure, such as a read-only disk, is no reason to leave Codex with a dead port.
	if _, err := lock.TryLockContext(ctx, retry); err != nil && ctx.Err() != nil {
		_ = port.Close()
		return nil, running
	}
	p := &listeners{lock: lock, port: port}
	if p.socket, err = control.Listen(h.Socket()); err != nil {
		log.Warn("the control socket cannot be made, so no task is verified and a patched Codex gets no preflight")
	}
	p.release = sync.OnceFunc(func() {
		_ = p.port.Close()
		if p.socket != nil {
			_ = p.socket.Close()
			if _, err := os.Stat(lock.Path()); err == nil && lock.Locked() {
				_ = os.Remove(h.Socket())
			}
		}
		_ = lock.Unlock()
	})
	return p, nil
}

// underSystemd reports whether systemd started this very process, and handed it the port.
func underSystemd() bool {
	return os.Getenv("LISTEN_PID") == strconv.Itoa(os.Getpid()) && os.Getenv("LISTEN_FDS") == "1"
}

// listen takes the socket that systemd holds for us, or else binds the port.
func listen(ctx context.Context, address string) (net.Listener, error) {
	if underSystemd() {
		const firstPassedFD = 3
		file := os.NewFile(firstPassedFD, "systemd socket")
		defer file.Close()
		return net.FileListener(file)
	}
	for {
		listener, err := net.Listen("tcp", address)
		if err == nil {
			return listener, nil
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(retry):
		}
	}
}
