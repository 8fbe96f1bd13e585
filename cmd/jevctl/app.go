package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/term"

	"jevctl/agent/store/home"
)

// app is what every command works with.
type app struct {
	in       io.Reader
	out, err io.Writer
	// started is set once the command line has been accepted.
	started bool
	// home is set from then on, for each command that has a use for it.
	home home.Home
	// json is set by --json.
	json    bool
	answers *bufio.Reader
	// interrupted is closed by Ctrl-C, and inputEnded is set by Ctrl-D. No question is asked after either.
	interrupted <-chan struct{}
	inputEnded  bool
}

// printf writes one line of the result.
func (a *app) printf(format string, args ...any) { fmt.Fprintf(a.out, format+"\n", args...) }

// notef writes one line that is not the result.
func (a *app) notef(format string, args ...any) { fmt.Fprintf(a.err, format+"\n", args...) }

// printResult writes the result as JSON if that was asked for, and otherwise leaves it to asText.
func (a *app) printResult(result any, asText func()) error {
	if a.json {
		return a.printJSON(result)
	}
	asText()
	return nil
}

// printJSON writes the result as indented JSON, without holding all of the text.
func (a *app) printJSON(v any) error {
	out := bufio.NewWriter(a.out)
	return errors.Join(json.MarshalEncode(jsontext.NewEncoder(out, jsontext.WithIndent("  ")), v, json.Deterministic(true)), out.Flush())
}

// interactive reports whether a person is there to answer.
func (a *app) interactive() bool { return isTerminal(a.in) && isTerminal(a.err) }

func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// colour reports whether w may be sent colour codes.
func colour(w io.Writer) bool {
	return os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && isTerminal(w)
}
