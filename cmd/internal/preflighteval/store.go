package preflighteval

import (
	"errors"
	"fmt"
	"io/fs"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
)

// schemaVersion is that of a saved run and of the calibrations.
const schemaVersion = 1

// LastRun is where the latest live evaluation is kept. Evidence lives in the
// home, where the coding agent cannot write.
func LastRun(h home.Home) string { return h.Path("evaluation", "last-live-run.json") }

func calibrationsFile(h home.Home) string { return h.Path("evaluation", "calibrations.json") }

// Save keeps the run as the latest.
func (r *Run) Save(h home.Home) error { return home.WriteJSON(LastRun(h), r) }

// ReadRun reads a saved run, or the output of `preflight eval --json`.
func ReadRun(path string) (*Run, error) {
	run := new(Run)
	return run, load(path, run, &run.SchemaVersion)
}

type calibrations struct {
	SchemaVersion int            `json:"schema_version"`
	All           []*Calibration `json:"calibrations"`
}

func readCalibrations(h home.Home) (*calibrations, error) {
	c := new(calibrations)
	err := load(calibrationsFile(h), c, &c.SchemaVersion)
	if errors.Is(err, fs.ErrNotExist) {
		return &calibrations{SchemaVersion: schemaVersion}, nil
	}
	return c, hint.With(err, "restore the file, or delete it to start afresh")
}

// find returns nil if nothing was calibrated for those questions under that policy.
func (c *calibrations) find(questionHash, policyHash string) *Calibration {
	for _, one := range c.All {
		if one != nil && one.QuestionHash == questionHash && one.PolicyHash == policyHash {
			return one
		}
	}
	return nil
}

func load(path string, value any, version *int) error {
	data, err := readFile(path)
	if err != nil {
		return err
	}
	switch err := home.DecodeJSON(data, value, version, schemaVersion); {
	case errors.Is(err, home.ErrNewer):
		return fmt.Errorf("%s is from a newer jevctl", path)
	case err != nil:
		return fmt.Errorf("%s is damaged, or is not an evaluation's result", path)
	}
	return nil
}
