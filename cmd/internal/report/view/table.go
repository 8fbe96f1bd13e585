// Package view words a report, for a terminal and as one offline web page. Both
// show the same tables, and text from a record stays text in either.
package view

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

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

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// String lays the table out for a terminal, under its title.
func (t Table) String() string {
	lines := []string{fmt.Sprintf("%s (%s)", t.Title, t.Evidence)}
	if len(t.Rows) == 0 {
		return lines[0] + "\n  none"
	}
	for _, line := range append(t.grid(), wrap(t.Note, width-2)...) {
		lines = append(lines, "  "+line)
	}
	return strings.Join(lines, "\n")
}

func (t Table) grid() []string {
	rows := t.Rows
	if t.Header != nil {
		rows = append([][]string{t.Header}, rows...)
	}
	widths := make([]int, len(t.Align))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var lines []string
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			pad := widths[i]
			if t.Align[i] == 'l' {
				pad = -pad
			}
			fmt.Fprintf(&line, "%*s  ", pad, printable(cell))
		}
		lines = append(lines, strings.TrimRight(line.String(), " "))
	}
	return lines
}

// width is that of the smallest usual terminal.
const width = 80

// printable keeps a name from a record or a rollout from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, text)
}

// Wrap breaks a paragraph to fit a terminal.
func Wrap(text string) string { return strings.Join(wrap(text, width), "\n") }

func wrap(text string, limit int) []string {
	var lines []string
	for word := range strings.FieldsSeq(printable(text)) {
		if last := len(lines) - 1; last >= 0 && utf8.RuneCountInString(lines[last]+word) < limit {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
