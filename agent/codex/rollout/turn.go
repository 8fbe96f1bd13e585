package rollout

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// maxEarlier is how many of the user's earlier messages a Turn holds.
const maxEarlier = 8

// Turn is the setting in which one user turn ran.
type Turn struct {
	// Effort is empty when it was left to the model's default.
	Effort string
	// Permissions is the JSON of the thread's permission profile.
	Permissions string
	// NetworkFiltered means that rules which Permissions does not show may limit the network.
	NetworkFiltered bool
	// Earlier is what the user last typed before this turn, oldest first.
	Earlier []string
}

// Turn finds a turn by its id. Codex writes it before the turn's first hook runs.
func (f File) Turn(id string) (Turn, error) {
	var turn Turn
	found := false
	err := f.eachLine(func(line []byte) bool {
		// Most of a rollout is tool output, which is not worth parsing.
		head := line[:min(len(line), 256)]
		switch {
		case bytes.Contains(head, []byte(`"type":"turn_context"`)):
			if entry := gjson.GetBytes(line, "payload"); entry.Get("turn_id").Str == id {
				found = true
				turn.Effort, turn.Permissions = entry.Get("effort").Str, entry.Get("permission_profile").Raw
				// The names of Codex's own profiles start with a colon.
				name := entry.Get("active_permission_profile.id").Str
				turn.NetworkFiltered = entry.Get("network").IsObject() || name != "" && name[0] != ':'
			}
		case !found && bytes.Contains(head, []byte(`"type":"item_completed"`)):
			if item := gjson.GetBytes(line, "payload.item"); item.Get("type").Str == "UserMessage" {
				var parts []string
				for _, part := range item.Get("content.#.text").Array() {
					parts = append(parts, part.Str)
				}
				turn.Earlier = append(turn.Earlier, strings.Join(parts, "\n"))
				turn.Earlier = turn.Earlier[max(0, len(turn.Earlier)-maxEarlier):]
			}
		}
		return true
	})
	if err == nil && !found {
		err = fmt.Errorf("%s does not hold turn %s", f.Path, id)
	}
	return turn, err
}

// Unnamed returns the paths whose file name is in none of the tool calls from a
// turn's start onwards: those that nothing shows the thread to have touched.
func (f File) Unnamed(id string, paths []string) []string {
	paths = slices.Clone(paths)
	reached := false
	// What cannot be read names nothing.
	_ = f.eachLine(func(line []byte) bool {
		switch head := line[:min(len(line), 256)]; {
		case bytes.Contains(head, []byte(`"type":"turn_context"`)):
			reached = reached || gjson.GetBytes(line, "payload.turn_id").Str == id
		case reached && bytes.Contains(head, []byte(`_call"`)):
			call := gjson.GetBytes(line, "payload.input").Str + gjson.GetBytes(line, "payload.arguments").Str
			paths = slices.DeleteFunc(paths, func(name string) bool { return strings.Contains(call, path.Base(name)) })
		}
		return len(paths) > 0
	})
	return paths
}
