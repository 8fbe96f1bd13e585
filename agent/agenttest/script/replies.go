package script

import (
	"flag"
	"fmt"
	"strconv"
	"strings"

	"jevctl/agent/agenttest"
)

func (w *world) reply(args []string) {
	var flags flag.FlagSet
	always, hold := flags.Bool("always", false, ""), flags.String("hold", "", "")
	tokens, model := flags.Int("tokens", 0, ""), flags.String("as", "", "")
	kind, words := w.parse(&flags, args)
	reply := w.answer(words)
	reply.Gate, reply.Model = w.gate(*hold), *model
	if *tokens > 0 {
		reply.Usage = &agenttest.Usage{Input: *tokens}
	}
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
	case "escalate/2":
		return agenttest.Escalate(args[0], args[1])
	case "add-file/2":
		return agenttest.AddFile(args[0], args[1])
	case "code/1":
		return agenttest.Code(args[0])
	case "spawn/2":
		return agenttest.Spawn(args[0], args[1])
	case "await/0":
		return agenttest.AwaitAgents()
	case "allow/0":
		return agenttest.Allow()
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
	always, hold := flags.Bool("always", false, ""), flags.String("hold", "", "")
	probability, fault := flags.Float64("p", 0, ""), flags.String("fault", "", "")
	kind, words := w.parse(&flags, args)
	reply := agenttest.JevReply{
		Probability: *probability, Gate: w.gate(*hold), Fault: agenttest.Fault(*fault), Nouls: map[string]float64{},
	}
	for _, word := range words {
		switch id, value, isNoul := strings.Cut(word, "="); {
		case isNoul:
			noul, err := strconv.ParseFloat(value, 64)
			w.ts.Check(err)
			reply.Nouls[id] = noul
		case word == "harmless":
			reply.Labels = append(reply.Labels, agenttest.Harmless().Labels...)
		default:
			reply.Labels = append(reply.Labels, word)
		}
	}
	if *always {
		w.Jev.Always(kind, reply)
	} else {
		w.Jev.Script(kind, reply)
	}
}
