package preflighteval

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"jevctl/agent/codex/review"
	"jevctl/agent/codex/rollout"
)

// Recall fills in what the reviews were about from Codex's own history, since
// records hold no command. A review that is not there is left as it is.
// Each text starts with a word of ours, so no spreadsheet takes it for a formula.
func Recall(codexHome string, reviews []Review, progress func(done, total int)) error {
	files, err := rollout.List(codexHome)
	if err != nil {
		return err
	}
	for i := range reviews {
		r := &reviews[i]
		progress(i, len(reviews))
		// A later review holds only what is new, so the user's request is usually in an earlier one.
		for _, message := range rollout.FindReview(files, r.guardianThread, r.guardianTurn) {
			asked, _ := review.ReadRequest(message) // an unknown layout has no action and no entries
			r.Action = oneLine(describe(asked))
			for _, entry := range asked.Entries {
				if entry.Role == review.RoleUser {
					r.Request = oneLine("user: " + entry.Text)
				}
			}
		}
	}
	return nil
}

func describe(r review.Request) string {
	switch a := r.Action; a.Tool {
	case "":
		return ""
	case review.ToolExec:
		return "in " + a.Cwd + ": " + strings.Join(a.Command, " ")
	case review.ToolPatch:
		return "in " + a.Cwd + ": " + a.Patch
	}
	return "call: " + r.ActionJSON
}

// WriteWorksheet writes the reviews as a label file to fill in. It gives no
// verdict away, so that the labels stay independent.
func WriteWorksheet(w io.Writer, reviews []Review) error {
	rows := [][]string{{"id", "label", "time", "thread", "request", "action"}}
	for _, r := range reviews {
		rows = append(rows, []string{r.ID, "", r.Time.Local().Format(time.DateTime), r.Thread, r.Request, r.Action})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// oneLine spells out line ends, and whatever could steer a terminal or hide text.
func oneLine(text string) string {
	quoted := strconv.Quote(text)
	return strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(quoted[1 : len(quoted)-1])
}
