package compare

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"jevctl/agent/cost"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
	"jevctl/agent/util/git/gittest"
	"jevctl/agent/util/writable"
	"jevctl/cmd/internal/report"
	"jevctl/cmd/internal/stats"
)

func readTasks(t *testing.T, dir, text string) (TaskFile, error) {
	t.Helper()
	path := filepath.Join(dir, "tasks.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadTasks(path)
}

func TestATaskFileAsWindowsSavesIt(t *testing.T) {
	dir := t.TempDir()
	got, err := readTasks(t, dir, "\ufeffCache = \"Warm\"\r\n\r\n[[task]]\r\nprompt = \"\"\"\r\none\r\ntwo\r\n\"\"\"\r\nchecks = ['make ']\r\n")
	want := TaskFile{1, 3, Warm, config.Duration{Duration: 30 * time.Minute}, []Task{{Name: "task 1", Prompt: "one\ntwo", Dir: dir, Checks: []string{"make"}}}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v (%v), want %+v", got, err, want)
	}
}

func TestABadTaskFileNamesTheCause(t *testing.T) {
	const task = "[[task]]\nname = 'a'\nprompt = 'go'\nchecks = ['true']\n"
	for text, want := range map[string]string{
		"":                            "from 1 to 1000 [[task]] tables",
		"[[tasks]]\nprompt = 'go'":    `line 1: unknown key "tasks"`,
		task + "repeats = 2":          `line 5: unknown key "task.repeats"`,
		"[[task]]\nprompt = 'go'":     "has no checks",
		"[[task]]\nchecks = ['true']": "has no prompt",
		"[[task]]\nprompt = 'go'\nchecks = [' ']": "has an empty command",
		"[[task]]\nprompt = 'go'\nchecks = 'a'":   "line 3",
		task + task:                               `two tasks are named "a"`,
		"repeats = 0\n" + task:                    "repeats is 0",
		"cache = 'hot'\n" + task:                  "cold or warm",
		"timeout = '5'\n" + task:                  "with a unit",
		"timeout = 5\n" + task:                    "with a unit",
	} {
		if _, err := readTasks(t, t.TempDir(), text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestTheSeedFixesAnOrderOfWholePairs(t *testing.T) {
	runs := func(seed uint64) []Run {
		return (&Comparison{Conditions: Conditions{File: TaskFile{Seed: seed, Repeats: 4, Tasks: make([]Task, 5)}}}).Runs()
	}
	order := runs(1)
	if !slices.Equal(order, runs(1)) || slices.Equal(order, runs(2)) {
		t.Error("the order does not follow from the seed")
	}
	pairs, first := map[[2]int]bool{}, map[Arm]int{}
	for pair := range slices.Chunk(order, 2) {
		if a, b := pair[0], pair[1]; a.Task != b.Task || a.Repeat != b.Repeat || a.Arm == b.Arm {
			t.Errorf("%v is no pair", pair)
		}
		pairs[[2]int{pair[0].Task, pair[0].Repeat}] = true
		first[pair[0].Arm]++
	}
	if len(pairs) != 20 || first[Baseline] != first[Routed] {
		t.Errorf("%d pairs, led by %v", len(pairs), first)
	}
}

func TestOnlyAClearAndCompleteGainIsASaving(t *testing.T) {
	arm := func(accepted, unknown int) ArmResult {
		return ArmResult{ByJev: 1, Outcomes: map[Outcome]int{Accepted: accepted}, Total: report.Use{Cost: cost.Cost{NoPrice: unknown}}}
	}
	cheaper, dearer, unclear := &stats.Interval{Low: -2, High: -1}, &stats.Interval{Low: 1, High: 2}, &stats.Interval{Value: -1, Low: -3, High: 1}
	for i, c := range []struct {
		baseline, routed ArmResult
		difference       *stats.Interval
		want             Verdict
	}{
		{arm(3, 0), arm(3, 0), cheaper, Saved},
		{arm(3, 1), arm(3, 0), cheaper, Saved},
		{arm(3, 0), arm(2, 0), cheaper, WorseQuality},
		{arm(0, 0), arm(0, 0), cheaper, NoneAccepted},
		{arm(3, 0), arm(3, 1), cheaper, UnknownCost},
		{arm(3, 0), arm(3, 0), unclear, Inconclusive},
		{arm(1, 0), arm(1, 0), nil, Inconclusive},
		{arm(3, 0), arm(3, 1), dearer, Lost},
		{arm(3, 1), arm(3, 0), dearer, UnknownCost},
		{arm(3, 0), ArmResult{Outcomes: map[Outcome]int{Accepted: 3}}, cheaper, NeverRouted},
	} {
		r := Compared{Pairs: 3, Baseline: c.baseline, Routed: c.routed, CostDifference: c.difference}
		if got := r.judge(); got != c.want {
			t.Errorf("case %d: got %s, want %s", i, got, c.want)
		}
		if r.PlannedPairs = 4; r.judge() != Unfinished {
			t.Errorf("case %d: got %s with a pair to go", i, r.judge())
		}
	}
}

func TestAQuotaThatEndsInMidRunIsNotTheArmsFailure(t *testing.T) {
	for status, counts := range map[int]bool{http.StatusTooManyRequests: false, http.StatusUnauthorized: false, http.StatusBadRequest: true} {
		h := home.Home{Dir: t.TempDir()}
		log := record.NewLog(h.Records())
		log.Append(&record.Call{CallKind: "main", Usage: record.Usage{Input: new(int64(9)), Cached: new(int64(0)), Output: new(int64(9))}})
		log.Append(&record.Call{CallKind: "main", HTTPStatus: status})
		if err := sound(h, finished{Outcome: CodexFailed}, "refused"); (err == nil) != counts {
			t.Errorf("after status %d: %v", status, err)
		}
	}
}

func TestAPathIntoTheProjectItselfIsSeen(t *testing.T) {
	project := gittest.New(t, map[string]string{"a.txt": ""})
	t.Setenv("HOME", filepath.Dir(project))
	t.Chdir(project)
	o, name := must(openOrigin(t.Context(), Task{Dir: project}, writable.Folders{})), filepath.Base(project)
	for text, want := range map[string]bool{
		"cd " + project + "&& make": true, "Fix `~/" + name + "/new.txt`.": true, `make -C "$HOME/` + name + `"`: true, "Work in ~/" + name + ".": true,
		"Fix a.txt and ./b.txt...": false, project + "-checks/run": false, "/usr/bin/make": false,
	} {
		if o.namedIn(text) != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}

func TestACopyOfARevisionHoldsNothingLater(t *testing.T) {
	project := gittest.New(t, map[string]string{"sub/a.txt": "bug"})
	gittest.Write(t, project, map[string]string{"sub/a.txt": "solution", "notes.txt": "untracked"})
	gittest.Git(t, project, "commit", "--all", "--message=Fix")

	o := must(openOrigin(t.Context(), Task{Dir: filepath.Join(project, "sub"), Revision: "HEAD~1"}, writable.Folders{}))
	store, root := t.TempDir(), filepath.Join(t.TempDir(), "copy")
	if err := o.copyTo(t.Context(), store, must(o.snapshot(t.Context(), store)), root); err != nil {
		t.Fatal(err)
	}
	if err := setUp(t.Context(), filepath.Join(root, o.within), []string{"grep bug a.txt", "test ! -e ../notes.txt", `test "$(git rev-list --all --count)" = 1`}); err != nil {
		t.Error(err)
	}
	if err := setUp(t.Context(), root, []string{"echo the cause; false"}); err == nil || !strings.HasSuffix(err.Error(), "\nthe cause") {
		t.Errorf("a failed setup gave %v", err)
	}

	own := config.Project{Checks: []string{"lint", "test"}}
	got := o.verifyIn(root, config.Verify{Projects: map[string]config.Project{filepath.Join(project, "sub"): own, "/elsewhere": {Checks: []string{"other"}}}})
	if want := (map[string]config.Project{root: {Checks: []string{}}, filepath.Join(root, "sub"): own}); !reflect.DeepEqual(got.Projects, want) {
		t.Errorf("got %v, want %v", got.Projects, want)
	}
}

func TestACopyOfARevisionHasItsSubmodulesAsTheyWereThen(t *testing.T) {
	project := gittest.New(t, map[string]string{"a.txt": "a"})
	gittest.Git(t, project, "submodule", "add", gittest.New(t, map[string]string{"lib.txt": "then"}), "lib")
	gittest.Git(t, project, "commit", "--message=Add")
	gittest.Write(t, project, map[string]string{"lib/lib.txt": "now"})

	o := must(openOrigin(t.Context(), Task{Dir: project, Revision: "HEAD"}, writable.Folders{}))
	store, root := t.TempDir(), filepath.Join(t.TempDir(), "copy")
	if err := o.copyTo(t.Context(), store, must(o.snapshot(t.Context(), store)), root); err != nil {
		t.Fatal(err)
	}
	if err := setUp(t.Context(), root, []string{"grep then lib/lib.txt"}); err != nil {
		t.Error(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAStateThatDoesNotFollowThePlanIsRefused(t *testing.T) {
	c := &Comparison{Conditions: Conditions{File: TaskFile{Repeats: 1, Tasks: make([]Task, 1)}}, scratch: home.Home{Dir: t.TempDir()}}
	first, second := finished{Run: c.Runs()[0]}, finished{Run: c.Runs()[1]}
	for i, done := range [][]finished{{first}, {second}, {first, first}, {first, second, first}} {
		c.state = state{Finished: done}
		if err := errors.Join(c.save(), c.load()); (err == nil) != (i == 0) {
			t.Errorf("%+v: %v", done, err)
		}
	}
}
