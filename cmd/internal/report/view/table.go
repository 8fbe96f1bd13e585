// Package view words a report, for a terminal and as one offline web page. Both
// show the same tables, and text from a record stays text in either.
package view

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	runewidth "golang.org/x/text/width"

	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/report"
)

// Table is figures that have been put into words.
type Table struct {
	Title    string          `json:"title"`
	Evidence report.Evidence `json:"evidence"`
	// Align has an l or an r for each column.
	Align  string     `json:"align"`
	Header []string   `json:"header"`
	Rows   [][]string `json:"rows"`
	Note   string     `json:"note"`
}

// observed starts a table of figures that happened.
func observed(title, align string, header ...string) Table {
	return Table{Title: title, Evidence: report.Observed, Align: align, Header: header}
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// without returns a copy that lacks one column.
func (t Table) without(column string) Table {
	at, rows := slices.Index(t.Header, column), t.Rows
	t.Header, t.Align, t.Rows = slices.Concat(t.Header[:at], t.Header[at+1:]), t.Align[:at]+t.Align[at+1:], nil
	for _, row := range rows {
		t.Add(slices.Concat(row[:at], row[at+1:])...)
	}
	return t
}

// trimmed leaves out a column of credits that has none.
func (t Table) trimmed() Table {
	at := slices.Index(t.Header, "credits")
	if at < 0 || slices.ContainsFunc(t.Rows, func(row []string) bool { return row[at] != humanize.Unknown }) {
		return t
	}
	return t.without("credits")
}

// String lays the table out for a terminal, under its title.
func (t Table) String() string {
	lines := []string{"none"}
	if len(t.Rows) > 0 {
		lines = append(t.grid(), wrap(t.Note, width-2)...)
	}
	return fmt.Sprintf("%s (%s)\n  %s", t.Title, t.Evidence, strings.Join(lines, "\n  "))
}

func (t Table) grid() []string {
	t = t.trimmed()
	rows := t.Rows
	if t.Header != nil {
		rows = append([][]string{t.Header}, rows...)
	}
	widths := make([]int, len(t.Align))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], columns(cell))
		}
	}
	var lines []string
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			cell, pad := printable(cell), strings.Repeat(" ", widths[i]-columns(cell))
			if t.Align[i] == 'l' {
				line.WriteString(cell + pad + "  ")
			} else {
				line.WriteString(pad + cell + "  ")
			}
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}

// width and height are those of the smallest usual terminal.
const width, height = 80, 24

// printable keeps a name from a record or a rollout from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return '?'
		}
		return r
	}, text)
}

// columns is how wide a terminal shows a text: Chinese characters take two, and accents none.
func columns(text string) (n int) {
	for _, r := range text {
		if kind := runewidth.LookupRune(r).Kind(); kind == runewidth.EastAsianWide || kind == runewidth.EastAsianFullwidth {
			n += 2
		} else if !unicode.Is(unicode.Mn, r) {
			n++
		}
	}
	return n
}

// shorten cuts a text to a number of characters.
func shorten(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// Wrap breaks a paragraph to fit a terminal.
func Wrap(text string) string { return strings.Join(wrap(text, width), "\n") }

func wrap(text string, limit int) []string {
	var lines []string
	for word := range strings.FieldsSeq(printable(text)) {
		if last := len(lines) - 1; last >= 0 && columns(lines[last]+word) < limit {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
