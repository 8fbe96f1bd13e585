// Command jevctl puts the Jev classifier between the Codex CLI and its models.
//
// This package parses flags and prints. Results go to stdout and all else to stderr.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"jevctl/agent/util/hint"
	"jevctl/hook/verify/view"
)

// The exit codes. `jevctl hook` always exits 0.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// errReported fails a command that has already said why.
var errReported = errors.New("failed")

// usageError is a mistake in the command line.
type usageError struct{ error }

func (u usageError) Unwrap() error { return u.error }

func main() {
	if err := view.Enter(); err != nil {
		fmt.Fprintln(os.Stderr, "jevctl:", err)
		os.Exit(exitFailed)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	os.Exit(run(ctx, &app{in: os.Stdin, out: os.Stdout, err: os.Stderr}, os.Args[1:]))
}

func run(ctx context.Context, a *app, args []string) int {
	a.interrupted, a.answers = ctx.Done(), bufio.NewReader(a.in)
	root := newRoot(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	switch _, misuse := errors.AsType[usageError](err); {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return exitFailed
	case misuse || !a.started:
		a.printError(hint.With(err, "%s", cmp.Or(hint.Next(err), "run `"+cmd.CommandPath()+" --help`")))
		return exitUsage
	}
	a.printError(err)
	if ctx.Err() != nil {
		return exitInterrupted
	}
	return exitFailed
}

func (a *app) printError(err error) {
	a.notef("jevctl: %v", err)
	if next := hint.Next(err); next != "" {
		a.notef("jevctl: hint: %s", next)
	}
}
