package replay

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/config"
)

// BenchmarkReplay reads threads of 5 MB, in which a call comes with about 8 kB of
// reasoning, command output and events. With Jev, the calls are routed
// under both scopes. MiB is all that the process has had from the system.
func BenchmarkReplay(b *testing.B) {
	output := strings.Repeat(`ok  \texample.com/\"pkg\"\t0.01s\n`, 70)
	for _, megabytes := range []int{100, 1000} {
		codexHome, size := b.TempDir(), 0
		for i := 0; size < megabytes*1e6; i++ {
			w := newThread(fmt.Sprint("thread-", i))
			for call := 0; w.text.Len() < 5e6; call++ {
				if call%20 == 0 {
					w.turn(fmt.Sprint(call), "Make the failing tests pass, and say what was wrong.")
				}
				w.entry("response_item", `{"type":"message","role":"developer","content":[{"type":"input_text","text":"%s"}]}`, output)
				w.entry("response_item", `{"type":"reasoning","summary":[],"encrypted_content":"%s"}`, strings.Repeat("gAAA", 500))
				w.call(call%5/4, 20_000+100*call, 20_000)
				w.entry("event_msg", `{"type":"item_completed","item":{"type":"CommandExecution","aggregated_output":"%s"}}`, output)
			}
			w.save(b, codexHome)
			size += w.text.Len()
		}
		server := agenttest.NewJev(b)
		server.Handle(agenttest.Route, byState)
		for _, name := range []string{"history", "jev"} {
			b.Run(fmt.Sprintf("%dMB/%s", megabytes, name), func(b *testing.B) {
				b.SetBytes(int64(size))
				for b.Loop() {
					var estimator *Estimator
					if name == "jev" {
						estimator = scriptedEstimator(server, func(*config.Settings) {})
					}
					replay(b, codexHome, estimator)
				}
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.Sys)/(1<<20), "MiB")
			})
		}
	}
}
