// Package control is the agent's Unix socket. A request is a line that names the
// operation and a line of JSON; the reply is one line of JSON.
//
// A sandboxed command with network access can reach the socket, so no operation
// changes a setting, runs a command of the caller's or returns the key.
package control

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"jevctl/agent/store/record"
	"jevctl/agent/util/hint"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The operations.
const (
	OpStatus = "status"
	OpTask   = "task"
	OpReview = "review"
)

// maxLine bounds a request and a reply.
const maxLine = 4 << 20

type reply struct {
	Result jsontext.Value `json:"result,omitzero"`
	Error  string         `json:"error,omitzero"`
}

// viaShortPath calls use with a name for the socket that fits in a socket address,
// which holds about 100 bytes. The socket itself stays in the home, where the
// sandbox cannot replace it.
func viaShortPath(socket string, use func(string) error) error {
	if len(socket) < 100 {
		return use(socket)
	}
	dir, err := os.MkdirTemp("/tmp", "jevctl")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	link := filepath.Join(dir, "home")
	if err := os.Symlink(filepath.Dir(socket), link); err != nil {
		return err
	}
	return use(filepath.Join(link, filepath.Base(socket)))
}

// ErrNotRunning means that nothing listens on the socket.
var ErrNotRunning = errors.New("the agent is not running")

func notRunning(cause error) error {
	return hint.With(fmt.Errorf("%w: %w", ErrNotRunning, cause), "run `jevctl service start`")
}

// Client talks to the agent at Socket. It never retries.
type Client struct{ Socket string }

// Status asks the running process about itself.
func (c Client) Status(ctx context.Context) (Status, error) {
	return Call[Status](ctx, c, OpStatus, struct{}{})
}

// Task returns what the agent has seen of a task since it started.
func (c Client) Task(ctx context.Context, id string) (record.TaskSummary, error) {
	return Call[record.TaskSummary](ctx, c, OpTask, id)
}

// Call performs one operation, within ctx and at most five seconds.
func Call[Result any](ctx context.Context, c Client, op string, request any) (Result, error) {
	var result Result
	body, err := json.Marshal(request)
	if err != nil {
		return result, err
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var conn net.Conn
	err = viaShortPath(c.Socket, func(path string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
		return err
	})
	if err != nil {
		return result, notRunning(err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()

	var text []byte
	if _, err = fmt.Fprintf(conn, "%s\n%s\n", op, body); err == nil {
		text, err = bufio.NewReader(io.LimitReader(conn, maxLine)).ReadBytes('\n')
	}
	if err != nil {
		return result, hint.With(fmt.Errorf("the agent did not answer: %w", err), "run `jevctl service restart`")
	}
	var r reply
	if err := json.Unmarshal(text, &r); err != nil {
		return result, fmt.Errorf("the agent's answer is unreadable: %w", err)
	}
	if r.Error != "" {
		return result, errors.New(r.Error)
	}
	return result, json.Unmarshal(r.Result, &result)
}
