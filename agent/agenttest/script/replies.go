package script

import (
	"flag"
	"fmt"
	"slices"
	"strconv"

	"jevctl/agent/agenttest"
)

func (w *world) reply(args []string) {
	var flags flag.FlagSet
	always, hold := flags.Bool("always", false, ""), flags.String("hold", "", "")
	kind, words := w.parse(&flags, args)
	reply := w.answer(words)
	reply.Gate = w.gate(*hold)
	if *always {
		w.OpenAI.Always(kind, reply)
	} else {
		w.OpenAI.Script(kind, reply)
	}
}

func (w *world) answer(words []string) (reply agenttest.Reply) {
	if len(words) == 0 {
		w.ts.Fatalf("the answer is missing")
	}
	switch args := words[1:]; fmt.Sprint(words[0], "/", len(args)) {
	case "say/1":
		return agenttest.Say(args[0])
	case "shell/1":
		return agenttest.Shell(args[0])
	case "escalate/1":
		return agenttest.Escalate(args[0], "it needs more than the sandbox gives")
	case "code/1":
		return agenttest.Code(args[0])
	case "add-file/2":
		return agenttest.AddFile(args[0], args[1])
	case "spawn/2":
		return agenttest.Spawn(args[0], args[1])
	case "await/0":
		return agenttest.AwaitAgents()
	case "deny/1":
		return agenttest.Deny(args[0])
	case "fail/2":
		status, err := strconv.Atoi(args[0])
		w.ts.Check(err)
		return agenttest.Fail(status, args[1], "scripted")
	}
	w.ts.Fatalf("no answer has the form %q", words)
	return reply
}

func (w *world) jev(args []string) {
	var flags flag.FlagSet
	always, fault := flags.Bool("always", false, ""), flags.String("fault", "", "")
	kind, labels := w.parse(&flags, args)
	reply := agenttest.Choose(labels...)
	if slices.Contains(labels, "harmless") {
		reply = agenttest.Harmless()
	}
	reply.Fault = agenttest.Fault(*fault)
	if *always {
		w.Jev.Always(kind, reply)
	} else {
		w.Jev.Script(kind, reply)
	}
}
