package verify

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"jevctl/agent/store/record"
	"jevctl/agent/util/bounded"
	"jevctl/agent/util/git"
)

func condition(status Standing, source string) string {
	return fmt.Sprintf(`{"text":"it works","status":%q,"evidence":[{"source":%q,"line":3,"detail":"see there"}]}`, status, source)
}

func answer(more string, conditions ...string) string {
	return `{"conditions":[` + strings.Join(conditions, ",") + `],"blocker":"none"` + more + `}`
}

func excuse(why, quote string) string {
	return fmt.Sprintf(`,"excused":[{"failure":"check-1","why":%q,"quote":%q}]`, why, quote)
}

// outcome weighs an answer about a change to a.go that has one check.
func outcome(status Status, answer string) string {
	r := Result{Changed: []string{"a.go"}, Checks: []Check{{ID: "check-1", Status: status}}, wroteTest: true}
	reason, _ := r.weigh(answer, "Write a failing\ntest.")
	switch {
	case r.failed():
		return "FAIL"
	case reason == "":
		return "PASS"
	}
	return string(reason)
}

func TestCodeDrawsTheVerdict(t *testing.T) {
	met := condition(Met, "a.go")
	for name, c := range map[string]struct {
		check  Status
		answer string
		want   string
	}{
		"every condition backed":         {Passed, answer("", met, condition(Met, "check-1"), condition(Met, "diff")), "PASS"},
		"one unmet":                      {Passed, answer("", met, condition(Unmet, "a.go")), "FAIL"},
		"one unknown":                    {Passed, answer("", met, condition(Unknown, "a.go")), "missing_evidence"},
		"no condition":                   {Passed, answer(""), "missing_evidence"},
		"no evidence":                    {Passed, answer("", met, `{"text":"x","status":"met","evidence":[]}`), "missing_evidence"},
		"an unchanged file cited":        {Passed, answer("", met, condition(Met, "b.go")), "missing_evidence"},
		"no change cited":                {Passed, answer("", condition(Met, "check-1"), condition(Met, "diff")), "missing_evidence"},
		"a stray change":                 {Passed, answer(`,"out_of_scope":["a.go"]`, met), "FAIL"},
		"an imagined stray":              {Passed, answer(`,"out_of_scope":["b.go"]`, met), "PASS"},
		"a broken check":                 {Failed, answer("", met), "FAIL"},
		"an old failure":                 {FailedBefore, answer("", met), "PASS"},
		"no comparison":                  {Incomparable, answer("", met), "check_failed_before"},
		"no comparison, unmet":           {Incomparable, answer("", condition(Unmet, "a.go")), "FAIL"},
		"a forbidden check":              {Forbidden, answer("", met), "check_forbidden"},
		"a failure asked for":            {Failed, answer(excuse(askedFor, "write a failing test"), met, condition(Met, "check-1")), "PASS"},
		"words never said":               {Failed, answer(excuse(askedFor, "leave it red"), met), "FAIL"},
		"a single word":                  {Failed, answer(excuse(askedFor, "a"), met), "FAIL"},
		"a test that needs the internet": {Failed, answer(excuse(needsAccess, ""), met), "sandbox_refusal"},
		"an old test that needs it":      {FailedBefore, answer(excuse(needsAccess, ""), met), "sandbox_refusal"},
		"a fix that no check can show":   {FailedBefore, answer(excuse(needsAccess, "")+`,"asked_to_fix":["check-1"]`, met), "sandbox_refusal"},
		"an old failure to fix":          {FailedBefore, answer(`,"asked_to_fix":["check-1"]`, met), "FAIL"},
		"prose":                          {Passed, "PASS", "unreadable_verdict"},
		"cut short":                      {Passed, answer("", met)[:40], "unreadable_verdict"},
		"two answers":                    {Passed, answer(`,"conditions":[`+met+`]`, condition(Unmet, "a.go")), "unreadable_verdict"},
		"an unknown status":              {Passed, answer("", met, condition("fine", "a.go")), "unreadable_verdict"},
		"unreadable and broken":          {Failed, "", "FAIL"},
	} {
		if got := outcome(c.check, c.answer); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func FuzzNoAnswerPassesAFailedCheck(f *testing.F) {
	f.Add(answer(`,"asked_to_fix":[]`, condition(Met, "a.go"), condition(Met, "check-1")))
	f.Fuzz(func(t *testing.T, answer string) {
		r := Result{Changed: []string{"a.go"}, Checks: []Check{{ID: "check-1", Status: Failed}}}
		if reason, _ := r.weigh(answer, "Fix the bug."); reason == "" && !r.failed() || outcome(Incomparable, answer) == "PASS" {
			t.Error("the judge overruled a check")
		}
	})
}

func TestAnExcuseCoversOnlyTheTestThatItNames(t *testing.T) {
	for name, want := range map[string]bool{"TestNew": false, "TestOther": true, "check-1": true} {
		r := Result{Checks: []Check{{ID: "check-1", Status: Failed, NewFailures: []string{"TestNew"}}}}
		if r.Excused = []Excuse{{Failure: name, Why: askedFor}}; r.failed() != want {
			t.Errorf("with %s excused, failed = %v", name, !want)
		}
	}
}

func TestCredentialsAreKeptFromTheJudge(t *testing.T) {
	for file, want := range map[string]bool{
		"prod.env": true, "web/.env.local": true, "deploy/ID_RSA": true, ".aws/config": true, "gcp-service-account.json": true,
		".env.example": false, "env.go": false, "credentials.go": false, "keys.ts": false,
	} {
		if credentialFile(file) != want {
			t.Errorf("%s: got %v", file, !want)
		}
	}
	body := strings.Repeat("b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQ", 2)
	got := withoutSecrets("+kept\n url = postgres://app:k9Xw2mQp7Lr4@db/app\n -----BEGIN OPENSSH PRIVATE KEY-----\n " + body + "\n -----END OPENSSH PRIVATE KEY-----\n+also\n")
	if strings.Contains(got, "k9Xw") || strings.Contains(got, body) || !strings.HasPrefix(got, "+kept\n") || !strings.HasSuffix(got, "\n+also\n") {
		t.Errorf("got %q", got)
	}
}

func TestABlockerNeedsEvidence(t *testing.T) {
	for evidence, want := range map[string]Blocker{" ": NoBlocker, "the invariant is wrong": Reasoning} {
		var r Result
		if _, err := r.weigh(`{"blocker":"reasoning","blocker_evidence":"`+evidence+`"}`, ""); err != nil || r.Blocker != want {
			t.Errorf("%q: got %s (%v)", evidence, r.Blocker, err)
		}
	}
}

func TestFactsAreBounded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.Custom(func(t *rapid.T) string {
			return strings.Repeat(rapid.StringN(1, 4, -1).Draw(t, "text"), rapid.IntRange(1, 3000).Draw(t, "times"))
		})
		var r Result
		for range rapid.IntRange(1, 20).Draw(t, "failures") {
			r.Checks = append(r.Checks, Check{Status: Failed, Dir: ".", Command: "make", Output: text.Draw(t, "output")})
			r.Conditions = append(r.Conditions, Condition{Status: Unmet, Text: text.Draw(t, "condition")})
		}
		facts := r.Facts()
		if len(facts) > maxFacts+len(bounded.Gap) || strings.ToValidUTF8(facts, "") != facts ||
			!strings.HasPrefix(facts, "Not met: ") || !strings.Contains(facts, "Check failed: make") {
			t.Fatalf("%d bytes: %q", len(facts), facts)
		}
	})
}

