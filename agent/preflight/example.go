package preflight

import (
	_ "embed"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

//go:embed example.json
var example string

// Example returns a complete, made-up envelope that asks to remove the folder "build" in workspace.
func Example(workspace string) []byte {
	once := escape(workspace)
	// The action also stands inside a message, as JSON within JSON.
	return []byte(strings.NewReplacer(`/path/to/project\"`, escape(once)+`\"`, "/path/to/project", once).Replace(example))
}

func escape(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // invalid UTF-8 is replaced
	return string(quoted[1 : len(quoted)-1])
}
