package preflighteval

import (
	"errors"
	"fmt"
	"strings"

	"jevctl/agent/preflight"
	"jevctl/agent/util/hint"
)

// Labels holds the user's judgement of reviews, by review id in lower case.
type Labels map[string]preflight.Outcome

// ReadLabels reads a CSV or JSON Lines file. It passes over other columns, and rows with no label yet.
func ReadLabels(path string) (Labels, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	labels, lines := Labels{}, map[string]int{}
	err = eachRow(text, func(r row) error {
		id := strings.ToLower(r.cells["id"])
		switch earlier, twice := labels[id]; {
		case r.label == "":
			return nil
		case id == "":
			return errors.New("the label has no id")
		case twice && earlier != r.label:
			return fmt.Errorf("%q is labelled %s here, and %s on line %d", id, r.label, earlier, lines[id])
		}
		labels[id], lines[id] = r.label, r.line
		return nil
	})
	if err == nil && len(labels) == 0 {
		err = hint.With(errors.New("no row has a label"), "write allow, deny or defer in the label column")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return labels, nil
}
