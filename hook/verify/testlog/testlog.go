// Package testlog reads which tests failed from the ordinary output of go test, pytest,
// unittest, cargo test, Node's runner (and other TAP), Jest and Vitest. It needs no
// flag of theirs, so it also works when make or npm starts them.
package testlog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"jevctl/agent/util/match"
)

// A Failure is one failed test. With no Test, the whole Suite did not build, load or
// finish, and with no Suite either, nothing did.
type Failure struct{ Suite, Test string }

func (f Failure) String() string {
	if f.Test == "" {
		return cmp.Or(f.Suite, "the project") + " did not build or run to its end"
	}
	return strings.TrimSpace(f.Suite + " " + f.Test)
}

// A Log is what one run of a check says of its tests.
type Log struct {
	// Ran means that some runner got as far as running tests.
	Ran bool
	// Stopped means that the runner gave up at a failure, and left tests out.
	Stopped  bool
	Failures []Failure
}

type reader struct {
	Log
	// suite is the one that Cargo or Jest last announced.
	suite string
	// unplaced counts the latest failures, whose suite is named only after them.
	unplaced int
	// finished means that the current Go package or Cargo suite printed its result.
	finished bool
	// repeating means that the runner is listing its failures a second time.
	repeating bool
}

func (r *reader) fail(suite, test string) { r.Failures = append(r.Failures, Failure{suite, test}) }

func (r *reader) place(suite string) {
	for ; r.unplaced > 0; r.unplaced-- {
		r.Failures[len(r.Failures)-r.unplaced].Suite = suite
	}
}

// A rule takes in the lines that match a pattern. The first rule that matches has the line.
type rule struct {
	pattern *regexp.Regexp
	apply   func(r *reader, groups []string)
}

var rules = sync.OnceValue(func() (all []rule) {
	on := func(pattern string, apply func(*reader, []string)) {
		all = append(all, rule{regexp.MustCompile(`^(?:` + pattern + `)`), apply})
	}
	suiteAndTest := func(r *reader, m []string) { r.fail(m[1], m[2]) }
	wholeSuite := func(r *reader, m []string) { r.fail(m[1], "") }
	ran := func(r *reader, _ []string) { r.Ran, r.repeating = true, false }

	// go test
	on(`\s*--- FAIL: (\S+)`, func(r *reader, m []string) { r.fail("", m[1]); r.unplaced++ })
	on(`FAIL$`, func(r *reader, _ []string) { r.finished = r.unplaced > 0 })
	on(`FAIL\t(\S+) \[(?:build|setup) failed\]`, wholeSuite)
	on(`ok  \t.*\[no tests to run\]`, func(*reader, []string) {})
	on(`(ok  |FAIL)\t(\S+)\t`, func(r *reader, m []string) {
		if r.place(m[2]); m[1] == "FAIL" && !r.finished {
			r.fail(m[2], "") // a panic or an exit, which keeps the later tests from running
		}
		r.Ran, r.finished = true, false
	})

	// pytest and unittest. Jest too says when it stops early.
	on(`!+ stopping after \d+ fail|Test Suites: .*\d+ of \d+ total`, func(r *reader, _ []string) { r.Stopped = true })
	on(`(?:FAILED|ERROR|SUBFAIL\S*) (\S[^:]*)::([^\s\[]+(?:\[.*?\])?)(?: - |$)`, suiteAndTest)
	on(`ERROR (\S+\.py)(?: - |$)`, wholeSuite)
	on(`[= ]*(?:\d+ \w+, )*\d+ (?:passed|failed)\b.* in \d|Ran [1-9]\d* tests? in \d`, ran)
	on(`ERROR: (\S+) \(unittest\.loader\._FailedTest`, wholeSuite)
	on(`(?:FAIL|ERROR): (\w+ \(\S+\).*)`, func(r *reader, m []string) { r.fail("", m[1]) })

	// cargo test
	on(`\s+(?:Running .*[/\\](\S+)-[0-9a-f]+(?:\.exe)?\)|(Doc-tests \S+))$`, func(r *reader, m []string) { r.suite, r.finished = m[1]+m[2], false })
	on(`test (.+?)(?: \(line \d+\))?(?: - [a-z ]+)? \.\.\. FAILED$`, func(r *reader, m []string) { r.fail(r.suite, m[1]) })
	on(`test result: (ok\. 0 passed)?`, func(r *reader, m []string) { r.Ran, r.finished = r.Ran || m[1] == "", true })
	on(`error: test failed, to rerun`, func(r *reader, _ []string) {
		if !r.finished {
			r.fail(r.suite, "")
		}
	})
	on(`error: could not compile `, func(r *reader, _ []string) {
		if !slices.Contains(r.Failures, Failure{}) {
			r.fail("", "")
		}
	})

	// Node's runner, as TAP and in its spec format. It reports a file that does not load as a test.
	on(`\s*(?:not ok \d+|✖) .*# (?i:todo|skip)`, func(*reader, []string) {})
	on(`✖ failing tests:|Summary of all failing tests`, func(r *reader, _ []string) { r.repeating = true })
	on(`\s*(?:not ok \d+ (?:- )?(.+?)(?: # time=.*)?|✖ (.+) \([\d.]+m?s\))$`, func(r *reader, m []string) {
		switch name := m[1] + m[2]; {
		case r.repeating:
		case match.Whole(`(.*[/\\])?[^ ]*\.(js|mjs|cjs|ts|mts)`, name):
			r.fail(name, "")
		default:
			r.fail("", name)
			r.unplaced = 1
		}
	})
	on(`\s+location: '(.+?):\d+:\d+'`, func(r *reader, m []string) { r.place(m[1]) })
	on(`(?:#|ℹ) pass +0`, func(r *reader, _ []string) { r.Ran, r.repeating = r.Ran || len(r.Failures) > 0, false })
	// The totals of these, and of Jest, Vitest and Mocha.
	on(`(?:#|ℹ) pass +\d|(?:Tests:|\s+Tests ) .*\d+ (?:passed|failed)|\s+[1-9]\d* passing`, ran)

	// Vitest
	on(` FAIL  (.+?) \[ .+ \]$`, wholeSuite)
	on(` FAIL  (.+?) > (.+)`, suiteAndTest)
	on(`⎯+ (Unhandled Rejection|Uncaught Exception) ⎯`, func(r *reader, m []string) { r.fail("", m[1]) })

	// Jest
	on(` ?(FAIL|PASS) +(.+?)(?: \([\d.]+ m?s.*\))?$`, func(r *reader, m []string) {
		if r.suite = ""; m[1] == "FAIL" {
			r.suite = m[2]
		}
	})
	on(`  ● (.+)`, func(r *reader, m []string) {
		switch {
		case r.repeating || r.suite == "" || m[1] == "Console":
		case m[1] == "Test suite failed to run":
			r.fail(r.suite, "")
		default:
			r.fail(r.suite, m[1])
		}
	})
	return all
})

// Plain removes a terminal's colours and carriage returns from output.
func Plain(output string) string {
	return strings.ReplaceAll(match.Regexp(`\x1b\[[0-9;]*[A-Za-z]`).ReplaceAllString(output, ""), "\r\n", "\n")
}

// Read takes in a check's [Plain] output.
func Read(output string) Log {
	var r reader
	for line := range strings.SplitSeq(output, "\n") {
		for _, rule := range rules() {
			if groups := rule.pattern.FindStringSubmatch(line); groups != nil {
				rule.apply(&r, groups)
				break
			}
		}
	}
	return r.Log
}
