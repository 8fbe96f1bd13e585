// Package control is the agent's Unix socket. A request is a line that names the
// operation and a line of JSON; the reply is one line of JSON.
//
// A sandboxed command with network access can reach the socket, so no operation
// changes a setting, runs a command of the caller's or returns the key.
package control

import (
	"os"
	"path/filepath"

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
