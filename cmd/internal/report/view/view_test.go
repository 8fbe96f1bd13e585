package view

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"jevctl/agent/agenttest"
	"jevctl/agent/cost"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/report"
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
	return build(t, dir)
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
		"other models", "Guardian", "1 of 5 skipped Guardian", "estimated: at most $0.0040 less", "leaving out 2 calls of unknown cost",
		"would be quicker: it adds 600ms and spares 1.8s", "3 requests without usage", "not quota",
	} {
		if !strings.Contains(screen, want) {
			t.Errorf("no %q in:\n%s", want, screen)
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
	r := crowded(t)
	views := []string{Summary(r), Details(r), Task(r)}
	for _, division := range Divisions() {
		views = append(views, By(r, division))
	}
	for _, text := range views {
		if strings.Contains(text, "\x1b") || strings.Contains(text, "saved") || strings.Contains(text, "saving") {
			t.Errorf("in:\n%q", text)
		}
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
	for text, want := range map[string]int{"<main>": 1, "<strong": 8, "box-sizing: border-box; height": 4, "<img": 0} {
		if got := strings.Count(full, text); got != want {
			t.Errorf("%q occurs %d times, want %d", text, got, want)
		}
	}
	if empty := body(build(t, t.TempDir())); !strings.Contains(empty, `<div id="empty" class="card">`) {
		t.Errorf("an empty report does not say so:\n%s", empty)
	}
}
