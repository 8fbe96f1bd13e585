package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// maxBacklog bounds a list of notifications; past it the oldest are dropped.
const maxBacklog = 4096

// AppServer is a running `codex app-server`, spoken to in JSON lines. One goroutine
// at a time may use it. Giving up on a call or a wait ends the process.
type AppServer struct {
	stop    context.CancelFunc
	stdin   io.WriteCloser
	stdout  io.Reader
	lines   *bufio.Scanner
	lastID  int
	backlog []Notification
}

// Notification is an event that the app-server sent unasked.
type Notification struct {
	Method string         `json:"method,omitzero"`
	Params jsontext.Value `json:"params,omitzero"`
}

// CallError is the app-server's refusal of one call.
type CallError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *CallError) Error() string { return withoutToken(e.Message) }

// A message is a notification, a request, which also has an id, or the answer to one.
type message struct {
	Notification
	ID     jsontext.Value `json:"id,omitzero"`
	Result jsontext.Value `json:"result,omitzero"`
	Error  *CallError     `json:"error,omitzero"`
}

// StartAppServer starts `codex app-server args...` and completes its handshake.
// The process ends with ctx or with Close, which the caller must call.
func (c Codex) StartAppServer(ctx context.Context, args ...string) (*AppServer, error) {
	hello := jsontext.Value(`{"clientInfo":{"name":"jevctl","version":"1"},"capabilities":{"experimentalApi":true}}`)
	const tries = 3
	for try := 1; ; try++ {
		s, err := c.launch(ctx, args)
		if err != nil {
			return nil, &Error{Command: "app-server", Err: err}
		}
		if err = s.Call(ctx, "initialize", hello, nil); err == nil {
			s.send(message{Notification: Notification{Method: "initialized"}})
			return s, nil
		}
		s.Close()
		// When two Codex processes set up a new home at once, 0.156 lets one of them fail.
		if failure, ok := errors.AsType[*Error](err); !ok || try == tries || !strings.Contains(failure.Stderr, "sqlite state") {
			return nil, err
		}
	}
}

func (c Codex) launch(ctx context.Context, args []string) (*AppServer, error) {
	ctx, stop := context.WithCancel(ctx)
	cmd, stderr := c.Command(ctx, append([]string{"app-server"}, args...)...), newStderr()
	// Unlike StdoutPipe, this lets Wait give up on a pipe that a grandchild holds.
	stdout, sink := io.Pipe()
	cmd.Stdout, cmd.Stderr = sink, stderr
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stop()
		return nil, err
	}
	go func() {
		err := cmp.Or(cmd.Wait(), errors.New("exited"))
		sink.CloseWithError(&Error{Command: "app-server", Err: err, Stderr: withoutToken(stderr.String())})
	}()
	s := &AppServer{stop: stop, stdin: stdin, stdout: stdout, lines: bufio.NewScanner(stdout)}
	s.lines.Buffer(nil, maxOutput)
	return s, nil
}

// Close ends the process and waits for it.
func (s *AppServer) Close() {
	defer s.stop()
	// The end of its input is Codex's cue to finish writing its files and exit.
	_ = s.stdin.Close()
	defer time.AfterFunc(stopGrace, s.stop).Stop()
	_, _ = io.Copy(io.Discard, s.stdout)
}

// Call sends a request and decodes its result into result, which may be nil.
// Notifications that arrive meanwhile are kept for [AppServer.Next].
func (s *AppServer) Call(ctx context.Context, method string, params, result any) error {
	encoded, err := encode(params)
	if err != nil {
		return err
	}
	s.lastID++
	id := strconv.Itoa(s.lastID)
	s.send(message{Notification: Notification{method, encoded}, ID: jsontext.Value(id)})
	for {
		m, err := s.receive(ctx)
		switch {
		case m.Method != "":
			s.backlog = appendBounded(s.backlog, m.Notification)
			continue
		case err == nil && string(m.ID) != id:
			continue // the answer to a call that was given up on, or a wrapper script's own JSON
		case m.Error != nil:
			err = m.Error
		case err == nil && result != nil:
			err = decode(m.Result, result)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", method, err)
		}
		return nil
	}
}

func appendBounded(list []Notification, n Notification) []Notification {
	return append(list[max(0, len(list)+1-maxBacklog):], n)
}

// Next returns the oldest notification not yet returned, waiting for one.
func (s *AppServer) Next(ctx context.Context) (Notification, error) {
	if len(s.backlog) == 0 {
		m, err := s.receive(ctx)
		return m.Notification, err
	}
	next := s.backlog[0]
	s.backlog = s.backlog[1:]
	return next, nil
}

// receive returns the next answer or notification. Codex's own requests, such
// as for an approval, are refused: nobody is here to grant anything.
func (s *AppServer) receive(ctx context.Context) (message, error) {
	const methodNotFound = -32601
	defer context.AfterFunc(ctx, s.stop)()
	for ctx.Err() == nil && s.lines.Scan() {
		var m message
		switch err := decode(s.lines.Bytes(), &m); {
		case err != nil: // such as a line that a wrapper script prints
		case m.Method != "" && m.ID != nil:
			s.send(message{ID: m.ID, Error: &CallError{methodNotFound, "jevctl answers no requests"}})
		case m.Method != "" || m.ID != nil:
			return m, nil
		}
	}
	return message{}, cmp.Or(ctx.Err(), s.lines.Err())
}

// send reports no error. A write fails when Codex has gone, and receive then says why.
func (s *AppServer) send(m message) {
	line, _ := encode(m) // its parts are JSON already
	_, _ = s.stdin.Write(append(line, '\n'))
}
