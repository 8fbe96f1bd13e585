package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"jevctl/agent/agenttest"
	"jevctl/agent/agenttest/script"
)

// TestScripts runs testdata/scripts, each on a throwaway machine. The package
// [script] describes the commands that they can use.
//
// A first line such as "#! codex=new,old login=apikey,chatgpt transport=http"
// runs a script once for each combination. Without codex=, Codex is not installed.
func TestScripts(t *testing.T) {
	t.Parallel()
	files, err := filepath.Glob("../../testdata/scripts/*.txtar")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			for _, variant := range variants(t, file) {
				testscript.RunT(namedRun{t, strings.Join(variant, ",")}, testscript.Params{
					Files:              []string{file},
					RequireUniqueNames: true,
					UpdateScripts:      os.Getenv("UPDATE_SCRIPTS") != "",
					Setup: func(env *testscript.Env) error {
						options, err := machineOptions(variant)
						if err == nil {
							script.Setup(env, env.T().(namedRun).T, options)
						}
						return err
					},
					Cmds: script.Commands(),
					Condition: func(condition string) (bool, error) {
						_, err := machineOptions([]string{condition})
						return slices.Contains(variant, condition), err
					},
				})
			}
		})
	}
}

// variants returns each combination of the settings in a script's first line.
func variants(t *testing.T, file string) [][]string {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	all := [][]string{nil}
	first, _, _ := strings.Cut(string(text), "\n")
	axes, ok := strings.CutPrefix(first, "#!")
	if !ok {
		return all
	}
	for axis := range strings.FieldsSeq(axes) {
		name, values, _ := strings.Cut(axis, "=")
		var grown [][]string
		for _, variant := range all {
			for value := range strings.SplitSeq(values, ",") {
				grown = append(grown, append(slices.Clone(variant), name+"="+value))
			}
		}
		all = grown
	}
	return all
}

func machineOptions(variant []string) (options agenttest.Options, err error) {
	for _, setting := range variant {
		switch setting {
		case "codex=new":
			options.Codex = agenttest.NewCodex
		case "codex=old":
			options.Codex = agenttest.OldCodex
		case "login=chatgpt":
			options.Login = agenttest.ChatGPT
		case "transport=http":
			options.HTTPOnly = true
		case "login=apikey", "transport=websocket":
		default:
			return options, fmt.Errorf("unknown setting %q", setting)
		}
	}
	return options, nil
}

// namedRun names a script's subtest after its variant.
type namedRun struct {
	*testing.T
	variant string
}

func (n namedRun) Run(name string, f func(testscript.T)) {
	if n.variant != "" {
		name = n.variant
	}
	n.T.Run(name, func(t *testing.T) { f(namedRun{T: t}) })
}

func (namedRun) Verbose() bool { return testing.Verbose() }
