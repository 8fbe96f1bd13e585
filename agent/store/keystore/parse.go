package keystore

import (
	"errors"
	"fmt"
	"strings"

	"jevctl/agent/util/bom"
)

// MaxKeyBytes is far above any real key, and within what every backend holds.
const MaxKeyBytes = 2048

// Parse returns the key in text, as it was pasted or saved: a byte order mark,
// white space, quotes, "Bearer" and the rest of an env file's line are dropped.
// Its errors never quote the text.
func Parse(text string) (string, error) {
	key := strings.TrimSpace(bom.Trim(text))
	key = strings.TrimPrefix(strings.TrimPrefix(key, "export "), Variable+"=")
	if n := len(key); n >= 2 && key[0] == key[n-1] && (key[0] == '"' || key[0] == '\'') {
		key = key[1 : n-1]
	}
	key = strings.TrimPrefix(key, "Bearer ")
	switch {
	case key == "":
		return "", errors.New("the key is empty")
	case len(key) > MaxKeyBytes:
		return "", fmt.Errorf("the key is longer than %d bytes", MaxKeyBytes)
	case strings.Contains(key, "\x00"):
		return "", errors.New("the key looks like UTF-16 text; save it as UTF-8")
	case strings.ContainsAny(key, " \t\r\n"):
		return "", errors.New("the key has a space or a line break inside it")
	case strings.ContainsFunc(key, func(r rune) bool { return r < '!' || r > '~' }):
		return "", errors.New("the key has a character that is not printable ASCII")
	}
	return key, nil
}
