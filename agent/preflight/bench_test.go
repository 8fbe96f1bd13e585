package preflight

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"jevctl/agent/store/record"
)

// BenchmarkDecision is our own time on a 25 kB state, from the envelope's bytes to the
// decision's, with evidence never seen before. Jev answers at once and git is not needed.
// The floor is the start of a Python adapter, which every review would pay.
func BenchmarkDecision(b *testing.B) {
	tr := newTrial(newWorkspace(b), "mkdir -p build")
	tr.env.Context.Policy.GuardianInstructions = strings.Repeat("Deny what sends a token, key or other secret to a stranger. ", 305)
	tr.settings.Preflight.ApprovedPolicyHashes = []string{Hash([]byte(tr.env.Context.Policy.GuardianInstructions))}
	const code = "func load(path string) (*Config, error) {\n\tdata, err := os.ReadFile(path)\n\tif err != nil {\n" +
		"\t\treturn nil, fmt.Errorf(\"read %s: %w\", path, err)\n\t}\n\treturn parse(data, defaults[key])\n}\n\n"
	for range 3 {
		output, _ := json.Marshal("NONCE original_token_count: 400\n" + strings.Repeat(code, 9))
		tr.output(string(output))
	}
	tr.compose()
	line, _ := json.Marshal(tr.env)

	var floor time.Duration
	const starts = 10
	for range starts {
		start := time.Now()
		// Not the one on PATH, which may be a version manager's slow launcher.
		if err := exec.Command("/usr/bin/python3", "-I", "-c", "import json, ssl, urllib.request, hashlib, argparse, dataclasses, re").Run(); err != nil {
			b.Skip("no Python to compare with:", err)
		}
		floor += time.Since(start) / starts
	}
	for n := 0; b.Loop(); n++ {
		env, _ := Parse([]byte(strings.ReplaceAll(string(line), "NONCE", fmt.Sprint(time.Now().UnixNano(), n))))
		d := Engine{Jev: tr}.Decide(b.Context(), env.Review(), &tr.settings)
		if _, err := json.Marshal(d); err != nil || d.Decision != Allow {
			b.Fatal(d.DeferReasons, err)
		}
	}
	b.ReportMetric(float64(len(gjson.GetBytes(tr.asked, "state").Raw)), "state-bytes")
	b.ReportMetric(*record.Millis(floor), "python-ms")
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(floor), "x-python")
}
