package preflighteval

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/preflight"
	"jevctl/agent/util/bom"
	"jevctl/agent/util/bounded"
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
	// label is "" in a row that has none yet.
	label preflight.Outcome
}

// readFile reads a file of ours or of the user's, up to a limit.
func readFile(path string) ([]byte, error) {
	data, err := bounded.ReadWhole(path, maxFileBytes)
	return bom.Decode(data), err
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
	line, err := read(text, func(line int, names, cells []string) error {
		r, err := newRow(line, names, cells)
		if err != nil || len(r.cells) == 0 {
			return err
		}
		return visit(r)
	})
	if err != nil {
		return fmt.Errorf("line %d: %w", line, err)
	}
	return nil
}

// readJSON also takes objects that span lines, and an array of them.
func readJSON(text []byte, visit func(line int, names, cells []string) error) (line int, err error) {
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
		var names, cells []string
		for name, value := range fields {
			cell := string(value)
			_ = json.Unmarshal(value, &cell) // null is "", and what is no string stays as it is written
			names, cells = append(names, name), append(cells, cell)
		}
		if err := visit(line, names, cells); err != nil {
			return line, err
		}
	}
}

func readCSV(text []byte, visit func(line int, names, cells []string) error) (line int, err error) {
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
		named := min(len(cells), len(header))
		if strings.TrimSpace(strings.Join(cells[named:], "")) != "" {
			err = fmt.Errorf("%d cells under a header of %d: a cell that holds %q needs quotes", len(cells), len(header), reader.Comma)
		} else if !slices.Equal(cells, header) { // it comes again where two files were joined
			err = visit(above+line, header, cells[:named])
		}
		if err != nil {
			return above + line, err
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

func newRow(line int, names, cells []string) (row, error) {
	r := row{line: line, cells: map[string]string{}}
	for i, cell := range cells {
		if cell = strings.TrimSpace(cell); cell == "" {
			continue
		}
		name := column(names[i])
		if r.cells[name] != "" {
			return r, fmt.Errorf("two columns give the %s", name)
		}
		r.cells[name] = cell
	}
	r.label = preflight.Outcome(strings.ToLower(r.cells["label"]))
	if !slices.Contains([]preflight.Outcome{"", preflight.Allow, preflight.Deny, preflight.Defer}, r.label) {
		return r, fmt.Errorf("the label is %q, but must be allow, deny or defer", r.cells["label"])
	}
	return r, nil
}
