package main

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"jevctl/agent/store/record"
	"jevctl/agent/util/bom"
	"jevctl/agent/util/hint"
	"jevctl/hook/verify"
)

func newVerify(a *app) *cobra.Command {
	var base string
	cmd := &cobra.Command{
		Use:   "verify [REQUEST]",
		Short: "Check that the uncommitted changes do what a request asks",
		Long: `Verify the work tree's changes as jevctl does at the end of a routed task: run the
project's checks on a private view of it, in Codex's sandbox, then have the judge compare
the diff with the request.
This costs one model call on verify.tier, or two for a sensitive change.

The request is read from stdin if it is not given. The exit code is 0 only for PASS.`,
		Example: `  jevctl verify "make Parse accept a trailing comma"
  jevctl verify --base main --json < issue.txt`,
		Args: cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := a.readRequest(args)
			if err != nil {
				return err
			}
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			result, err := verify.ByHand(cmd.Context(), a.home, dir, base, request)
			if err != nil {
				return err
			}
			err = a.printResult(result, func() { a.printVerification(result) })
			if err == nil && result.Verdict != record.VerdictPass {
				return errReported
			}
			return err
		},
	}
	cmd.Flags().StringVar(&base, "base", "HEAD", "the `revision` that the changes start from")
	return a.withJSON(cmd, "print the result as JSON")
}

func (a *app) readRequest(args []string) (string, error) {
	request := strings.Join(args, " ")
	if len(args) == 0 && !isTerminal(a.in) {
		text, err := io.ReadAll(io.LimitReader(a.in, verify.MaxRequest+1))
		if err != nil {
			return "", err
		}
		request = string(text)
	}
	if strings.ContainsRune(request, 0) {
		return "", hint.With(errors.New("the request is not UTF-8 text"), "save it as UTF-8")
	}
	if strings.TrimSpace(bom.Trim(request)) == "" {
		return "", hint.With(usageError{errors.New("there is no request to verify against")}, `say what the change must do: jevctl verify "add a --json flag"`)
	}
	return request, nil
}

// printDetails says what a task's verification found, if that is still kept.
func (a *app) printDetails(task *record.Task) error {
	if task == nil || task.VerifyMS == nil || task.Unverified == record.UnverifiedNoChange {
		return nil
	}
	result, err := verify.Details(a.home, task.TaskID)
	if errors.Is(err, fs.ErrNotExist) {
		a.notef("jevctl: what a verification found is kept only for the last few tasks")
		return nil
	}
	if err == nil && result.Verdict == task.Verification {
		a.printf("")
		a.printVerification(result)
	}
	return err
}

// requirePass is an error unless the task passed or changed nothing.
func requirePass(task *record.Task) error {
	switch {
	case task == nil:
		return hint.With(errors.New("the task has no result"), "it may still be running; `jevctl status` says whether Codex trusts jevctl's hooks")
	case task.Verification == record.VerdictPass || task.ChangedNothing():
		return nil
	case task.Unverified == record.UnverifiedNotRouted || task.Unverified == record.UnverifiedOff:
		return hint.With(errors.New("the task was not verified: "+task.Unverified.Explain()), "to verify every task, run `jevctl config set verify.mode always`")
	}
	return errReported
}

func (a *app) printVerification(r verify.Result) {
	// A check's output and the judge's words must not drive the terminal.
	row := func(label, text string) {
		text = strings.Map(func(r rune) rune {
			if unicode.IsControl(r) && r != '\n' && r != '\t' {
				return -1
			}
			return r
		}, text)
		a.printf("%-16s%s", strings.ReplaceAll(label, "_", " "), strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", 16)))
	}
	for _, check := range r.Checks {
		row(string(check.Status), check.String())
		if text := strings.TrimSpace(check.Failures() + check.Output); check.Status != verify.Passed && text != "" {
			row("", text)
		}
	}
	for _, condition := range r.Conditions {
		row(string(condition.Status), condition.Text)
		for _, citation := range condition.Evidence {
			row("", "  "+citation.String())
		}
	}
	for _, excuse := range r.Excused {
		row(excuse.Why, excuse.Failure)
	}
	for _, name := range r.AskedToFix {
		row("asked to fix", name)
	}
	for _, path := range r.OutOfScope {
		row("out of scope", path)
	}
	if r.Problem != "" {
		row("problem", r.Problem)
	}
	if r.Verdict == record.VerdictUnverified {
		a.printf("%s: %s", r.Verdict, r.Unverified.Explain())
	} else {
		a.printf("%s", r.Verdict)
	}
}
