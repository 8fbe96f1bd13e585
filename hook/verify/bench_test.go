//go:build unix

package verify

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/util/git"
	"jevctl/agent/util/git/gittest"
	"jevctl/agent/util/writable"
)

// BenchmarkLargeProject times a warm verification, with a judge that answers at once, against its check run by
// hand, in a project of 50,000 files with 500 MB of dependencies. "of-goal" is its share of 1.25 times that, plus a second.
func BenchmarkLargeProject(b *testing.B) {
	project := files{
		"package.json": `{"scripts":{"test":"node test.js"}}`, ".gitignore": "node_modules\n",
		"test.js": "for (let i = 0; i < 2000; i++) { require(`./src/${i % 500}/${i}.js`); require(`dep${i % 500}/${i}.js`) }",
	}
	for i := range 50_000 {
		project[fmt.Sprintf("src/%d/%d.js", i%500, i)] = fmt.Sprintf("exports.n = %d", i%100)
	}
	dependency := strings.Repeat("exports.n = 1 + 2 + 3 +4\n", 1000)
	for i := range 20_000 {
		project[fmt.Sprintf("node_modules/dep%d/%d.js", i%500, i)] = dependency
	}
	m := newBench(b, agenttest.NewCodex, project)
	m.OpenAI.Always(agenttest.Judge, agenttest.Say(answer("", condition(Met, "new.js"))))
	job, ctx := m.job, b.Context()
	job.JudgeModel, _, _ = strings.Cut(m.Tier("sol"), ":")
	job.Turn.Requests = []string{"add new.js"}
	repo, err := git.Open(ctx, m.Project, writable.Folders{})
	check(b, err)
	job.Store = git.Store{Repo: repo, Dir: b.TempDir()}
	gittest.Git(b, m.Project, "status")
	job.Before, err = job.Store.Snapshot(ctx)
	check(b, err)
	m.WriteFile("new.js", "exports.n = 1")

	for _, name := range []string{"overlay", "copy"} {
		b.Run(name, func(b *testing.B) {
			job.copyOnly = name == "copy"
			verify := func() time.Duration {
				r := verification{Job: job, codex: m.CLI()}
				started := time.Now()
				if reason, err := r.examine(ctx); reason != "" || !anyIs(r.Checks, Passed) {
					b.Fatalf("%s (%v): %+v", reason, err, r.Checks)
				}
				return time.Since(started)
			}
			first := verify()
			var byHand, verified time.Duration
			for b.Loop() {
				started := time.Now()
				m.shell("npm test")
				byHand += time.Since(started)
				verified += verify()
			}
			n := float64(b.N)
			b.ReportMetric(first.Seconds(), "s-first")
			b.ReportMetric(byHand.Seconds()/n, "s-by-hand")
			b.ReportMetric(verified.Seconds()/n, "s-verified")
			b.ReportMetric(verified.Seconds()/(1.25*byHand.Seconds()+n), "of-goal")
		})
	}
}
