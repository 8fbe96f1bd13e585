package testlog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The tests of package verify run each runner for real. These are the rarer forms.
var samples = map[string]string{
	"--- FAIL: TestA (0.00s)\npanic: boom\nFAIL\tm/a\t0.1s\n--- FAIL: TestA (0.00s)\nFAIL\ncoverage: 9%\nFAIL\tm/b\t0.1s\nFAIL": "true false [m/a TestA m/a! m/b TestA]",
	"\x1b[31mFAILED\x1b[0m t/a.py::C::test_x[a b] - assert 1\r\nERROR t/b.py\r\n= 1 failed, 1 error in 0.1s =":                  "true false [t/a.py C::test_x[a b] t/b.py!]",
	"FAIL: test_a (m.C.test_a)\nERROR: m2 (unittest.loader._FailedTest.m2)\nRan 2 tests in 0.001s":                              "true false [test_a (m.C.test_a) m2!]",
	"     Running tests/t.rs (/c/deps/t-12ab)\nerror: test failed, to rerun pass `--test t`\n   Doc-tests x\n" +
		"test src/lib.rs - f (line 9) ... FAILED\ntest result: FAILED.": "true false [t! Doc-tests x src/lib.rs - f]",
	"not ok 1 - later # TODO\nnot ok 2 should be equal\n# pass  0":                                                                   "true false [should be equal]",
	"FAIL a.test.js (5.1 s)\n  ● Console\n  ● a › b\nSummary of all failing tests\nFAIL a.test.js\n  ● a › b\nTests:       1 failed": "true false [a.test.js a › b]",
	"FAILED a.py::t\n!!! stopping after 1 failures !!!\n1 failed in 0.1s":                                                            "true true [a.py t]",
	"ok  \tm\t0.1s [no tests to run]\ntest result: ok. 0 passed; 0 failed\n# pass 0":                                                 "false false []",
	"make: *** [test] Error 1": "false false []",
}

func short(value any) string {
	return strings.ReplaceAll(fmt.Sprint(value), " did not build or run to its end", "!")
}

func TestRead(t *testing.T) {
	for output, want := range samples {
		if got := short(Read(Plain(output))); got != "{"+want+"}" {
			t.Errorf("%q: got %s, want %s", output, got, want)
		}
	}
}

func TestCompare(t *testing.T) {
	a, b, suite := Failure{"s", "a"}, Failure{"s", "b"}, Failure{Suite: "s"}
	ran := func(failures ...Failure) Log { return Log{Ran: true, Failures: failures} }
	for name, c := range map[string]struct {
		before, after Log
		want          string
	}{
		"one fixed, one broken":          {ran(a), ran(b), "{[s b] [] false}"},
		"a second of the same name":      {ran(a), ran(a, a), "{[s a] [s a] false}"},
		"the tests no longer start":      {ran(a), Log{}, "{[the project!] [] false}"},
		"a test moved":                   {ran(a), ran(Failure{"t", "a"}), "{[] [t a] false}"},
		"a test was copied":              {ran(a), ran(Failure{"t", "a"}, a), "{[t a] [s a] false}"},
		"a later step fails":             {ran(a), ran(), "{[] [] true}"},
		"the suite did not build before": {ran(suite), ran(a), "{[] [] true}"},
		"a changed suite still does not": {ran(suite), ran(suite), "{[] [s!] true}"},
		"nothing is recognised":          {Log{}, Log{}, "{[] [] true}"},
	} {
		if got := short(Compare(c.before, c.after, Change{func(string) bool { return true }, func(from, to Failure) bool { return from.Test == to.Test }})); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func noNewFailureAgainstItself(t interface{ Fatalf(string, ...any) }, output string) {
	log := Read(Plain(output))
	if found := Compare(log, log, Change{Touches: func(string) bool { return false }}); len(found.New) > 0 {
		t.Fatalf("new failures: %v", found.New)
	}
}

func TestAnyMixOfLinesIsRead(t *testing.T) {
	var lines []string
	for output := range samples {
		lines = append(lines, strings.Split(output, "\n")...)
	}
	slices.Sort(lines)
	rapid.Check(t, func(t *rapid.T) {
		noNewFailureAgainstItself(t, strings.Join(rapid.SliceOf(rapid.SampledFrom(lines)).Draw(t, "lines"), "\n"))
	})
}

func FuzzRead(f *testing.F) {
	for output := range samples {
		f.Add(output)
	}
	f.Fuzz(func(t *testing.T, output string) { noNewFailureAgainstItself(t, output) })
}
