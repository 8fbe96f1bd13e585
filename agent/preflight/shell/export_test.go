package shell

import "strings"

// A Row is a row of the classes' tables, for the tests that generate commands.
type Row struct {
	Class                             Class
	Command                           string
	Leading, Options, Needs, Operands []string
	AfterDashes                       Role
}

// Rows returns the classes' tables.
func Rows() (rows []Row) {
	for _, u := range classTable() {
		rows = append(rows, Row{
			u.class, u.command, strings.Fields(leadingOptions(strings.Fields(u.command)[0])),
			strings.Fields(u.options), strings.Fields(u.needs), strings.Fields(u.operands), u.afterDashes,
		})
	}
	return rows
}