func TestTheSameDefectIsKnownDespiteItsTimings(t *testing.T) {
	defect := func(output string) string {
		return (&Result{Checks: []Check{{Status: Failed, Output: output}}}).Defect()
	}
	if defect("FAIL TestA (0.1s)") != defect("FAIL TestA (12.25s)") || defect("FAIL TestA") == defect("FAIL TestB") {
		t.Error("defects are told apart by the wrong thing")
	}
}

func TestSensitiveChanges(t *testing.T) {
	for change, want := range map[git.Change]bool{
		{Path: "internal/auth/session.go"}:          true,
		{Path: "src/userLogin.ts"}:                  true,
		{Path: "db/migrations/0002.sql"}:            true,
		{Path: ".github/workflows/ci.yml"}:          true,
		{Path: "web/package.json"}:                  true,
		{Path: ".env.example"}:                      true,
		{Path: "sum_test.go", Added: 1, Removed: 9}: true,
		{Path: "sum_test.go", Added: 9, Removed: 1}: false,
		{Path: "docs/authors.md"}:                   false,
		{Path: "latest.go", Removed: 9}:             false,
	} {
		if got := sensitive(change); got != want {
			t.Errorf("%+v: got %v", change, got)
		}
	}
}

func TestCriticalFailures(t *testing.T) {
	for _, c := range []struct {
		result Result
		want   bool
	}{
		{Result{Verdict: record.VerdictFail, Sensitive: true}, true},
		{Result{Verdict: record.VerdictFail, Checks: []Check{{Status: Failed}}}, true},
		{Result{Verdict: record.VerdictFail, Checks: []Check{{Status: FailedBefore}}}, false},
		{Result{Verdict: record.VerdictPass, Sensitive: true}, false},
	} {
		if got := c.result.Critical(); got != c.want {
			t.Errorf("%+v: got %v", c.result, got)
		}
	}
}
