// Command jevctl puts the Jev classifier between the Codex CLI and its models.
//
// This package parses flags and prints. Results go to stdout and all else to stderr.
package main

import (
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
	a.interrupted = ctx.Done()
	root := newRoot(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if errors.Is(err, errReported) {
		return exitFailed
	}
	code, next := exitFailed, hint.Next(err)
	if _, misuse := errors.AsType[usageError](err); misuse || !a.started {
		code = exitUsage
		if next == "" {
			next = fmt.Sprintf("run `%s --help`", cmd.CommandPath())
		}
	} else if ctx.Err() != nil {
		code = exitInterrupted
	}
	a.printError(err, next)
	return code
}

func (a *app) printError(err error, next string) {
	a.notef("jevctl: %v", err)
	if next != "" {
		a.notef("jevctl: hint: %s", next)
	}
}
