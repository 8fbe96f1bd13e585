// Package compare runs the user's tasks with real Codex, once on the baseline and once
// routed. What it shows is measured, and holds only for those tasks.
package compare

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"

	"github.com/gofrs/flock"
	"github.com/pelletier/go-toml/v2"

	"jevctl/agent/codex"
	"jevctl/agent/jev"
	"jevctl/agent/privacy"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/git"
	"jevctl/agent/util/hint"
	"jevctl/installer"
)

// Arm is one of the two ways in which each task is run.
type Arm string

// The arms. They differ in router.mode alone.
const (
	Baseline Arm = "baseline"
	Routed   Arm = "routed"
)

// Run is one task, run once in one arm.
type Run struct {
	// Task is its place in the task file.
	Task   int `json:"task"`
	Repeat int `json:"repeat"`
	Arm    Arm `json:"arm"`
}

// Conditions are all that a comparison holds fixed. Under other conditions it is
// another comparison, with no runs yet.
type Conditions struct {
	File         TaskFile
	Settings     config.Settings
	CodexVersion string
}

// Comparison is the runs of one task file. Its folder is the jevctl home of those
// runs, so the installed agent, settings and records take no part.
type Comparison struct {
	Conditions
	Baseline codex.Pair

	user, scratch home.Home
	manifest      home.Manifest
	origins       []origin
	state         state
}

const stateVersion = 1

// state is what survives an interrupt.
type state struct {
	SchemaVersion int `json:"schema_version"`
	// Snapshots has one for each task, taken before the first run.
	Snapshots []git.Snapshot `json:"snapshots"`
	// Attempts counts the runs begun. Each keeps its records under its number.
	Attempts int `json:"attempts"`
	// Finished is in the order of Runs.
	Finished []finished `json:"finished"`
}

// Open finds how far the comparison of a task file has got. It writes nothing.
func Open(ctx context.Context, h home.Home, path string) (c *Comparison, err error) {
	c = &Comparison{user: h, scratch: home.Home{Codex: h.Codex}}
	if c.File, err = ReadTasks(path); err != nil {
		return nil, err
	}
	if c.Settings, err = config.Load(h.Config()); err != nil {
		return nil, err
	}
	if c.CodexVersion, err = usercodex.Find(h).Version(ctx); err != nil {
		return nil, hint.With(err, "run `jevctl doctor`")
	}
	if c.manifest, err = h.ReadManifest(); err != nil {
		return nil, err
	}
	if err := c.fixRouting(ctx); err != nil {
		return nil, err
	}
	// Enabling the router, or approving the preflight, changes nothing that is measured here.
	c.Settings.Router.Mode, c.Settings.Preflight, c.Settings.Keyring = config.ModeActive, config.Default().Preflight, config.Keyring{}
	writable := usercodex.Writable(h)
	for _, t := range c.File.Tasks {
		o, err := openOrigin(ctx, t, writable)
		if err == nil && privacy.Excluded(c.Settings.Privacy.Exclude, t.Dir) {
			err = fmt.Errorf("%s is in privacy.exclude, so it is never routed", t.Dir)
		}
		if err != nil {
			return nil, hint.With(fmt.Errorf("task %q: %w", t.Name, err), "correct its dir or revision")
		}
		if slices.ContainsFunc(append([]string{t.Prompt}, t.Checks...), o.namedIn) {
			return nil, hint.With(fmt.Errorf("task %q: its prompt or a check names %s, which is your project and not the copy", t.Name, o.repo.Root),
				"use paths relative to the task's dir")
		}
		c.origins = append(c.origins, o)
	}
	if c.scratch.Dir, err = c.folder(); err != nil {
		return nil, err
	}
	return c, c.load()
}

// fixRouting settles the baseline and the tiers for all runs, none of which is a control thread.
// The baseline is the active router's, or else the one that `router enable` would record.
func (c *Comparison) fixRouting(ctx context.Context) error {
	if !c.Settings.Enabled {
		return hint.With(errors.New("jevctl is switched off"), "run `jevctl on`")
	}
	catalogue, err := installer.Catalogue(ctx, c.user)
	if err != nil {
		return err
	}
	setup, err := router.ReadSetup(c.user, &c.Settings, catalogue)
	if err = cmp.Or(router.RequireConsent(&c.Settings), err); err != nil {
		return err
	}
	r := &c.Settings.Router
	if c.Baseline = setup.Default(); r.Mode == config.ModeActive {
		c.Baseline = router.Baseline(&c.Settings, catalogue)
	}
	r.Baseline, r.Tiers, r.ControlShare = c.Baseline.String(), router.ResolveTiers(r.Tiers, catalogue), 0
	_, err = setup.Lineup(c.Baseline)
	return err
}

