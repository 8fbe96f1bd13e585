package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/containerd/console"

	"jevctl/agent/store/keystore"
)

var errInterrupted = errors.New("interrupted")

// confirm asks a question whose default is no. Without a terminal it does not ask.
func (a *app) confirm(question string) bool {
	for ; a.interactive() && !a.inputEnded; question = "Please answer y or n." {
		answer, err := a.readLine(question + " [y/N] ")
		if err != nil {
			a.notef("")
			return false
		}
		switch strings.ToLower(strings.TrimSpace(answer)) {
		case "y", "yes":
			return true
		case "", "n", "no":
			return false
		}
	}
	return false
}

// readSecret reads a line that the terminal does not show, or all of a pipe.
func (a *app) readSecret(prompt string) (string, error) {
	if !isTerminal(a.in) {
		return a.await(func() (string, error) {
			text, err := io.ReadAll(io.LimitReader(a.in, 2*keystore.MaxKeyBytes))
			return string(text), err
		})
	}
	// Not term.ReadPassword, which waits on after Ctrl-D.
	terminal, err := console.ConsoleFromFile(a.in.(*os.File))
	if err == nil {
		err = terminal.DisableEcho()
	}
	if err != nil {
		return "", err
	}
	defer func() { _ = terminal.Reset() }()
	defer a.notef("")
	text, err := a.readLine(prompt)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return text, err
}

func (a *app) readLine(prompt string) (string, error) {
	select {
	case <-a.interrupted:
		return "", errInterrupted
	default:
	}
	fmt.Fprint(a.err, prompt)
	line, err := a.await(func() (string, error) { return a.answers.ReadString('\n') })
	a.inputEnded = err != nil
	return line, err
}

// await gives up on a read when the user interrupts it.
func (a *app) await(read func() (string, error)) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = read()
		done <- err
	}()
	select {
	case <-a.interrupted:
		return "", errInterrupted
	case err := <-done:
		return text, err
	}
}
