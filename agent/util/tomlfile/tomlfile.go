// Package tomlfile reads the TOML files that users write. A key for which the
// target has no field is an error, and every error names its line.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"jevctl/agent/util/bom"
	"jevctl/agent/util/bounded"
)

const maxSize = 16 << 20

// UnknownKeyError is a key for which the target has no field.
type UnknownKeyError struct {
	Line int
	// Key is the dotted name.
	Key string
}

func (e *UnknownKeyError) Error() string {
	return fmt.Sprintf("line %d: unknown key %q", e.Line, e.Key)
}

// ReadText returns the text of the file at path.
func ReadText(path string) ([]byte, error) { return bounded.ReadWhole(path, maxSize) }

// Read decodes the file at path into target.
func Read(path string, target any) error {
	data, err := ReadText(path)
	if err != nil {
		return err
	}
	if err := Decode(data, target); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Decode decodes a file's text into target.
func Decode(data []byte, target any) error {
	data = bom.Trim(data)
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return errors.New("the file is not saved as UTF-8, which TOML requires")
	}
	err := toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(target)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		line, _ := unknown.Errors[0].Position()
		return &UnknownKeyError{line, strings.Join(unknown.Errors[0].Key(), ".")}
	}
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return fmt.Errorf("line %d: %s", line, cause(syntax, strings.Split(string(data)+"\n", "\n")[line-1]))
	}
	return err
}

// cause names the slips that the library's message hides. It never quotes the
// line, which may hold a password.
func cause(err *toml.DecodeError, line string) string {
	message := strings.TrimPrefix(err.Error(), "toml: ")
	if found, ok := strings.CutPrefix(message, "cannot decode TOML "); ok {
		kind, _, _ := strings.Cut(found, " into ")
		return "this key takes no " + kind + "; a number has no quotes, and a list has brackets"
	}
	for _, slip := range []struct{ signs, cause string }{
		{"\r", "its line end is a lone CR"},
		{"\u00a0", "it has a no-break space"},
		{"“”‘’", "it has curly quotes"},
	} {
		if strings.ContainsAny(strings.TrimSuffix(line, "\r"), slip.signs) {
			return message + " (" + slip.cause + ")"
		}
	}
	return message
}
