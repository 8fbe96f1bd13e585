package keystore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/store/home"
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
		serveHelper()
		os.Exit(0)
	}
}

func serveHelper() {
	var r request
	var answer reply
	err := json.UnmarshalRead(os.Stdin, &r)
	if err == nil {
		answer.Key, err = callSystem(r)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	_ = json.MarshalWrite(os.Stdout, answer, jsontext.AllowInvalidUTF8(true)) // the caller notices a missing answer
}

// callHelper serves a request from the system's store. The library takes no
// context and connects only as a process starts, so a new process is both the
// way to enforce a deadline and the way to find a bus that came up after us.
func callHelper(ctx context.Context, r request, deadline time.Duration) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	input, _ := home.EncodeJSON(r) // it is only text
	ctx, cancel := context.WithTimeoutCause(ctx, deadline, fmt.Errorf("no answer within %s", deadline))
	defer cancel()
	helper := exec.CommandContext(ctx, self, nobus.HelperArgument)
	helper.Stdin = bytes.NewReader(input)
	prepareHelper(helper)
	output, err := helper.Output()
	var answer reply
	if err = cmp.Or(err, json.Unmarshal(output, &answer)); err != nil {
		return "", cmp.Or(context.Cause(ctx), fmt.Errorf("the helper process failed: %w", err))
	}
	if answer.Error == "" {
		return answer.Key, nil
	}
	for _, known := range []error{ErrNoKey, ErrLocked, errNoStore} {
		if answer.Error == known.Error() {
			return "", known
		}
	}
	return "", errors.New(answer.Error)
}
