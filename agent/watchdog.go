package agent

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"jevctl/agent/control"
)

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
