package verify

import (
	"path/filepath"

	"jevctl/agent/store/home"
	"jevctl/agent/store/taskstate"
)

// keptDetails is the number of tasks whose details are kept.
const keptDetails = 10

const detailsVersion = 1

// details is a task's last Result. It holds paths, output and the judge's words, which no record may.
type details struct {
	SchemaVersion int    `json:"schema_version"`
	Result        Result `json:"result"`
}

func detailsFile(h home.Home, taskID string) string {
	return h.Path("details", taskstate.Key(taskID)+".json")
}

// SaveDetails keeps the result of a task's verification, and forgets those of all but the last few tasks.
func SaveDetails(h home.Home, taskID string, r Result) error {
	file := detailsFile(h, taskID)
	defer prune(filepath.Dir(file), "*", 14*day, keptDetails)
	return home.WriteJSON(file, details{detailsVersion, r})
}

// Details returns what SaveDetails kept. The error wraps fs.ErrNotExist if there is nothing.
func Details(h home.Home, taskID string) (Result, error) {
	var d details
	err := home.ReadJSON(detailsFile(h, taskID), &d, &d.SchemaVersion, detailsVersion)
	return d.Result, err
}
