package rollout

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex/review"
)

// ApprovalPolicy returns the approval policy of a running thread's turn: a name such as
// "on-request", or the JSON of a granular one. It is "" if Codex kept no note of that turn.
func ApprovalPolicy(codexHome, threadID, turnID string) (policy string) {
	if !review.IsID(threadID) {
		return ""
	}
	names, _ := fs.Glob(os.DirFS(codexHome), "sessions/*/*/*/rollout-*-"+threadID+".jsonl")
	if len(names) != 1 {
		return ""
	}
	err := File{Path: filepath.Join(codexHome, names[0])}.eachLine(func(line []byte) bool {
		if bytes.Contains(line, []byte(`"turn_context"`)) {
			if entry := gjson.ParseBytes(line); entry.Get("type").Str == "turn_context" && entry.Get("payload.turn_id").Str == turnID {
				policy = entry.Get("payload.approval_policy").String()
			}
		}
		return true
	})
	if err != nil {
		return ""
	}
	return policy
}
