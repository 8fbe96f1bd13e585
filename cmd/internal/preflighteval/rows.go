package preflighteval

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/preflight"
	"jevctl/agent/util/bom"
)

const (
	maxFileBytes = 256 << 20
	// maxTitleLines is how much may stand above a CSV file's header.
	maxTitleLines = 20
)

// A row is one record of a case or label file, by its columns' names. It has no empty cell.
type row struct {
	line  int
	cells map[string]string
}

// readFile reads a file of ours or of the user's, up to a limit.
func readFile(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: larger than %d MiB", path, maxFileBytes>>20)
	}
	if err != nil {
		return nil, err
	}
	return bom.Decode(data), nil
}

// eachRow visits the rows of CSV or JSON Lines text, and puts the line's number on any error.
func eachRow(text []byte, visit func(row) error) error {
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	start := bytes.TrimSpace(text)
	switch {
	case len(start) == 0:
		return errors.New("the file is empty")
	case bytes.HasPrefix(text, []byte("PK\x03\x04")):
		return errors.New("this is a workbook: save its sheet as CSV")
	case bytes.IndexByte(text, 0) >= 0:
		return errors.New("the file is not text in UTF-8: save it as that")
	}
	read := readCSV
	if start[0] == '{' || start[0] == '[' {
		read = readJSON
	}
	line, err := read(text, func(r row) error {
		if len(r.cells) == 0 {
			return nil
		}
		return visit(r)
	})
	if err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return nil
}

// readJSON also takes objects that span lines, and an array of them.
func readJSON(text []byte, visit func(row) error) (line int, err error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	line, counted := 1, 0
	for {
		kind := decoder.PeekKind()
		next := len(text) - len(bytes.TrimLeft(text[decoder.InputOffset():], ", \t\n"))
		line, counted = line+bytes.Count(text[counted:next], []byte("\n")), next
		var fields map[string]jsontext.Value
		if kind == '[' || kind == ']' {
			_, err = decoder.ReadToken()
		} else {
			err = json.UnmarshalDecode(decoder, &fields)
		}
		if errors.Is(err, io.EOF) {
			return line, nil
		} else if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			return line, fmt.Errorf("not valid JSON: %w", syntax.Err)
		} else if err != nil {
			return line, errors.New("expected a JSON object")
		}
		r := row{line, map[string]string{}}
		for name, value := range fields {
			cell := string(value)
			if value.Kind() == '"' || value.Kind() == 'n' {
				_ = json.Unmarshal(value, &cell) // already checked; null is ""
			}
			if err := r.set(name, cell); err != nil {
				return line, err
			}
		}
		if err := visit(r); err != nil {
			return line, err
		}
	}
}

func readCSV(text []byte, visit func(row) error) (line int, err error) {
	reader, header, above := findHeader(text)
	if reader == nil {
		return 1, errors.New(`expected JSON Lines, or CSV whose header has the columns "id" and "label"`)
	}
	for {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return 0, nil
		} else if syntax, ok := errors.AsType[*csv.ParseError](err); ok {
			return above + syntax.StartLine, fmt.Errorf(`%w: put the cell in quotes, and double each quote inside it`, syntax.Err)
		}
		line, _ = reader.FieldPos(0)
		r := row{above + line, map[string]string{}}
		if slices.Equal(cells, header) { // where two files were joined
			continue
		}
		for i, cell := range cells {
			if i < len(header) {
				err = errors.Join(err, r.set(header[i], cell))
			} else if strings.TrimSpace(cell) != "" {
				return r.line, fmt.Errorf("%d cells under a header of %d: a cell that holds %q needs quotes", len(cells), len(header), reader.Comma)
			}
		}
		if err == nil {
			err = visit(r)
		}
		if err != nil {
			return r.line, err
		}
	}
}

// findHeader returns a reader that stands after the header, which also tells the separator.
func findHeader(text []byte) (reader *csv.Reader, header []string, above int) {
	for ; above < maxTitleLines && len(text) > 0; above++ {
		for _, separator := range ",;\t|" {
			reader = csv.NewReader(bytes.NewReader(text))
			reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
			header, _ = reader.Read()
			has := func(name string) bool {
				return slices.ContainsFunc(header, func(cell string) bool { return column(cell) == name })
			}
			if has("id") && has("label") {
				return reader, header, above
			}
		}
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	return nil, nil, 0
}

// column returns the one spelling of a column's name.
func column(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	switch name = strings.Join(words, ""); name {
	case "reviewid", "requestid", "caseid":
		return "id"
	case "referencelabel":
		return "label"
	case "agentsmd":
		return "agents_md"
	}
	return name
}

func (r row) set(name, cell string) error {
	name = column(name)
	if cell = strings.TrimSpace(cell); cell == "" {
		return nil
	}
	if _, twice := r.cells[name]; twice {
		return fmt.Errorf("two columns give the %s", name)
	}
	r.cells[name] = cell
	return nil
}

// label returns "" for a row that has none yet.
func (r row) label() (preflight.Outcome, error) {
	label := preflight.Outcome(strings.ToLower(r.cells["label"]))
	if !slices.Contains([]preflight.Outcome{"", preflight.Allow, preflight.Deny, preflight.Defer}, label) {
		return "", fmt.Errorf("the label is %q, but must be allow, deny or defer", r.cells["label"])
	}
	return label, nil
}

func (r row) checkEncoding() error {
	for name, cell := range r.cells {
		if !utf8.ValidString(cell) {
			return fmt.Errorf("the %s is not UTF-8: save the file as CSV UTF-8", name)
		}
	}
	return nil
}
