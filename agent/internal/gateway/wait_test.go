package gateway_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// distant puts a server behind one that is slow to connect to, and closes idle connections as Cloudflare does.
func distant(b *testing.B, target string) string {
	to, _ := url.Parse(target)
	server := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(to))
	server.Config.IdleTimeout = 400 * time.Second
	server.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		time.Sleep(400 * time.Millisecond)
		return ctx
	}
	server.Start()
	b.Cleanup(server.Close)
	return server.URL
}

// BenchmarkTurnWait is how long a turn of six calls waits in all, with the default settings, for a Jev that takes
// 250 ms and 400 ms more on a new connection. With JEVCTL_BENCH_IDLE=10m, that pause comes before each turn.
func BenchmarkTurnWait(b *testing.B) {
	idle, _ := time.ParseDuration(os.Getenv("JEVCTL_BENCH_IDLE"))
	r := newRig(b, nil)
	r.jev.Always(agenttest.Route, agenttest.JevReply{Labels: []string{"luna"}, Delay: 250 * time.Millisecond})
	client, balances := jev.NewClient(func() (string, error) { return agenttest.JevKey, nil }), router.OpenBalances(r.home)
	defer balances.Close()
	r.gateway.Router, r.gateway.Warm = router.New(router.Options{Jev: client, Home: r.home, Balances: balances}), client.KeepWarm
	r.change(func(s *config.Settings) {
		s.Jev.BaseURL, s.Router = distant(b, r.jev.URL), config.Default().Router
		s.Router.Mode, s.Router.Send, s.Router.Baseline = config.ModeActive, config.SendRequest, "gpt-6.3-astra:low"
	})
	turns := 0
	turn := func() {
		turns++
		call := agenttest.Call{Model: "gpt-6.3-astra", Effort: "low", Thread: fmt.Sprint("thread-", turns), Turn: fmt.Sprint("turn-", turns), Prompt: fmt.Sprint("Rename flag ", turns)}
		for i := range 6 {
			r.call(call)
			call.Items = append(call.Items, agenttest.ToolStep(fmt.Sprint("call-", i), strings.Repeat("make ", 500), i%2)...)
		}
	}
	for r.live.Current().Problem != nil { // the settings are still being saved
		time.Sleep(time.Millisecond)
	}
	r.gateway.Open(http.Header{}) // as Codex does when it starts
	time.Sleep(time.Second)
	for b.Loop() {
		time.Sleep(idle)
		turn()
	}

	waits := make([]float64, turns)
	for i, c := range r.records() {
		if waits[i/6] += *c.WaitMS; !c.Lighter || (c.JevAnswer == record.Fresh) != (i%6 == 0) {
			b.Fatalf("call %d: %+v", i, c)
		}
	}
	slices.Sort(waits)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(waits[turns/2], "median-wait-ms/turn")
	b.ReportMetric(waits[turns-1], "worst-wait-ms/turn")
}
