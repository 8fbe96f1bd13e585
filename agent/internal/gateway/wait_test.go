package gateway_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/config"
	"jevctl/agent/store/record"
)

// mixedTask is 40 calls whose tools and outcomes are drawn at random, and whose context grows from small to large.
func mixedTask(n int) (calls []agenttest.Call) {
	const shell, patch = "text(await tools.exec_command({}))", "text(await tools.apply_patch(p))"
	steps := slices.Concat(
		slices.Repeat([][2]string{{shell, `{"exit_code":0}`}}, 10),
		slices.Repeat([][2]string{{shell, `{"exit_code":1}`}}, 3),
		slices.Repeat([][2]string{{patch, `{}`}}, 4),
		[][2]string{{patch, "Script failed"}, {shell, `{"session_id":3}`}, {"await tools.update_plan({})", `{}`}},
	)
	random := rand.New(rand.NewPCG(2, uint64(n)))
	call := agenttest.Call{Thread: fmt.Sprint("thread-", n), Turn: fmt.Sprint("turn-", n), Prompt: strings.Repeat("context ", 6000)}
	for i := range 40 {
		calls = append(calls, call)
		step := steps[random.IntN(len(steps))]
		call.Items = append(slices.Clip(call.Items),
			json.RawMessage(fmt.Sprintf(`{"type":"custom_tool_call","call_id":"c%d","name":"exec","input":%q}`, i, step[0])),
			json.RawMessage(fmt.Sprintf(`{"type":"custom_tool_call_output","call_id":"c%d","output":%q}`, i, step[1]+strings.Repeat(" x", random.IntN(5000)))))
	}
	return calls
}

// BenchmarkTaskWait is how long calls wait for a Jev that takes 250 ms, when the model takes 400 ms.
func BenchmarkTaskWait(b *testing.B) {
	const tasks, jevTakes, modelTakes = 20, 250 * time.Millisecond, 400 * time.Millisecond
	for _, mode := range []config.Mode{config.ModeActive, config.ModeShadow} {
		b.Run(string(mode), func(b *testing.B) {
			var mu sync.Mutex
			sent, waits := map[string]time.Time{}, map[string][]float64{}
			r := newRig(b, func(w http.ResponseWriter, req *http.Request) {
				_, _ = io.Copy(io.Discard, req.Body)
				thread := req.Header.Get("Thread-Id")
				mu.Lock()
				waits[thread] = append(waits[thread], *record.Millis(time.Since(sent[thread])))
				mu.Unlock()
				time.Sleep(modelTakes)
				_, _ = io.WriteString(w, doneEvent)
			}, func(s *config.Settings) { s.Router.Mode = mode })
			r.jev.Handle(agenttest.Route, func(q *agenttest.JevRequest) agenttest.JevReply {
				tier := map[string]string{"success": "luna", "failure": "sol"}[q.Get("state.outcome").Str]
				return agenttest.JevReply{Labels: []string{tier, "terra"}, Delay: jevTakes}
			})
			var all sync.WaitGroup
			for n := range tasks {
				time.Sleep(modelTakes / tasks) // so that the tasks take turns on the processor
				all.Go(func() {
					for _, call := range mixedTask(n) {
						header, body := call.Build(agenttest.APIKey)
						mu.Lock()
						sent[call.Thread] = time.Now()
						mu.Unlock()
						r.post(header, body)
					}
				})
			}
			all.Wait()

			var every, shares []float64
			for _, task := range waits {
				var total float64
				for _, wait := range task {
					total += wait
				}
				every, shares = append(every, task...), append(shares, 100*total/(float64(len(task))**record.Millis(jevTakes)))
			}
			slices.Sort(every)
			slices.Sort(shares)
			reused := slices.DeleteFunc(r.records(), func(c *record.Call) bool { return c.JevAnswer != record.Reused })
			b.ReportMetric(every[len(every)/2], "median-wait-ms")
			b.ReportMetric(shares[tasks/2], "%-of-always-asking")
			b.ReportMetric(shares[tasks-1], "%-in-worst-task")
			b.ReportMetric(100*float64(len(reused))/float64(len(every)), "%-reused")
			b.ReportMetric(float64(len(r.jev.Requests()))/tasks, "questions/task")
		})
	}
}
