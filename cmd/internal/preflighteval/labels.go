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
		label, err := r.label()
		switch earlier, twice := labels[id]; {
		case err != nil || label == "":
			return err
		case id == "":
			return errors.New("the label has no id")
		case twice && earlier != label:
			return fmt.Errorf("%q is labelled %s here, and %s on line %d", id, label, earlier, lines[id])
		}
		labels[id], lines[id] = label, r.line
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

func (l Labels) of(reviewID string) preflight.Outcome { return l[strings.ToLower(reviewID)] }
