package rollout

import (
	"slices"

	"github.com/tidwall/gjson"
)

// GuardianPolicy returns the instructions of the newest reviewer thread, or "" if there is none.
func GuardianPolicy(files []File) (policy string) {
	for _, file := range slices.Backward(files) {
		// An unreadable thread is passed over: an older one serves as well.
		_ = file.eachLine(func(line []byte) bool {
			if meta := gjson.GetBytes(line, "payload"); meta.Get("source.subagent.other").Str == "guardian" {
				policy = meta.Get("base_instructions.text").Str
			}
			return false
		})
		if policy != "" {
			break
		}
	}
	return policy
}
