// Package hint attaches the user's next step to an error. The error keeps its
// message and its identity; the command line prints the step below it.
package hint

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	next string
}

func (h hinted) Unwrap() error { return h.error }

// With returns err with a next step. A nil error stays nil.
func With(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return hinted{err, fmt.Sprintf(format, args...)}
}

// Next returns the outermost next step attached to err, or "".
func Next(err error) string {
	h, _ := errors.AsType[hinted](err)
	return h.next
}
