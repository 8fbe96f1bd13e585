package view

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex"
	"jevctl/agent/cost"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/stats"
)

const markup = "</script><img src=x>{{script}}\x1b[2J"

// crowded is a report with every part in use, more models than fit, and a model named in markup.
func crowded(t *testing.T) *report.Report {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../testdata")); err != nil {
		t.Fatal(err)
	}
	log := record.NewLog(dir)
	for _, model := range []string{"gpt-5.6-luna", "gpt-5.6-sol", "gpt-6-sol", markup} {
		usage := record.Usage{Input: new(int64(9e9)), Cached: new(int64(0)), Output: new(int64(9e9))}
		log.Append(&record.Call{TaskID: "big", CallKind: "main", ActualModel: model, Usage: usage, Status: record.StatusCompleted})
	}
	resets := time.Now().Add(time.Hour)
	log.Append(&record.Call{
		TaskID: "big", CallKind: "main", ActualModel: "gpt-6.3-astra", Login: codex.LoginChatGPT, ServiceTier: "priority",
		Usage:  record.Usage{Input: new(int64(9000)), Cached: new(int64(0)), Output: new(int64(0))},
		Limits: codex.Limits{Primary: codex.Window{UsedPercent: 42, Minutes: 300, ResetsAt: resets}, Secondary: codex.Window{UsedPercent: 91, Minutes: 10080}},
		Header: record.Header{Time: time.Date(2027, 1, 3, 0, 0, 0, 0, time.UTC)},
	})
	r := build(t, dir)
	r.Tasks[0].Project, r.Tasks[0].Title, r.Projects = markup, markup, []report.Project{{Name: markup}}
	return r
}

