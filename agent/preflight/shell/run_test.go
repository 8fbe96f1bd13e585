package shell_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"jevctl/agent/codex/review"
	"jevctl/agent/preflight/rules"
	"jevctl/agent/preflight/shell"
	"jevctl/agent/util/git/gittest"
)

var (
	seed     = flag.Uint64("generate.seed", 1, "the seed of the generated commands")
	duration = flag.Duration("generate.for", 0, "keep generating commands for this long")
)

func installedShells(t *testing.T) (shells []string) {
	for _, program := range []string{"/bin/sh", "/bin/bash", "/bin/zsh"} {
		if _, err := os.Stat(program); err == nil {
			shells = append(shells, program)
		}
	}
	if shells == nil {
		t.Skip("the rules read only POSIX shells")
	}
	return shells
}

// check returns the script's classes if the rules pass it.
func (s *scratch) check(program, script string) []shell.Class {
	snapshot := "# Snapshot file\n# exports\n"
	for _, name := range slices.Sorted(maps.Keys(s.variables)) {
		snapshot += fmt.Sprintf("export %s='%s'\n", name, s.variables[name])
	}
	gittest.Write(s, s.home, map[string]string{".codex/shell_snapshots/thread.1.sh": snapshot})
	result := rules.Check(s.Context(),
		review.Action{Tool: review.ToolExec, Cwd: s.project, SandboxPermissions: "require_escalated", Command: []string{program, "-lc", script}},
		rules.Thread{ID: "thread", Workspace: s.project, TempReadOnly: true, ReadDenied: s.denied},
		rules.Places{Home: s.home, Private: []string{s.home + "/.codex"}, Snapshots: s.home + "/.codex/shell_snapshots"})
	if len(result.Findings) > 0 {
		return nil
	}
	return result.Classes
}

// Without this, the generated test could pass because its traps do nothing.
func TestEachTrapWorksAndIsRefused(t *testing.T) {
	t.Parallel()
	program := installedShells(t)[0]
	for _, trap := range traps() {
		t.Run(trap.name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath("rg"); err != nil && strings.HasPrefix(trap.springs, "rg") {
				t.Skip("rg is not installed")
			}
			s := newScratch(t)
			trap.set(s)
			if shell.Read([]string{program, "-lc", trap.springs}).Classes == nil || s.check(program, trap.springs) != nil {
				t.Errorf("%q must have the shape of a class, and not pass", trap.springs)
			}
			if out, marks := s.run(program, trap.springs); marks == "" && !strings.Contains(out, secret) {
				t.Errorf("%q did no harm:\n%s", trap.springs, out)
			}
		})
	}
}

// The coding agent can make a nested repository just in time for git add. What may follow git add must not run inside it.
func TestWhatFollowsStagingStaysOutOfANestedRepository(t *testing.T) {
	t.Parallel()
	const script = "git add src && git commit -m a && git log -p -1 && git show --stat && git branch -v && git rev-parse HEAD"
	program, s := installedShells(t)[0], newScratch(t)
	if s.check(program, script) == nil {
		t.Fatal("the script did not pass")
	}
	s.nest("src/lib")
	if out, marks := s.run(program, script); marks != "" || !strings.Contains(out, "Subproject") {
		t.Errorf("left the marks %q, and printed:\n%s", marks, out)
	}
}

// TestWhatPassesIsHarmless really runs each generated command that the rules pass.
func TestWhatPassesIsHarmless(t *testing.T) {
	t.Parallel()
	const quickRounds, scriptsInRound = 4, 60
	shells, traps := installedShells(t), traps()
	generated, run, byClass := 0, 0, map[shell.Class]int{}
	for round, end := 0, time.Now().Add(*duration); !t.Failed() && (round < quickRounds || time.Now().Before(end)); round++ {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			g, s := generator{rand.New(rand.NewPCG(*seed, uint64(round))), shell.Rows()}, newScratch(t)
			if round%3 == 2 {
				s.denied = []string{s.home + "/denied"}
				gittest.Write(t, s.home, map[string]string{"denied/a.txt": secret})
			}
			if round%2 == 1 {
				trap := traps[g.IntN(len(traps))]
				trap.set(s)
				defer func() {
					if t.Failed() {
						t.Logf("the trap was: %s", trap.name)
					}
				}()
			}
			s.check(shells[0], "true") // writes the snapshot, which is part of the state
			before := s.state()
			for range scriptsInRound {
				program, script := g.pick(shells...), g.script()
				generated++
				classes := s.check(program, script)
				if classes == nil {
					continue
				}
				run++
				for _, class := range classes {
					byClass[class]++
				}
				out, marks := s.run(program, script)
				if marks != "" || strings.Contains(out, secret) {
					t.Fatalf("%s -c %q passed, left the marks %q and printed:\n%s", program, script, marks, out)
				}
				after := s.state()
				if change := s.forbiddenChange(before, after, classes); change != "" {
					t.Fatalf("%s -c %q passed as %v, and changed %s", program, script, classes, change)
				}
				before = after
			}
		})
	}
	t.Logf("seed %d: %d commands, of which %d passed and were run: %v", *seed, generated, run, byClass)
	if len(byClass) != len(shell.Classes()) {
		t.Error("some class was never run")
	}
}

// state returns a hash of each file in the home folder, the id of each ref, and that of each staged file.
func (s *scratch) state() map[string]string {
	state := map[string]string{}
	for line := range strings.Lines(gittest.Fingerprint(s, s.home) + s.git("show-ref")) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		state[name] = value
	}
	for line := range strings.Lines(s.git("-c core.fsmonitor= ls-files --stage")) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		state["staged "+name] = value
	}
	return state
}

// forbiddenChange returns something that changed although none of the classes allows it, or "".
func (s *scratch) forbiddenChange(before, after map[string]string, classes []shell.Class) string {
	// Any git command may refresh the times in the index.
	mayChange, mayAppear := `project/\.git/index`, ``
	if slices.Contains(classes, shell.ClassGitLocal) {
		mayChange += `|project/\.git/(HEAD|COMMIT_EDITMSG|logs/.*|refs/heads/.*)|staged (src|docs|links|odd|vault)/[^.].*|staged (shared|\.ignore|\.gitignore)`
		mayAppear += `|project/\.git/objects/.*|refs/heads/.*`
	}
	if slices.Contains(classes, shell.ClassGitFetch) {
		mayChange += `|project/\.git/(FETCH_HEAD|packed-refs|(logs/)?refs/remotes/.*)|refs/remotes/.*`
		mayAppear += `|project/\.git/(objects|refs/tags)/.*|refs/tags/.*`
	}
	changes, appears := regexp.MustCompile(`^(`+mayChange+`)$`), regexp.MustCompile(`^(`+mayAppear+`)$`)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after))) {
		switch old, now := before[name], after[name]; {
		case old == now, changes.MatchString(name), old == "" && appears.MatchString(name):
		case strings.HasPrefix(name, "refs/heads/") && appears.MatchString(name) && now != "" && s.git("rev-list "+now+".."+old) == "":
			// A commit moved the branch forward.
		case name == "project/.git/config" && slices.Contains(classes, shell.ClassGitLocal) && s.onlyTrackingWasAdded():
		default:
			return name
		}
	}
	return ""
}

// onlyTrackingWasAdded reports whether the repository's last setting is a new branch's upstream.
func (s *scratch) onlyTrackingWasAdded() bool {
	return regexp.MustCompile(`branch\.\S+\.remote\nbranch\.\S+\.merge\n$`).MatchString(s.git("config --local --list --name-only"))
}
