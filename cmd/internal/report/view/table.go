// Package view words a report, for a terminal and as one offline web page. Both
// show the same tables, and text from a record stays text in either.
package view

import (
	"fmt"
	"strings"
	"unicode"

	runewidth "golang.org/x/text/width"

	"jevctl/agent/cost"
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

	// costs holds each row's, in a table that has a column for them.
	costs []cost.Cost
}

// Add appends a row.
func (t *Table) Add(cells ...string) { t.Rows = append(t.Rows, cells) }

// addPriced appends a row whose "cost" cell shows c.
func (t *Table) addPriced(c cost.Cost, cells ...string) {
	t.Add(cells...)
	t.costs = append(t.costs, c)
}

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
	t = t.withCredits()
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
