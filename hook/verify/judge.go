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
func (j Job) prompt(w work, checks []Check) string {
	// The worker cannot guess the boundary, so nothing in the diff can pose as a request.
	boundary := "=====" + rand.Text()
	var text strings.Builder
	text.WriteString(strings.Replace(instructions, "BOUNDARY", boundary, 1))
	section := func(title, body string) {
		if body != "" {
			fmt.Fprintf(&text, "\n%s %s\n%s\n", boundary, title, body)
		}
	}

	section("INSTRUCTIONS", clip(j.Turn.Instructions, 40<<10))
	for _, message := range j.Turn.Earlier {
		section("EARLIER", clip(message, 8<<10))
	}
	section("PLAN", clip(j.Turn.Plan, 32<<10))
	if j.Turn.GoalReached {
		section("GOAL", j.Turn.Goal)
	} else {
		section("GOAL, in progress", j.Turn.Goal)
	}
	for _, message := range j.Turn.Requests {
		section("REQUEST", message)
	}
	var files strings.Builder
	for _, change := range w.changes {
		if files.WriteString(change.Path); w.withholds(change.Path) {
			files.WriteString(" (content withheld)")
		}
		files.WriteString("\n")
	}
	section("CHANGED FILES", files.String())
	section("DIFF", withoutSecrets(w.patch))
	share := min(8<<10, maxCheckText/max(1, 3*len(checks)))
	for _, check := range checks {
		section(fmt.Sprintf("CHECK %s, status %s", check.ID, check.Status),
			withoutSecrets(check.String()+"\n"+clip(check.Failures(), share)+clip(check.Output, share)))
		section("CHECK "+check.ID+", without the task's changes", withoutSecrets(clip(check.OutputBefore, share)))
	}
	return strings.ToValidUTF8(text.String(), "\uFFFD")
}

// userWords is all that the user said or accepted which can ask for something.
func (j Job) userWords() string {
	return strings.Join(slices.Concat(j.Turn.Earlier, j.Turn.Requests, []string{j.Turn.Plan, j.Turn.Goal}), "\n")
}

// judge asks in a fresh thread and puts the judgement in r. It returns what
// keeps that judgement from supporting a PASS, other than a failure.
func (j Job) judge(ctx context.Context, via cli.Codex, w work, r *Result) (record.Unverified, error) {
	efforts := j.Settings.Router.Tiers.Named(j.Settings.Verify.Tier).Efforts
	if j.JudgeModel == "" || len(efforts) == 0 {
		return record.UnverifiedJudgeFailed, errors.New("router.tiers." + j.Settings.Verify.Tier + ", which verify.tier names, has no model or no effort")
	}
	ctx, cancel := context.WithTimeout(ctx, j.Settings.Verify.Timeout.Duration)
	defer cancel()
	dir, err := os.MkdirTemp(j.Store.Dir, "")
	if err != nil {
		return record.UnverifiedJudgeFailed, err
	}
	defer discard(dir)
	answer, err := via.Ask(ctx, cli.Question{
		Prompt: j.prompt(w, r.Checks), Schema: judgementSchema, Model: j.JudgeModel, Effort: efforts[0],
		Source: codex.VerificationSource + j.TaskID, Provider: j.Turn.Provider, BaseURL: j.detour(), Dir: dir,
	})
	if err != nil && ctx.Err() != nil {
		return record.UnverifiedTimeout, nil
	}
	if err != nil {
		return record.UnverifiedJudgeFailed, err
	}
	r.Evidence = append(r.Evidence, "judgement:"+digest(answer))
	reason, err := r.weigh(answer, j.userWords())
	// A file that may be someone else's neither fails the task nor lets it pass.
	if own := slices.DeleteFunc(slices.Clone(r.OutOfScope), func(path string) bool { return w.unsure[path] }); len(own) < len(r.OutOfScope) {
		r.OutOfScope, reason = own, record.UnverifiedSharedTree
	}
	if reason == record.UnverifiedFlaky && len(w.unsure) > 0 { // the second run lacked those files
		reason = record.UnverifiedSharedTree
	}
	return reason, err
}

// detour is the proxy's URL for a task that reached it by a profile or a flag,
// which the judge would not inherit and so go uncounted. Otherwise it is empty.
func (j Job) detour() string {
	manifest, err := j.Home.ReadManifest()
	settings, _ := usercodex.ReadConfig(j.Home) // a file that cannot be read names no URL
	if err != nil || j.TaskID == "" || settings.BaseURL == manifest.BaseURL() {
		return ""
	}
	return manifest.BaseURL()
}
