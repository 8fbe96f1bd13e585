// Package script gives testscripts an [agenttest.Machine] and commands for it.
//
// $WORK is the project. $CODEX_DIR and $JEVCTL_DIR are the two homes;
// $OPENAI_URL, $JEV_URL and $JEV_KEY belong to the scripted servers; $LUNA,
// $TERRA and $SOL are the tiers' "model:effort".
//
//	install [KEY=VALUE...]        install with no service, apply settings, start the agent
//	set KEY=VALUE...              change settings and wait for the agent
//	agent start [NAME=value...] | stop
//	trust-hooks                   trust every hook, as the user would
//	codex-config KEY TOML         set a top-level key of Codex's config; '' removes it
//
//	reply [-always] [-hold GATE] KIND ANSWER
//	    KIND    main, subagent, guardian, compaction, judge or other
//	    ANSWER  say TEXT | shell CMD | escalate CMD | code SCRIPT | add-file PATH TEXT |
//	            spawn NAME TASK | await | deny WHY | fail STATUS CODE
//	jev [-always] [-fault FAULT] KIND [LABEL...]
//	    KIND    route, review or other
//	    LABEL   an option or tier to pick, or "harmless" for a clear review
//	follow-probe                  answer as a model that does what `router probe` asks
//	held GATE, release GATE       wait until a reply is held; let it go on
//
// These wait for N entries, then print a line for each, for stdout and cmp:
//
//	requests [-n N] KIND [PATH...]                  the pair, or gjson paths of the body
//	jev-requests [-n N] KIND [PATH...]              the body, or paths of it
//	records [-n N] KIND [FIELD=VALUE...] [FIELD...] the record, or fields of it
package script

import (
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"jevctl/agent/agenttest"
	"jevctl/agent/store/record"
)

// world is the state of one running script.
type world struct {
	*agenttest.Machine
	t     agenttest.TB
	ts    *testscript.TestScript
	gates map[string]*agenttest.Gate
}

type worldKey struct{}

// Setup builds the script's machine.
func Setup(env *testscript.Env, t agenttest.TB, options agenttest.Options) {
	options.Project = env.WorkDir
	m := agenttest.NewMachine(t, options)
	m.LinkJevctl()
	env.Values[worldKey{}] = &world{Machine: m, t: t, gates: map[string]*agenttest.Gate{}}
	env.Vars = append(append(env.Vars, m.Env...),
		"CODEX_DIR="+m.Paths.Codex, "JEVCTL_DIR="+m.Paths.Dir,
		"OPENAI_URL="+m.OpenAI.URL, "JEV_URL="+m.Jev.URL, "JEV_KEY="+agenttest.JevKey,
		"LUNA="+m.Tier("luna"), "TERRA="+m.Tier("terra"), "SOL="+m.Tier("sol"))
}

// Commands returns the commands that the package comment lists.
func Commands() map[string]func(*testscript.TestScript, bool, []string) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	add := func(name string, minArgs int, run func(*world, []string)) {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated || len(args) < minArgs {
				ts.Fatalf("%s takes at least %d arguments and no !", name, minArgs)
			}
			w := ts.Value(worldKey{}).(*world)
			w.ts = ts
			run(w, args)
		}
	}
	add("install", 0, func(w *world, args []string) { w.Install(args...) })
	add("set", 1, func(w *world, args []string) { w.Set(args...) })
	add("agent", 1, (*world).agent)
	add("trust-hooks", 0, func(w *world, _ []string) { w.TrustHooks() })
	add("codex-config", 2, func(w *world, args []string) { w.SetCodexConfig(args[0], args[1]) })
	add("reply", 2, (*world).reply)
	add("jev", 1, (*world).jev)
	add("follow-probe", 0, func(w *world, _ []string) { w.OpenAI.FollowProbe() })
	add("held", 1, func(w *world, args []string) { w.gate(args[0]).Wait(w.t) })
	add("release", 1, func(w *world, args []string) { w.gate(args[0]).Release() })
	add("requests", 1, (*world).requests)
	add("jev-requests", 1, (*world).jevRequests)
	add("records", 1, (*world).records)
	return commands
}

func (w *world) agent(args []string) {
	switch args[0] {
	case "start":
		w.StartAgent(args[1:]...)
	case "stop":
		w.Agent().Stop()
	default:
		w.ts.Fatalf("agent takes start or stop")
	}
}

func (w *world) gate(name string) *agenttest.Gate {
	if name != "" && w.gates[name] == nil {
		w.gates[name] = agenttest.NewGate()
	}
	return w.gates[name]
}

// parse reads the flags, and returns the KIND after them and what follows it.
func (w *world) parse(flags *flag.FlagSet, args []string) (agenttest.Kind, []string) {
	flags.SetOutput(io.Discard)
	w.ts.Check(flags.Parse(args))
	if flags.NArg() == 0 {
		w.ts.Fatalf("the kind is missing")
	}
	return agenttest.Kind(flags.Arg(0)), flags.Args()[1:]
}

// listing parses the arguments of a command that lists, and empties stdout even
// if there turns out to be nothing to list.
func (w *world) listing(args []string) (n int, kind agenttest.Kind, rest []string) {
	var flags flag.FlagSet
	flags.IntVar(&n, "n", 0, "")
	kind, rest = w.parse(&flags, args)
	fmt.Fprint(w.ts.Stdout())
	return n, kind, rest
}

func (w *world) requests(args []string) {
	n, kind, paths := w.listing(args)
	for _, r := range w.OpenAI.WaitRequests(kind, n) {
		w.printLine(r.Pair(), r.Get, paths)
	}
}

func (w *world) jevRequests(args []string) {
	n, kind, paths := w.listing(args)
	for _, r := range w.Jev.WaitRequests(kind, n) {
		w.printLine(string(r.Body), r.Get, paths)
	}
}

func (w *world) records(args []string) {
	n, kind, rest := w.listing(args)
	var filters, fields []string
	for _, arg := range rest {
		if strings.Contains(arg, "=") {
			filters = append(filters, arg)
		} else {
			fields = append(fields, arg)
		}
	}
	for _, r := range w.WaitRecords(record.Kind(kind), n, filters...) {
		w.printLine(r.Raw, r.Get, fields)
	}
}

// printLine prints the values at paths, with "-" for a missing one, or else whole.
func (w *world) printLine(whole string, get func(string) gjson.Result, paths []string) {
	values := make([]string, len(paths))
	for i, path := range paths {
		values[i] = "-"
		if value := get(path); value.Exists() {
			values[i] = value.String()
		}
	}
	if len(paths) > 0 {
		whole = strings.Join(values, " ")
	}
	fmt.Fprintln(w.ts.Stdout(), strings.TrimSpace(whole))
}
