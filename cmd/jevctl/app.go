package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"
)

// app is the streams that a command talks through.
type app struct {
	in       io.Reader
	out, err io.Writer
	// started is set once the command line has been accepted.
	started bool
	answers *bufio.Reader
	// interrupted is closed by Ctrl-C.
	interrupted <-chan struct{}
}

// printf writes one line of the result.
func (a *app) printf(format string, args ...any) { fmt.Fprintf(a.out, format+"\n", args...) }

// notef writes one line that is not the result.
func (a *app) notef(format string, args ...any) { fmt.Fprintf(a.err, format+"\n", args...) }

// printJSON writes the result as indented JSON, without holding all of the text.
func (a *app) printJSON(v any) error {
	out := bufio.NewWriter(a.out)
	return errors.Join(json.MarshalEncode(jsontext.NewEncoder(out, jsontext.WithIndent("  ")), v, json.Deterministic(true)), out.Flush())
}

// interactive reports whether a person is there to answer.
func (a *app) interactive() bool { return isTerminal(a.in) && isTerminal(a.err) }

// confirm asks a question whose default is no. Without a terminal it does not ask.
func (a *app) confirm(question string) bool {
	select {
	case <-a.interrupted:
		return false
	default:
	}
	if !a.interactive() {
		return false
	}
	if a.answers == nil {
		a.answers = bufio.NewReader(a.in)
	}
	fmt.Fprintf(a.err, "%s [y/N] ", question)
	typed := make(chan string, 1)
	go func() {
		answer, _ := a.answers.ReadString('\n')
		typed <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case <-a.interrupted:
		a.notef("")
		return false
	case answer := <-typed:
		return answer == "y" || answer == "yes"
	}
}

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// colour reports whether w may be sent colour codes.
func colour(w io.Writer) bool {
	return os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && isTerminal(w)
}
