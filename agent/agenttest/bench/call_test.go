//go:build linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex"
)

// sizes are a thread's first call, a long thread and a very long one.
var sizes = []struct {
	name  string
	bytes int
}{{"50kB", 50_000}, {"500kB", 500_000}, {"5MB", 5_000_000}}

// source is real code, with its quotes and escapes, for tools to have printed.
var source = sync.OnceValue(func() (text []byte) {
	root, _ := exec.Command("go", "env", "GOROOT").Output()
	for _, pattern := range []string{"net/*/*.go", "go/*/*.go", "encoding/*/*.go"} {
		files, _ := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "src", pattern))
		for _, file := range files {
			data, _ := os.ReadFile(file)
			text = append(text, data...)
		}
	}
	return text
})

const firstTurn = "turn-000000000000"

var turns atomic.Int64

// call is a request in Codex's shape, after many tool steps. It serves one goroutine.
type call struct {
	header http.Header
	body   []byte
	turnAt []int
}

func newCall(b testing.TB, size int) *call {
	random, text := rand.New(rand.NewPCG(1, uint64(size))), source()
	if len(text) < 1<<20 {
		b.Fatal("the Go installation has no source files")
	}
	var items []json.RawMessage
	for total, at := 0, 0; total < size-2000; {
		n := min(500+random.IntN(8000), size-total)
		at = (at + n) % (len(text) - 10_000)
		id := fmt.Sprint("call_", len(items))
		// In code mode a command's result is JSON inside the output's JSON string.
		printed, _ := json.Marshal(string(text[at : at+n*3/4]))
		output, _ := json.Marshal(fmt.Sprintf(`{"exit_code":0,"output":%s}`, printed))
		step := []json.RawMessage{
			agenttest.ToolStep(id, "cat file", 0)[0],
			fmt.Appendf(nil, `{"type":"custom_tool_call_output","call_id":%q,"output":[{"type":"input_text","text":%s}]}`, id, output),
		}
		items, total = append(items, step...), total+len(step[0])+len(step[1])
	}
	c := new(call)
	c.header, c.body = agenttest.Call{Turn: firstTurn, Prompt: "Find out why the build of " + firstTurn + " is slow.", Items: items}.Build(agenttest.APIKey)
	// Go's encoder escapes these, and Codex's does not.
	c.body = []byte(strings.NewReplacer(`\\u003c`, "<", `\\u003e`, ">", `\\u0026`, "&").Replace(string(c.body)))
	for at := 0; ; at += len(firstTurn) {
		n := bytes.Index(c.body[at:], []byte(firstTurn))
		if n < 0 {
			return c
		}
		at += n
		c.turnAt = append(c.turnAt, at)
	}
}

func (c *call) clone() *call { return &call{c.header.Clone(), slices.Clone(c.body), c.turnAt} }

// newTask moves the call to a task and a prompt of its own, so that no answer of Jev's can be reused.
func (c *call) newTask() { c.setTurn(fmt.Sprintf("turn-%012d", 1e9+turns.Add(1))) }

func (c *call) setTurn(turn string) {
	const metadata = "X-Codex-Turn-Metadata"
	old := string(c.body[c.turnAt[0]:][:len(firstTurn)])
	c.header.Set(metadata, strings.ReplaceAll(c.header.Get(metadata), old, turn))
	for _, at := range c.turnAt {
		copy(c.body[at:], turn)
	}
}

// BenchmarkReadCall is the one pass that the gateway makes over a body, for a thread's first call and for its later ones.
func BenchmarkReadCall(b *testing.B) {
	for _, size := range sizes {
		c := newCall(b, size.bytes)
		for name, reader := range map[string]func() *codex.Reader{"first": codex.NewReader, "repeated": sync.OnceValue(codex.NewReader)} {
			b.Run(size.name+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(c.body)))
				b.ReportAllocs()
				for b.Loop() {
					if _, err := reader().ReadCall(c.header, c.body); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
