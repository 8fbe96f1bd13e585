package keystore

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	const key = "made-up_Key.1=="
	for _, text := range []string{
		key, key + "\n", "\ufeff" + key + "\r\n", "  " + key + "\u00a0\n\n", `"` + key + `"`,
		"Bearer " + key, "TYPESAFE_API_KEY=" + key, "export TYPESAFE_API_KEY='" + key + "'\n",
	} {
		if got, err := Parse(text); got != key {
			t.Errorf("Parse(%q) = %q, %v", text, got, err)
		}
	}
	for text, cause := range map[string]string{
		"\n":                     "empty",
		key + "\n" + key:         "line break",
		"\xff\xfem\x00a\x00":     "UTF-16",
		"“" + key + "”":          "ASCII",
		strings.Repeat(key, 200): "longer",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), key) {
			t.Errorf("Parse(%.30q): %v; want %q, without the key", text, err, cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("export TYPESAFE_API_KEY='made-up'\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := Parse(text); err == nil && (key == "" || !strings.Contains(text, key) || strings.ContainsAny(key, " \r\n\x00")) {
			t.Errorf("Parse(%q) = %q, which cannot go into a header", text, key)
		}
	})
}
