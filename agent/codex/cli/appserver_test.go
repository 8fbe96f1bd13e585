//go:build unix

package cli

import (
	"os"
	"path/filepath"
	"testing"
)

func TestACallTakesOnlyItsOwnAnswer(t *testing.T) {
	program := filepath.Join(t.TempDir(), "codex")
	script := `#!/bin/sh
echo '{"id":"wrapper","message":"starting"}'
read -r hello && echo '{"id":1,"result":{}}'
read -r initialized && read -r call && echo '{"id":2,"result":{"account":{"type":"chatgpt"}}}'
cat >/dev/null`
	if err := os.WriteFile(program, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	server, err := Codex{Path: program}.StartAppServer(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if account, err := server.Account(t.Context()); account.Type != "chatgpt" {
		t.Errorf("got %+v, %v", account, err)
	}
}
