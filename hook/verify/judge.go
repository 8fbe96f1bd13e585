package verify

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"jevctl/agent/codex"
	"jevctl/agent/codex/cli"
	"jevctl/agent/privacy"
	"jevctl/agent/store/record"
	"jevctl/agent/store/usercodex"
)

var (
	//go:embed judge.txt
	instructions string
	//go:embed judgement.json
	judgementSchema string
)

// prompt holds the user's words and the evidence. The worker's summary is not
// part of a Job, so it cannot get in.
func (v *verification) prompt() string {
	// The worker cannot guess the boundary, so nothing in the diff can pose as a request.
	boundary := "=====" + rand.Text()
	var text strings.Builder
	text.WriteString(strings.Replace(instructions, "BOUNDARY", boundary, 1))
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&text, "\n%s %s\n%s\n", boundary, title, body)
		}
	}

	section("INSTRUCTIONS", clip(v.Turn.Instructions, 40<<10))
	for _, message := range v.Turn.Earlier {
		section("EARLIER", clip(message, 8<<10))
	}
	section("PLAN", clip(v.Turn.Plan, 32<<10))
	if v.Turn.GoalReached {
		section("GOAL", v.Turn.Goal)
	} else {
		section("GOAL, in progress", v.Turn.Goal)
	}
	for _, message := range v.Turn.Requests {
		section("REQUEST", message)
	}
	var files strings.Builder
	for _, change := range v.changes {
		if files.WriteString(change.Path); v.withholds(change.Path) {
			files.WriteString(" (content withheld)")
		}
		files.WriteString("\n")
	}
	section("CHANGED FILES", files.String())
	section("DIFF", withoutSecrets(v.patch))
	share := min(8<<10, maxCheckText/max(1, 3*len(v.Checks)))
	for _, check := range v.Checks {
		section(fmt.Sprintf("CHECK %s, status %s", check.ID, check.Status),
			withoutSecrets(check.String()+"\n"+clip(check.Failures(), share)+clip(check.Output, share)))
		section("CHECK "+check.ID+", without the task's changes", withoutSecrets(clip(check.OutputBefore, share)))
	}
	return strings.ToValidUTF8(text.String(), "\uFFFD")
}

// judge asks in a fresh thread and takes in the judgement. It returns what
// keeps that judgement from supporting a PASS, other than a failure.
func (v *verification) judge(ctx context.Context) (record.Unverified, error) {
	efforts := v.Settings.Router.Tiers.Named(v.Settings.Verify.Tier).Efforts
	if v.JudgeModel == "" || len(efforts) == 0 {
		return record.UnverifiedJudgeFailed, errors.New("router.tiers." + v.Settings.Verify.Tier + ", which verify.tier names, has no model or no effort")
	}
	ctx, cancel := context.WithTimeout(ctx, v.Settings.Verify.Timeout.Duration)
	defer cancel()
	dir, err := os.MkdirTemp(v.Store.Dir, "")
	if err != nil {
		return record.UnverifiedJudgeFailed, err
	}
	defer discard(dir)
	answer, err := v.codex.Ask(ctx, cli.Question{
		Prompt: v.prompt(), Schema: judgementSchema, Model: v.JudgeModel, Effort: efforts[0],
		Source: codex.VerificationSource + v.TaskID, Provider: v.Turn.Provider, BaseURL: v.detour(), Dir: dir,
	})
	if err != nil && ctx.Err() != nil {
		return record.UnverifiedTimeout, nil
	}
	if err != nil {
		return record.UnverifiedJudgeFailed, err
	}
	v.Evidence = append(v.Evidence, "judgement:"+digest(answer))
	userWords := slices.Concat(v.Turn.Earlier, v.Turn.Requests, []string{v.Turn.Plan, v.Turn.Goal})
	reason, err := v.weigh(answer, strings.Join(userWords, "\n"))
	// A file that may be someone else's neither fails the task nor lets it pass.
	if own := slices.DeleteFunc(slices.Clone(v.OutOfScope), func(path string) bool { return v.unsure[path] }); len(own) < len(v.OutOfScope) {
		v.OutOfScope, reason = own, record.UnverifiedSharedTree
	}
	if reason == record.UnverifiedFlaky && len(v.unsure) > 0 { // the second run lacked those files
		reason = record.UnverifiedSharedTree
	}
	return reason, err
}

// detour is the proxy's URL for a task that reached it by a profile or a flag,
// which the judge would not inherit and so go uncounted. Otherwise it is empty.
func (v *verification) detour() string {
	manifest, err := v.Home.ReadManifest()
	settings, _ := usercodex.ReadConfig(v.Home) // a file that cannot be read names no URL
	if err != nil || v.TaskID == "" || settings.BaseURL == manifest.BaseURL() {
		return ""
	}
	return manifest.BaseURL()
}

// withoutSecrets leaves out private keys, and each line that may hold a credential. The
// thread need never have seen the lines around its change, or what a check prints.
func withoutSecrets(text string) string {
	if !privacy.HasSecret(text) {
		return text
	}
	var kept strings.Builder
	inKey := false
	for line := range strings.Lines(text) {
		boundary := strings.Contains(line, "PRIVATE KEY")
		if inKey = inKey || boundary && strings.Contains(line, "-----BEGIN"); inKey || privacy.HasSecret(line) {
			kept.WriteString("[a line that may hold a credential]\n")
		} else {
			kept.WriteString(line)
		}
		inKey = inKey && !strings.HasPrefix(line, "diff --git ") && (!boundary || !strings.Contains(line, "-----END"))
	}
	return kept.String()
}
