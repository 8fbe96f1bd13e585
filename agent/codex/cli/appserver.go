package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// maxBacklog bounds the notifications kept for [AppServer.Next]; past it the
// oldest are dropped.
const maxBacklog = 4096

// AppServer is a running `codex app-server`, spoken to in JSON lines. One
// goroutine at a time may use it.
type AppServer struct {
	cmd      *exec.Cmd
	stop     context.CancelFunc
	stdin    io.WriteCloser
	incoming chan message
	// ended says why incoming was closed, and is set before that.
	ended   error
	lastID  int
	backlog []Notification
}

// Notification is an event that the app-server sent unasked.
type Notification struct {
	Method string
	Params jsontext.Value
}

// CallError is the app-server's refusal of one call.
type CallError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *CallError) Error() string { return withoutToken(e.Message) }

type message struct {
	ID     jsontext.Value `json:"id,omitzero"`
	Method string         `json:"method,omitzero"`
	Params jsontext.Value `json:"params,omitzero"`
	Result jsontext.Value `json:"result,omitzero"`
	Error  *CallError     `json:"error,omitzero"`
}

// StartAppServer starts `codex app-server args...` and completes its handshake.
// The process ends with ctx or with Close, which the caller must call.
func (c Codex) StartAppServer(ctx context.Context, args ...string) (*AppServer, error) {
	// When two Codex processes set up a new home at once, 0.156 lets one of them fail.
	const tries = 3
	for try := 1; ; try++ {
		s, err := c.startAppServer(ctx, args)
		if failure, ok := errors.AsType[*Error](err); !ok || try == tries || !strings.Contains(failure.Stderr, "sqlite state") {
			return s, err
		}
	}
}

func (c Codex) startAppServer(ctx context.Context, args []string) (*AppServer, error) {
	life, stop := context.WithCancel(ctx)
	s := &AppServer{
		cmd:      c.Command(life, append([]string{"app-server"}, args...)...),
		stop:     stop,
		incoming: make(chan message),
	}
	if err := s.start(); err != nil {
		stop()
		return nil, &Error{Command: "app-server", Err: err}
	}
	hello := jsontext.Value(`{"clientInfo":{"name":"jevctl","version":"1"},"capabilities":{"experimentalApi":true}}`)
	err := s.Call(ctx, "initialize", hello, nil)
	if err == nil {
		err = s.send(message{Method: "initialized"})
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *AppServer) start() (err error) {
	if s.stdin, err = s.cmd.StdinPipe(); err != nil {
		return err
	}
	// Unlike StdoutPipe, this lets Wait give up on a pipe that a grandchild holds.
	stdout, sink := io.Pipe()
	stderr := newStderr()
	s.cmd.Stdout, s.cmd.Stderr = sink, stderr
	if err := s.cmd.Start(); err != nil {
		return err
	}
	go func() {
		err := cmp.Or(s.cmd.Wait(), errors.New("exited"))
		sink.CloseWithError(&Error{Command: "app-server", Err: err, Stderr: withoutToken(stderr.String())})
	}()
	go s.read(stdout)
	return nil
}

func (s *AppServer) read(stdout *io.PipeReader) {
	defer close(s.incoming)
	defer stdout.Close()
	lines := bufio.NewScanner(stdout)
	lines.Buffer(nil, maxOutput)
	for lines.Scan() {
		var m message
		if decode(lines.Bytes(), &m) == nil {
			s.incoming <- m
		}
	}
	s.ended = lines.Err()
}

// Close ends the process and waits for it.
func (s *AppServer) Close() {
	defer s.stop()
	// The end of its input is Codex's cue to finish writing its files and exit.
	_ = s.stdin.Close()
	defer time.AfterFunc(stopGrace, s.stop).Stop()
	for range s.incoming {
		continue
	}
}

// Call sends a request and decodes its result into result, which may be nil.
// Notifications that arrive meanwhile are kept for [AppServer.Next].
func (s *AppServer) Call(ctx context.Context, method string, params, result any) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", method, err)
		}
	}()
	s.lastID++
	request := message{ID: fmt.Append(nil, s.lastID), Method: method}
	if request.Params, err = encode(params); err != nil {
		return err
	}
	// A failed write means that Codex has gone, and receive says why.
	_ = s.send(request)
	for {
		m, err := s.receive(ctx)
		switch {
		case err != nil:
			return err
		case m.Method != "":
			s.backlog = append(s.backlog, Notification{m.Method, m.Params})
			s.backlog = s.backlog[max(0, len(s.backlog)-maxBacklog):]
		case string(m.ID) != string(request.ID):
			// The answer to a call that was given up on.
		case m.Error != nil:
			return m.Error
		case result == nil:
			return nil
		default:
			return decode(m.Result, result)
		}
	}
}

// Next returns the oldest notification not yet returned, waiting for one.
func (s *AppServer) Next(ctx context.Context) (Notification, error) {
	if len(s.backlog) > 0 {
		next := s.backlog[0]
		s.backlog = s.backlog[1:]
		return next, nil
	}
	for {
		m, err := s.receive(ctx)
		if err != nil || m.Method != "" {
			return Notification{m.Method, m.Params}, err
		}
	}
}

// receive returns the next answer or notification. Codex's own requests, such
// as for an approval, are refused: nobody is here to grant anything.
func (s *AppServer) receive(ctx context.Context) (message, error) {
	const methodNotFound = -32601
	for {
		select {
		case <-ctx.Done():
			return message{}, ctx.Err()
		case m, ok := <-s.incoming:
			if !ok {
				return message{}, cmp.Or(ctx.Err(), s.ended)
			}
			if m.Method == "" || m.ID == nil {
				return m, nil
			}
			_ = s.send(message{ID: m.ID, Error: &CallError{methodNotFound, "jevctl answers no requests"}})
		}
	}
}

func (s *AppServer) send(m message) error {
	line, err := encode(m)
	if err == nil {
		_, err = s.stdin.Write(append(line, '\n'))
	}
	return err
}
