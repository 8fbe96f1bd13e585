package main

import (
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"jevctl/agent/agenttest"
)

// terminal runs commands on the machine and shows them as its user would see them.
type terminal struct {
	*agenttest.Machine
	ctx      context.Context
	t        agenttest.TB
	out      io.Writer
	headings int
}

func (t *terminal) heading(title, explanation string) {
	t.headings++
	line := fmt.Sprintf("%d. %s", t.headings, title)
	fmt.Fprintf(t.out, "\n%s\n%s\n%s\n\n", line, strings.Repeat("-", len(line)), explanation)
}

// show prints text indented, with the throwaway home called what it stands for.
func (t *terminal) show(text string) {
	for line := range strings.Lines(strings.ReplaceAll(text, t.Home, "~")) {
		fmt.Fprintln(t.out, strings.TrimRight("  "+line, " \n"))
	}
}

// run shows a command and runs it. It must succeed.
func (t *terminal) run(name string, args ...string) agenttest.Result {
	if t.ctx.Err() != nil {
		t.t.Fatalf("interrupted")
	}
	words := []string{"$", name}
	for _, arg := range args {
		if strings.ContainsAny(arg, ` "[`) {
			arg = "'" + arg + "'"
		}
		words = append(words, arg)
	}
	fmt.Fprintln(t.out, strings.Join(words, " "))
	return t.Start(t.Command(name, args...)).Succeed()
}

// jevctl runs a command and shows all that it prints.
func (t *terminal) jevctl(args ...string) {
	result := t.run("jevctl", args...)
	t.show(result.Stdout + result.Stderr)
}

// codex runs a task in which the scripted model takes those steps, and shows its last message.
func (t *terminal) codex(prompt string, steps ...agenttest.Reply) {
	t.OpenAI.Script(agenttest.Main, steps...)
	t.show(t.run("codex", "exec", prompt).Stdout)
}

// table shows rows of tab-separated cells.
func (t *terminal) table(rows []string) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(rows, "\n"))
	_ = w.Flush()
	t.show("\n" + text.String())
}

func (t *terminal) expect(ok bool, what string) {
	if !ok {
		t.t.Fatalf("expected %s", what)
	}
}
