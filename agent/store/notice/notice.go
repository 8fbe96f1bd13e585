// Package notice holds messages that the user should hear once, inside Codex.
//
// The agent or a hook posts a notice, and the next hook whose reply the user can
// see delivers it. Notices are files in our home, so a sandboxed command can
// neither forge nor silence one, and a restart does not repeat one.
package notice

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"jevctl/agent/store/home"
)

const formatVersion = 1

// A notice's file has one of these endings. Delivering it is a rename, which
// only one of several hooks can win.
const (
	waitingSuffix   = ".waiting.json"
	deliveredSuffix = ".delivered.json"
)

// Notice is one message. It holds no prompt, command output or secret.
type Notice struct {
	// Topic names the subject, such as "routing". A topic has one notice at a time.
	Topic string `json:"topic"`
	// Text says what happened, with no full stop.
	Text string `json:"text"`
	// Fix is the next step, such as "run `jevctl router enable`", if there is one.
	Fix string `json:"fix,omitzero"`
}

// String is the notice as the user reads it.
func (n Notice) String() string {
	if n.Fix == "" {
		return n.Text
	}
	return n.Text + "; " + n.Fix
}

type file struct {
	SchemaVersion int    `json:"schema_version"`
	Notice        Notice `json:"notice"`
}

func folder(h home.Home) string { return h.Path("notices") }

func path(h home.Home, topic, suffix string) string {
	return filepath.Join(folder(h), url.QueryEscape(topic)+suffix)
}

func read(path string) (Notice, error) {
	var f file
	err := home.ReadJSON(path, &f, &f.SchemaVersion, formatVersion)
	return f.Notice, err
}

// Post replaces the notice on n's topic. Posting the same notice again changes
// nothing, whether or not it has been delivered.
func Post(h home.Home, n Notice) error {
	waiting := path(h, n.Topic, waitingSuffix)
	if old, err := read(waiting); err == nil && old == n {
		return nil
	}
	if old, err := read(path(h, n.Topic, deliveredSuffix)); err == nil && old == n {
		return remove(waiting)
	}
	return home.WriteJSON(waiting, file{formatVersion, n})
}

// Withdraw forgets a topic's notice because its cause is gone. If the cause
// returns, the user hears of it again.
func Withdraw(h home.Home, topic string) error {
	return errors.Join(remove(path(h, topic, waitingSuffix)), remove(path(h, topic, deliveredSuffix)))
}

func remove(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// Waiting reports whether Deliver has anything to return.
func Waiting(h home.Home) bool { return len(waitingNames(h)) > 0 }

// Deliver returns the notices that the user has not heard, and marks them as
// heard. Each goes to only one caller.
func Deliver(h home.Home) []Notice {
	var notices []Notice
	for _, name := range waitingNames(h) {
		delivered := filepath.Join(folder(h), strings.TrimSuffix(name, waitingSuffix)+deliveredSuffix)
		if os.Rename(filepath.Join(folder(h), name), delivered) != nil {
			continue
		}
		if n, err := read(delivered); err == nil {
			notices = append(notices, n)
		}
	}
	return notices
}

func waitingNames(h home.Home) []string {
	names, _ := fs.Glob(os.DirFS(folder(h)), "*"+waitingSuffix) // the pattern is valid
	return names
}

// Once reports whether something that holds until a time is news, and notes that it has been said.
// An end that has moved by less than an hour is the same end. What cannot be noted is
// not news, since it would then be said every time.
func Once(h home.Home, topic string, until time.Time) bool {
	var said struct {
		SchemaVersion int       `json:"schema_version"`
		Until         time.Time `json:"until"`
	}
	file := path(h, topic, ".said.json")
	if home.ReadJSON(file, &said, &said.SchemaVersion, formatVersion) == nil && until.Before(said.Until.Add(time.Hour)) {
		return false
	}
	said.SchemaVersion, said.Until = formatVersion, until
	return home.WriteJSON(file, said) == nil
}
