package verify

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"jevctl/agent/util/bounded"
	"jevctl/agent/util/match"
)

// maxFacts stays clear of the 10 kB past which Codex cuts a hook's reason.
const maxFacts = 7 << 10

// Facts says what failed, for the worker: conditions, checks and places in the diff.
func (r *Result) Facts() string {
	var findings strings.Builder
	for _, condition := range r.conditions(Unmet) {
		fmt.Fprintf(&findings, "Not met: %s\n", clip(condition.Text, 400))
		for _, c := range condition.Evidence {
			fmt.Fprintf(&findings, "  %s\n", clip(c.String(), 400))
		}
	}
	if len(r.OutOfScope) > 0 {
		fmt.Fprintf(&findings, "Outside the request (undo only what you changed; the user may be editing too): %s\n", strings.Join(r.OutOfScope, ", "))
	}
	facts := clip(findings.String(), maxFacts/2)

	failed := r.failedChecks()
	share := (maxFacts - len(facts)) / max(1, len(failed))
	for _, check := range failed {
		facts += clip(fmt.Sprintf("Check failed: %s\n%s%s", check, clip(check.Failures(), share/4), check.Output), share) + "\n"
	}
	return clip(facts, maxFacts)
}

// Failures lists the check's failing tests, one to a line.
func (c Check) Failures() string {
	var list strings.Builder
	for _, name := range c.NewFailures {
		fmt.Fprintf(&list, "New failure: %s\n", name)
	}
	for _, name := range c.OldFailures {
		fmt.Fprintf(&list, "Also fails without the change: %s\n", name)
	}
	return list.String()
}

func (c Citation) String() string {
	if c.Line > 0 {
		return fmt.Sprintf("%s:%d: %s", c.Source, c.Line, c.Detail)
	}
	return c.Source + ": " + c.Detail
}

// Defect is equal for two failures of the same defect: the same checks fail with
// the same words or, if none fails, the same conditions are unmet and the same
// files out of scope. Only letters count, since timings and line numbers vary.
func (r *Result) Defect() string {
	var parts []string
	for _, check := range r.failedChecks() {
		parts = append(parts, check.String()+check.Output)
	}
	if parts == nil {
		parts = slices.Clone(r.OutOfScope)
		for _, condition := range r.conditions(Unmet) {
			parts = append(parts, condition.Text)
		}
	}
	for i, part := range parts {
		parts[i] = match.Regexp(`\PL+`).ReplaceAllString(strings.ToLower(part), "")
	}
	slices.Sort(parts)
	return digest(parts...)
}

// clip shortens text to about limit bytes. It favours the end, where test runners sum up.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/3]+bounded.Gap+text[len(text)-limit*2/3:], "")
}

// digest is a short hash of a list of texts.
func digest(texts ...string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", texts)))
}
