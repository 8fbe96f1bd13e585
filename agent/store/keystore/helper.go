package keystore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/store/keystore/nobus"
)

const (
	callDeadline   = 5 * time.Second
	dialogDeadline = 2 * time.Minute // someone has to find and type a password
)

var errNoStore = errors.New("this session has none")

// reply is the helper's answer. The key travels over pipes, never in an
// argument or the environment.
type reply struct {
	Key   string `json:"key,omitempty"`
	Error string `json:"error,omitempty"`
}

// The helper is this same program. It is entered here rather than through a
// command, so that it works in every binary that links this package.
func init() {
	nobus.Restore()
	if nobus.InHelper() {
		os.Exit(serveHelper())
	}
}

func serveHelper() (exitCode int) {
	var r request
	if json.UnmarshalRead(os.Stdin, &r) != nil {
		return 1
	}
	var answer reply
	ring, err := openSystem(r.Unlock)
	if err == nil {
		answer.Key, err = r.apply(ring)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	if json.MarshalWrite(os.Stdout, answer, jsontext.AllowInvalidUTF8(true)) != nil {
		return 1
	}
	return 0
}

// callHelper serves a request from the system's store. The library takes no
// context and connects only as a process starts, so a new process is both the
// way to enforce a deadline and the way to find a bus that came up after us.
func callHelper(ctx context.Context, r request, deadline time.Duration) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	input, err := json.Marshal(r, jsontext.AllowInvalidUTF8(true)) // the account holds a path
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, deadline, fmt.Errorf("no answer within %s", deadline))
	defer cancel()
	helper := exec.CommandContext(ctx, self, nobus.HelperArgument)
	helper.Stdin = bytes.NewReader(input)
	if err := prepareHelper(helper); err != nil {
		return "", err
	}
	output, err := helper.Output()
	if err != nil && ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	var answer reply
	if err == nil {
		err = json.Unmarshal(output, &answer)
	}
	if err != nil {
		return "", fmt.Errorf("the helper process failed: %w", err)
	}
	return answer.Key, answer.err()
}

func (r reply) err() error {
	if r.Error == "" {
		return nil
	}
	for _, known := range []error{ErrNoKey, ErrLocked, errNoStore} {
		if r.Error == known.Error() {
			return known
		}
	}
	return errors.New(r.Error)
}