func build(t *testing.T, dir string) *report.Report {
	t.Helper()
	r, err := report.Build(dir, report.Query{}, cost.Builtin())
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestSummaryFitsOneScreen(t *testing.T) {
	screen := Summary(crowded(t))
	lines := strings.Split(screen, "\n")
	if len(lines) > 23 || strings.Contains(screen, "…") {
		t.Errorf("%d lines, or one is cut:\n%s", len(lines), screen)
	}
	for _, line := range lines {
		if utf8.RuneCountInString(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
	for _, want := range []string{
		"other models", "Guardian", "1 of 5 skipped Guardian", "Routing seems to pay (estimated): ", "leaves out 2 calls of unknown cost",
		"3 requests without usage", "not quota", "5-hour limit 42% used, resets ", "weekly limit 91% used",
		"Fast added ~$0.072 (~1.8 credits) to the cost of 1 call", "~ is assumed",
	} {
		if !strings.Contains(strings.ReplaceAll(screen, "\n", " "), want) {
			t.Errorf("no %q in:\n%s", want, screen)
		}
	}
}

func TestOnlyTheControlGroupSaysOutrightWhetherRoutingPaid(t *testing.T) {
	estimate := func(routed float64) *report.Estimate {
		return &report.Estimate{RoutedUSD: routed, BaselineUSD: 10, Assumed: 1, Baselines: []string{"gpt-6.3-astra"}}
	}
	control := func(change *stats.Interval) *report.Control {
		return &report.Control{Routed: report.Group{Threads: 40}, Control: report.Group{Threads: 2}, CostChange: change, Settled: change.ExcludesZero() && change.High != -0.01}
	}
	for want, routing := range map[string]report.Routing{
		"Whether routing pays is not known": {},
		"Routing would pay (estimated): ~$6.00, against ~$10.00 on gpt-6.3-astra. Nothing was routed": {Shadow: estimate(6)},
		"Routing would not pay (estimated)": {Shadow: estimate(12)},
		"Routing breaks even (estimated)":   {Estimate: estimate(10.01)},
		"Routing seems not to pay (estimated): ~$12.00, against ~$10.00 on gpt-6.3-astra. No control group ran": {Estimate: estimate(12), Shadow: estimate(6)},
		"The control group cannot tell yet, from 40 routed and 2 control threads":                               {Estimate: estimate(6), Control: control(nil)},
		"seems to pay (estimated): ~$6.00, against ~$10.00 on gpt-6.3-astra. The control group cannot tell yet: a thread cost 60% less to 10% more": {
			Estimate: estimate(6), Control: control(&stats.Interval{Value: -0.4, Low: -0.6, High: 0.1}),
		},
		"Routing paid (controlled): a thread cost 40% less than on gpt-6.3-astra. 95% interval: 60% less to 10% less": {
			Estimate: estimate(12), Control: control(&stats.Interval{Value: -0.4, Low: -0.6, High: -0.1}),
		},
		"Routing may have paid (controlled): a thread cost 40% less than on gpt-6.3-astra. 95% interval: 60% less to 1.0% less, over 40 routed and 2 control threads. It could still be chance.": {
			Estimate: estimate(6), Control: control(&stats.Interval{Value: -0.4, Low: -0.6, High: -0.01}),
		},
		"Routing has not been shown to pay (controlled): a thread cost 15% less to 30% more. With equal tokens on every model it would have cost 40% less.": {
			Estimate: estimate(6), Control: control(&stats.Interval{Value: 0.05, Low: -0.15, High: 0.3}),
		},
		"Routing did not pay (controlled): a thread cost 40% more": {Estimate: estimate(6), Control: control(&stats.Interval{Value: 0.4, Low: 0.1, High: 0.9})},
	} {
		if got := strings.Join(verdictLines(&report.Report{Routing: routing}), " "); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryAmountAtAnAssumedPriceIsMarked(t *testing.T) {
	dir := t.TempDir()
	log := record.NewLog(dir)
	for i := range 12 {
		id := strconv.Itoa(i / 2)
		log.Append(&record.Call{
			TaskID: id, ThreadID: id, CallKind: "main", Mode: record.ModeActive, Status: record.StatusCompleted, Switched: i == 1,
			AskedModel: "gpt-6.3-astra", ActualModel: "gpt-6.3-astra", ServiceTier: "priority", Login: codex.LoginChatGPT,
			Group: []record.Group{record.GroupRouted, record.GroupControl}[i/6],
			Usage: record.Usage{Input: new(int64(9000)), Cached: new(int64(0)), Output: new(int64(100))},
		})
	}
	r := build(t, dir)
	if err := r.NameTasks(t.TempDir()); err != nil {
		t.Fatal(err)
	}
	for _, text := range everyView(r) {
		if unmarked := regexp.MustCompile(`.*[^~]\$\d\.\d*[1-9].*`).FindString(text); unmarked != "" || !strings.Contains(text, "assumed") {
			t.Errorf("%q is not marked, or the mark is not explained, in:\n%s", unmarked, text)
		}
	}
}

func everyView(r *report.Report) []string {
	views := []string{Summary(r), Details(r), Task(r)}
	for _, division := range Divisions() {
		views = append(views, By(r, division))
	}
	return views
}

func TestDetailsHaveWhatAFullScreenLeavesOut(t *testing.T) {
	details := strings.Join(strings.Fields(Details(crowded(t))), " ")
	for _, want := range []string{"Difference at most $0.0040 less", "All approvals together took 1.9s less", "(1-p)·Tg quicker", "gpt-6.3-astra as gpt-6.2-astra"} {
		if !strings.Contains(details, want) {
			t.Errorf("no %q in:\n%s", want, details)
		}
	}
}

func TestSummaryDoesNotHideAnAllowThatGuardianDenied(t *testing.T) {
	r := crowded(t)
	r.Approvals.Agreement = report.Agreement{BothAllow: 99_999, OnlyJevAllows: 1}
	if screen := Summary(r); !strings.Contains(screen, "Note: 1 action that Jev would allow and Guardian denied") {
		t.Errorf("got:\n%s", screen)
	}
}

func TestNoViewClaimsASavingOrSteersTheTerminal(t *testing.T) {
	for _, text := range everyView(crowded(t)) {
		if strings.Contains(text, "\x1b") || strings.Contains(text, "saved") || strings.Contains(text, "saving") {
			t.Errorf("in:\n%q", text)
		}
	}
}

func TestNamesInAnyScriptLineUp(t *testing.T) {
	table := Table{Align: "lr", Rows: [][]string{{"商店\u3000网", "1"}, {"cafe\u0301", "2"}, {"shop-web", "3"}}}
	if got, want := strings.Join(table.grid(), "|"), "商店\u3000网  1|cafe\u0301      2|shop-web  3"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func writePage(t *testing.T, r *report.Report) (path, text string) {
	t.Helper()
	page, err := HTML(r)
	path = filepath.Join(t.TempDir(), "report.html")
	if err != nil || os.WriteFile(path, page, 0o600) != nil {
		t.Fatal("cannot write the page", err)
	}
	return path, string(page)
}

func TestPageStandsAloneAndKeepsTextAsText(t *testing.T) {
	_, page := writePage(t, crowded(t))
	for text, want := range map[string]int{"</script>": 2, "<img": 0, "<link": 0, "default-src 'none'": 1, "The MIT License": 2} {
		if got := strings.Count(page, text); got != want {
			t.Errorf("%q occurs %d times, want %d", text, got, want)
		}
	}
}

func TestPageDrawsInABrowser(t *testing.T) {
	agenttest.Need(t, "chromium")
	body := func(r *report.Report) string {
		path, _ := writePage(t, r)
		profile := agenttest.ScratchDir(t)
		args := []string{"--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--proxy-server=" + agenttest.NewSink(t), "--user-data-dir=" + profile}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		cmd := exec.CommandContext(agenttest.Context(t), "chromium", append(args, "--dump-dom", "file://"+path)...)
		cmd.Env = []string{"HOME=" + profile, "PATH=" + os.Getenv("PATH")}
		dom, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		shown, _, _ := strings.Cut(string(dom), "<script")
		return shown
	}
	full := body(crowded(t))
	// Chart.js gives a canvas its style when it draws on it.
	for text, want := range map[string]int{"<main>": 1, "<strong": 8, "box-sizing: border-box; height": 5, "<img": 0} {
		if got := strings.Count(full, text); got != want {
			t.Errorf("%q occurs %d times, want %d", text, got, want)
		}
	}
	if empty := body(build(t, t.TempDir())); !strings.Contains(empty, `<div id="empty" class="card">`) {
		t.Errorf("an empty report does not say so:\n%s", empty)
	}
}
