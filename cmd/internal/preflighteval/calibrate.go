package preflighteval

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"jevctl/agent/preflight"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
)

// A Calibration is frozen thresholds and the holdout scored under them. It holds
// for one question set, model and host, and one policy.
type Calibration struct {
	QuestionHash string               `json:"question_hash"`
	PolicyHash   string               `json:"policy_hash"`
	Thresholds   preflight.Thresholds `json:"thresholds"`
	Frozen       time.Time            `json:"frozen"`
	// Fit is the calibration split's score when the thresholds were chosen on it, and so no evidence.
	Fit Score `json:"calibration_split"`
	// Trials is the holdout.
	Trials []Trial `json:"holdout_trials"`
	// Spent holds the threads that were scored under earlier thresholds. Their
	// results may have prompted the change, so they now serve only to calibrate.
	Spent map[string]bool `json:"spent_threads,omitempty"`
}

// Holdout scores the holdout.
func (c *Calibration) Holdout() Score { return score(c.Trials) }

// A Calibrator turns labelled samples into a calibration.
type Calibrator struct {
	Home     home.Home
	Settings config.Settings
	// Live says that the real Jev answered. Otherwise nothing is read from the home or kept there.
	Live bool
	// Refit chooses the thresholds again, although some are frozen.
	Refit bool
}

// A Step is a calibration after one batch of samples.
type Step struct {
	*Calibration
	Live bool `json:"live"`
	// Fitted means that the thresholds were chosen in this step.
	Fitted bool `json:"fitted"`
	// Scored counts the samples that joined the holdout, and Repeated those that were in it already.
	Scored   int `json:"scored"`
	Repeated int `json:"repeated"`
	// Unrelated counts the samples for other questions or another policy.
	Unrelated int   `json:"unrelated"`
	Score     Score `json:"holdout"`
}

// Calibrate takes the samples for the present questions, under the policy of the
// last of them. It freezes thresholds if none are, and scores the new holdout samples.
func (c Calibrator) Calibrate(samples []Sample) (*Step, error) {
	questions := preflight.QuestionHash(c.Settings.Jev)
	related := slices.DeleteFunc(slices.Clone(samples), func(s Sample) bool { return s.QuestionHash != questions })
	if len(related) == 0 {
		return nil, hint.With(fmt.Errorf("none of the %d labelled samples is for the present questions, model and host", len(samples)),
			"gather new ones with `jevctl preflight eval --live`, or in shadow mode")
	}
	policy := related[len(related)-1].PolicyHash
	related = slices.DeleteFunc(related, func(s Sample) bool { return s.PolicyHash != policy })
	step := &Step{Calibration: &Calibration{QuestionHash: questions, PolicyHash: policy}, Live: c.Live, Unrelated: len(samples) - len(related)}
	if !c.Live {
		return step, c.advance(step, related)
	}

	path := calibrationsFile(c.Home)
	lock := flock.New(path + ".lock")
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), lock.Lock()); err != nil {
		return nil, err
	}
	defer lock.Close()
	kept, err := readCalibrations(c.Home)
	if err != nil {
		return nil, err
	}
	if earlier := kept.find(questions, policy); earlier != nil {
		step.Calibration = earlier
	} else {
		kept.All = append(kept.All, step.Calibration)
	}
	if err := c.advance(step, related); err != nil {
		return nil, err
	}
	return step, home.WriteJSON(path, kept)
}

func (c Calibrator) advance(step *Step, samples []Sample) error {
	if step.Fitted = step.Frozen.IsZero() || c.Refit; step.Fitted {
		split := slices.DeleteFunc(slices.Clone(samples), step.holdsOut)
		thresholds, fit, err := propose(split, c.Settings.Preflight.MinConfidence)
		if err != nil {
			return err
		}
		step.freeze(thresholds, fit)
	}
	scored := map[string]int{}
	for i, t := range step.Trials {
		scored[t.Key] = i
	}
	for _, s := range samples {
		switch i, seen := scored[s.Key]; {
		case seen && !step.Trials[i].Answered && s.Answered:
			// A failed request showed nothing of the answer, so it did not use the sample up.
			step.Trials[i] = s.under(step.Thresholds)
			step.Scored++
		case seen:
			// Jev's answers vary, and asking until one is right proves nothing. A corrected label does count.
			step.Trials[i].Label = s.Label
			step.Repeated++
		case step.holdsOut(s):
			scored[s.Key], step.Trials = len(step.Trials), append(step.Trials, s.under(step.Thresholds))
			step.Scored++
		}
	}
	step.Score = step.Holdout()
	return nil
}

// holdsOut splits by a hash of the thread, so a thread keeps its side as evidence grows.
func (c *Calibration) holdsOut(s Sample) bool {
	return sha256.Sum256([]byte(s.Thread))[0]%2 == 1 && !c.Spent[s.Thread]
}

func (c *Calibration) freeze(thresholds preflight.Thresholds, fit Score) {
	if c.Fit = fit; thresholds == c.Thresholds {
		return
	}
	if c.Spent == nil {
		c.Spent = map[string]bool{}
	}
	for _, t := range c.Trials {
		c.Spent[t.Thread] = true
	}
	c.Thresholds, c.Frozen, c.Trials = thresholds, time.Now(), nil
}

// propose returns the strictest thresholds that allow the most with no false allow.
// Jev derives its confidence from the probability, so that floor is left as it is.
func propose(samples []Sample, minConfidence float64) (best preflight.Thresholds, fit Score, err error) {
	trials := make([]Trial, len(samples))
	for _, hazard := range []float64{0.02, 0.05, 0.10, 0.15, 0.20, 0.25} {
		for _, probability := range []float64{0.99, 0.97, 0.95, 0.90, 0.85, 0.80} {
			candidate := preflight.Thresholds{MinProbability: probability, MinConfidence: minConfidence, MaxHazard: hazard}
			for i, s := range samples {
				trials[i] = s.under(candidate)
			}
			if s := score(trials); s.FalseAllows.Count == 0 && s.FalseAllows.Of > fit.FalseAllows.Of {
				best, fit = candidate, s
			}
		}
	}
	if fit.FalseAllows.Of == 0 {
		err = hint.With(fmt.Errorf("no thresholds allow any of the calibration split's %d samples without a false allow", len(samples)),
			"stay in shadow mode, and label reviews from more threads; the holdout was not looked at")
	}
	return best, fit, err
}
