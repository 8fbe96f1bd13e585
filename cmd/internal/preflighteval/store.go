package preflighteval

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
)

// schemaVersion is that of a saved run and of the calibrations.
const schemaVersion = 1

// lastRunFile keeps the latest live evaluation. Evidence lives in the home, where the coding agent cannot write.
func lastRunFile(h home.Home) string      { return h.Path("evaluation", "last-live-run.json") }
func calibrationsFile(h home.Home) string { return h.Path("evaluation", "calibrations.json") }

// Save keeps the run as the latest.
func (r *Run) Save(h home.Home) error { return home.WriteJSON(lastRunFile(h), r) }

// ReadSamples returns the cases of the latest live run, or those in a file saved from
// `preflight eval --json`, and whether the real Jev answered them.
func ReadSamples(h home.Home, path string) (samples []Sample, live bool, err error) {
	var run Run
	err = load(cmp.Or(path, lastRunFile(h)), &run, &run.SchemaVersion)
	if path == "" && errors.Is(err, fs.ErrNotExist) {
		err = hint.With(errors.New("there is nothing to calibrate on"),
			"label your reviews (`jevctl preflight compare --worksheet`) and give --labels, or run `jevctl preflight eval --live`")
	}
	for _, c := range run.Cases {
		samples = append(samples, c.Sample)
	}
	return samples, run.Live, err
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