// folder is where the comparison keeps its runs. Its name is a hash of the
// conditions, and is short because the path of a socket is limited.
func (c *Comparison) folder() (string, error) {
	named := func(conditions []byte) string {
		sum := sha256.Sum256(conditions)
		return c.user.Path("comparisons", hex.EncodeToString(sum[:5]))
	}
	text, err := toml.Marshal(c.Conditions)
	// The runs that a user paid for under the first release are found too. It hashed this text
	// less the settings that came later, and its baseline was always terra.
	laterSettings := regexp.MustCompile(`(?m)^(\[Settings\.codex\]\n.*\n|(baseline|control_share|fast_allow_classes) = .*)\n`)
	earlier := named(laterSettings.ReplaceAll(text, nil))
	terra := c.Settings.Router.Tiers.Terra
	if _, missing := os.Stat(earlier); missing == nil && c.Baseline == (codex.Pair{Model: terra.Model, Effort: cmp.Or(terra.Efforts...)}) {
		return earlier, err
	}
	return named(text), err
}

func (c *Comparison) statePath() string { return c.scratch.Path("comparison.json") }

func (c *Comparison) load() error {
	c.state = state{}
	err := home.ReadJSON(c.statePath(), &c.state, &c.state.SchemaVersion, stateVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	runs := c.Runs()
	inOrder := slices.EqualFunc(c.state.Finished, runs[:min(len(runs), len(c.state.Finished))], func(f finished, run Run) bool { return f.Run == run })
	if err == nil && (len(c.state.Snapshots) != len(c.origins) || !inOrder) {
		err = fmt.Errorf("%s: it was written for other tasks", c.statePath())
	}
	return hint.With(err, "change the seed to begin another comparison")
}

func (c *Comparison) save() error {
	c.state.SchemaVersion = stateVersion
	return home.WriteJSON(c.statePath(), c.state)
}

// Runs lists every run, in the seed's order. The two arms of a pair follow each
// other, so that both meet the same hour and an interrupt leaves whole pairs.
// The arm that goes first warms caches for the other, so in each task they take turns.
func (c *Comparison) Runs() []Run {
	random := rand.New(rand.NewPCG(c.File.Seed, 0))
	lead, shift := random.Perm(len(c.File.Tasks)), random.IntN(2)
	var runs []Run
	for repeat := range c.File.Repeats {
		for _, task := range random.Perm(len(c.File.Tasks)) {
			for place := range 2 {
				runs = append(runs, Run{task, repeat, []Arm{Baseline, Routed}[(lead[task]+shift+repeat+place)%2]})
			}
		}
	}
	return runs
}

// Pending lists the runs that are still to be made.
func (c *Comparison) Pending() []Run { return c.Runs()[len(c.state.Finished):] }

// Finish makes the pending runs one at a time, and calls ended after each. A
// run that ctx cuts short is made again by the next Finish.
func (c *Comparison) Finish(ctx context.Context, asker *jev.Retrying, ended func(Run, Outcome)) error {
	if err := os.MkdirAll(c.scratch.Dir, 0o700); err != nil {
		return err
	}
	lock := flock.New(c.scratch.Path("comparison.lock"))
	if locked, err := lock.TryLock(); !locked {
		return errors.Join(errors.New("this comparison is already running"), err)
	}
	defer lock.Close()
	// Another process may have got further since this one looked.
	if err := c.load(); err != nil {
		return err
	}
	for _, o := range c.origins[len(c.state.Snapshots):] {
		snapshot, err := o.snapshot(ctx, c.snapshots())
		if err != nil {
			return fmt.Errorf("take a snapshot of %s: %w", o.repo.Root, err)
		}
		c.state.Snapshots = append(c.state.Snapshots, snapshot)
	}
	for _, run := range c.Pending() {
		f, err := c.attempt(ctx, run, asker)
		if failure := asker.GaveUp(); err == nil && failure != "" {
			err = hint.With(fmt.Errorf("the router had to do without Jev: %w", failure), "run `jevctl doctor`, then this command again")
		}
		if err != nil {
			return fmt.Errorf("task %q: %w", c.File.Tasks[run.Task].Name, err)
		}
		c.state.Finished = append(c.state.Finished, f)
		if err := c.save(); err != nil {
			return err
		}
		ended(run, f.Outcome)
	}
	// Only the records are worth keeping, not the user's files or the build caches.
	return errors.Join(os.RemoveAll(c.snapshots()), os.RemoveAll(c.scratch.Path("cache")))
}

func (c *Comparison) snapshots() string { return c.scratch.Path("snapshots") }
