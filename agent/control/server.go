package control

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"time"

	"github.com/go-json-experiment/json"
)

const (
	maxConnections = 64
	// connectionLife keeps a silent caller from holding one of those places.
	connectionLife = 5 * time.Second
)

// Handler serves one operation. request is the JSON line as sent, without its
// newline, and ctx ends when the caller hangs up. The result is sent as JSON.
type Handler func(ctx context.Context, request []byte) (result any, err error)

// Listen replaces any socket left at that path. The caller must hold the agent's
// lock, which is what proves that an old socket is dead.
func Listen(socket string) (net.Listener, error) {
	if err := os.Remove(socket); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var listener *net.UnixListener
	err := viaShortPath(socket, func(path string) (err error) {
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		return err
	})
	if err != nil {
		return nil, err
	}
	// By the time this process closes the socket, the path may be its successor's.
	listener.SetUnlinkOnClose(false)
	return listener, os.Chmod(socket, 0o600)
}

// Serve answers callers until the listener is closed.
func Serve(listener net.Listener, handlers map[string]Handler) {
	places := make(chan struct{}, maxConnections)
	for {
		places <- struct{}{}
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		go func() {
			defer func() { <-places }()
			if err != nil { // out of file descriptors, which passes
				time.Sleep(time.Second)
				return
			}
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(connectionLife))
			var r reply
			if r.Result, err = answer(conn, handlers); err != nil {
				r = reply{Error: err.Error()}
			}
			if text, err := json.Marshal(r); err == nil {
				_, _ = conn.Write(append(text, '\n'))
			}
		}()
	}
}

func answer(conn net.Conn, handlers map[string]Handler) (result []byte, err error) {
	defer func() {
		if recover() != nil {
			err = errors.New("the agent failed on this request")
		}
	}()
	in := bufio.NewReader(io.LimitReader(conn, maxLine))
	op, _ := in.ReadSlice('\n')
	handle := handlers[string(bytes.TrimSpace(op))]
	request, err := in.ReadBytes('\n')
	if err != nil {
		return nil, fmt.Errorf("a request is two lines of at most %d bytes", maxLine)
	}
	if handle == nil {
		return nil, errors.New("the running process does not serve this operation")
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = conn.Read(make([]byte, 1))
		cancel()
	}()
	value, err := handle(ctx, request[:len(request)-1])
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
