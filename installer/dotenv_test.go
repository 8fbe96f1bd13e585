package installer

import (
	"bytes"
	"maps"
	"testing"
)

const sampleDotenv = `# HTTP_PROXY=commented
PLAIN=a#b # note
export SPACED = "two words"
LITERAL='${PLAIN}'
JOINED="${PLAIN},$FROM_SHELL,\$5"
EMPTY=
LINES="one
INSIDE=two"
not an assignment
CODEX_HOME=/elsewhere
WINDOWS=crlf` + "\r\n"

func TestLoadDotenv(t *testing.T) {
	t.Setenv("FROM_SHELL", "shell")
	want := environment{
		"PLAIN": "a#b", "SPACED": "two words", "LITERAL": "${PLAIN}", "JOINED": "a#b,shell,$5",
		"EMPTY": "", "LINES": "one\nINSIDE=two", "WINDOWS": "crlf",
	}
	if got := loadDotenv([]byte(sampleDotenv)); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzExemptionIsRemovedWithoutATrace(f *testing.F) {
	for _, seed := range []string{sampleDotenv, "", "\n", "A=1", "A=1\r", "\ufeffA=1\r\n\r\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if bytes.Contains(text, []byte(exemption)) {
			t.Skip("it is ours already")
		}
		edited := withExemption(text)
		loadDotenv(edited)
		if got, found := withoutExemption(edited); !found || !bytes.Equal(got, text) {
			t.Errorf("%q became %q", text, got)
		}
	})
}
