package installer

import (
	"fmt"
	"strings"
	"testing"

	"jevctl/agent/store/config"
	"jevctl/agent/util/git/gittest"
	"jevctl/installer/patch"
	"jevctl/installer/plan"
	"jevctl/patches"
)

func TestTheWrittenSettingsAreTheDefaults(t *testing.T) {
	got, err := config.Parse(defaultSettings)
	if err != nil || fmt.Sprint(got) != fmt.Sprint(config.Default()) {
		t.Errorf("got %v, %v\nwant %v", got, err, config.Default())
	}
}

func TestEverySettingHasATypeThatConfigSetKnows(t *testing.T) {
	for _, key := range config.Keys() {
		s, err := ParseSetting(key, "bare words")
		if text := s.Value == `"bare words"`; text != (err == nil) {
			t.Errorf("%s: got %q, %v", key, s.Value, err)
		}
	}
}

func TestCodexSourceIsPatchedInTheSamePlanAndReverted(t *testing.T) {
	pin, source := patches.Pins()[0], map[string]string{}
	for i, file := range pin.Files {
		source[file.Path] = strings.Repeat("// made up\n", 200)
		pin.Files[i].Blob = patches.Blob([]byte(source[file.Path]))
	}
	dir := gittest.New(t, source)
	pin.Commit = strings.TrimSpace(gittest.Git(t, dir, "rev-parse", "HEAD"))
	h := newHome(t)
	t.Setenv("PATH", "/usr/bin:/bin")
	t.Setenv("HOME", t.TempDir())
	install := func() (*plan.Plan, error) {
		return Install(t.Context(), h, InstallOptions{NoService: true, CodexSource: dir})
	}
	expect := func(state patch.State, source config.ReviewSource) {
		t.Helper()
		checkout, err := patch.Open(t.Context(), h, dir, pins())
		check(t, err)
		if settings, _ := config.Load(h.Config()); checkout.State != state || settings.Preflight.Source != source {
			t.Fatalf("the patch is %s and the source %q", checkout.State, settings.Preflight.Source)
		}
	}

	if _, err := plan.Apply(t.Context(), h, install); err == nil || Installed(h) {
		t.Fatalf("a checkout of another commit was not refused: %v", err)
	}
	pins = func() []patches.Pin { return []patches.Pin{pin} }
	t.Cleanup(func() { pins = patches.Pins })
	p, err := plan.Apply(t.Context(), h, install)
	check(t, err)
	expect(patch.Applied, config.SourceNative)
	if notes := strings.Join(p.Notes, "\n"); !strings.Contains(notes, "CODEX_JEV_SOCKET") {
		t.Errorf("the plan does not say how to launch: %s", notes)
	}
	if p, err = install(); err != nil || p.Len() > 0 {
		t.Errorf("a second install: %v\n%s", err, p)
	}
	_, err = plan.Apply(t.Context(), h, func() (*plan.Plan, error) { return Rollback(t.Context(), h, RollbackOptions{Now: true}) })
	check(t, err)
	expect(patch.NotApplied, config.SourceProxy)
	if changes := gittest.Git(t, dir, "status", "--porcelain"); changes != "" {
		t.Errorf("the checkout still has changes: %s", changes)
	}
}
