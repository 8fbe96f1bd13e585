package report

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/store/record"
)

// writeLog writes n records of the usual length: tasks of 18 routed calls, a review and a result.
// With plan, each call also has a ChatGPT login, its usage limits and a group.
func writeLog(b *testing.B, dir string, n int, plan bool) (size int64) {
	file, err := os.Create(filepath.Join(dir, "records.jsonl"))
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out := bufio.NewWriter(file)
	defer out.Flush()
	id := func(kind, i int) string { return fmt.Sprintf("01a2d71e-28e8-7692-%04d-%012d", kind, i) }
	for i := range n {
		header := record.Header{SchemaVersion: 1, Kind: record.KindCall, Time: time.Unix(1_790_000_000+int64(i)*30, 0)}
		task, thread, ms := id(1, i/20), id(2, i/100), new(200+float64(i*7919%100_000)/100)
		jev := record.JevUse{JevInputTokens: new(int64(512)), JevOutputTokens: new(int64(20)), JevLatencyMS: ms}
		var r any
		switch i % 20 {
		case 19:
			header.Kind = record.KindTask
			r = record.Task{Header: header, TaskID: task, SessionID: thread, Routed: true, Verification: record.VerdictPass, VerifyMS: ms}
		case 10:
			header.Kind = record.KindReview
			r = record.Review{Header: header, TaskID: task, ReviewID: id(3, i), Decision: "defer", Reason: "escalated", Guardian: &record.Guardian{ElapsedMS: ms}}
		default:
			call := record.Call{
				Header: header, TaskID: task, SessionID: thread, ThreadID: thread, TurnID: task, CallIndex: i%20 + 1,
				ResponseID: fmt.Sprintf("resp_%050d", i), CallKind: "main", StepType: "tool_step", Transport: "websocket",
				Mode: record.ModeActive, PolicyVersion: "call-1", QuestionSchemaVersion: "route-1",
				EligiblePairs: []string{"terra:medium", "sol:high", "luna:max"},
				Answer: record.Answer{
					JevRequestedVersion: "jev-1.14.0", JevResolvedVersion: "jev-1.14.0", JevAnswer: record.Fresh,
					JevChoice: "luna:max", Probability: new(0.81), Confidence: new(0.72), JevUse: jev,
				},
				AskedModel: "gpt-6.1-terra", AskedEffort: "medium", ActualModel: "gpt-6-luna", ActualEffort: "max", Tier: "luna",
				Switched: i%7 == 0, RouteSource: record.SourceJev, WaitMS: ms, FirstEventMS: ms, LatencyMS: ms,
				Usage:  record.Usage{Input: new(int64(51_234)), Cached: new(int64(48_000)), CacheWrite: new(int64(3000)), Output: new(int64(512)), Reasoning: new(int64(128))},
				Status: record.StatusCompleted, HTTPStatus: 200,
			}
			if plan {
				window := func(minutes int64) codex.Window {
					length := time.Duration(minutes) * time.Minute
					began := header.Time.Truncate(length)
					return codex.Window{UsedPercent: float64(100 * header.Time.Sub(began) / length), Minutes: minutes, ResetsAt: began.Add(length)}
				}
				call.Login, call.Limits = codex.LoginChatGPT, codex.Limits{Primary: window(300), Secondary: window(10080)}
				call.BaselineModel, call.BaselineEffort, call.Group = call.AskedModel, call.AskedEffort, record.GroupRouted
				if i/100%10 == 0 {
					call.Group = record.GroupControl
				}
			}
			r = call
		}
		line, err := json.Marshal(r)
		if err != nil {
			b.Fatal(err)
		}
		written, _ := out.Write(append(line, '\n'))
		size += int64(written)
	}
	return size
}

// BenchmarkReport shows, in ns/record, whether the time grows linearly. MiB is
// all the memory that the process has had from the system.
func BenchmarkReport(b *testing.B) {
	for _, log := range []struct {
		name string
		n    int
		plan bool
	}{{"100000", 100_000, false}, {"1000000", 1_000_000, false}, {"plan", 1_000_000, true}} {
		b.Run(log.name, func(b *testing.B) {
			dir, n := b.TempDir(), log.n
			b.SetBytes(writeLog(b, dir, n, log.plan))
			for b.Loop() {
				if r, err := Build(dir, Query{}, cost.Builtin()); err != nil || r.Metrics.Tasks != n/20 {
					b.Fatal("the report is wrong", err)
				}
			}
			var memory runtime.MemStats
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(memory.Sys)/(1<<20), "MiB")
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*n), "ns/record")
		})
	}
}
