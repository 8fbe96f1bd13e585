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
	"jevctl/agent/util/git"
)

var (
	//go:embed judge.txt
	instructions string
	//go:embed judgement.json
	judgementSchema string
)

// prompt holds the user's words and the evidence. The worker's summary is not
// part of a Job, so it cannot get in.
func (j Job) prompt(diff git.Diff, checks []Check) string {
	// The worker cannot guess the boundary, so nothing in the diff can pose as a request.
	boundary := "=====" + rand.Text()
	var text strings.Builder
	text.WriteString(strings.Replace(instructions, "BOUNDARY", boundary, 1))
	section := func(title, body string) { fmt.Fprintf(&text, "\n%s %s\n%s\n", boundary, title, body) }

	for _, message := range j.Earlier {
		section("EARLIER", clip(message, 8<<10))
	}
	for _, message := range j.Requests {
		section("REQUEST", message)
	}
	var files strings.Builder
	for _, change := range diff.Changes {
		files.WriteString(change.Path + "\n")
	}
	section("CHANGED FILES", files.String())
	section("DIFF", diff.Patch)
	for _, check := range checks {
		section(fmt.Sprintf("CHECK %s, status %s", check.ID, check.Status), check.String()+"\n"+check.Output)
	}
	return strings.ToValidUTF8(text.String(), "\uFFFD")
}

// judge asks in a fresh thread and puts the judgement in r. It returns what
// keeps that judgement from supporting a PASS, other than a failure.
func (j Job) judge(ctx context.Context, via cli.Codex, prompt string, r *Result) (record.Unverified, error) {
	efforts := j.Settings.Router.Tiers.Named(j.Settings.Verify.Tier).Efforts
	if j.JudgeModel == "" || len(efforts) == 0 {
		return record.UnverifiedJudgeFailed, errors.New("router.tiers." + j.Settings.Verify.Tier + ", which verify.tier names, has no model or no effort")
	}
	dir, err := os.MkdirTemp(j.Store.Dir, "")
	if err != nil {
		return record.UnverifiedJudgeFailed, err
	}
	defer discard(dir)
	answer, err := via.Ask(ctx, cli.Question{
		Prompt: prompt, Schema: judgementSchema, Model: j.JudgeModel, Effort: efforts[0],
		Source: codex.VerificationSource + j.TaskID, BaseURL: j.detour(), Dir: dir,
	})
	if err != nil {
		return record.UnverifiedJudgeFailed, err
	}
	r.Evidence = append(r.Evidence, "judgement:"+digest(answer))
	reason, err := r.weigh(answer)
	if len(r.OutOfScope) > 0 && j.Foreign != nil {
		// The user may have edited those meanwhile, so they neither fail the task nor let it pass.
		if foreign := j.Foreign(r.OutOfScope); len(foreign) > 0 {
			r.OutOfScope = slices.DeleteFunc(r.OutOfScope, func(path string) bool { return slices.Contains(foreign, path) })
			reason = record.UnverifiedSharedTree
		}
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
