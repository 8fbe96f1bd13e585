package rollout

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex"
	"jevctl/agent/util/bom"
)

const (
	// maxTitle is in characters.
	maxTitle = 200
	// promptWithin is how many entries into a file its first prompt is looked for.
	promptWithin = 100
)

// Thread is what a person knows a thread by.
type Thread struct {
	Folder string
	// Title is the thread's name or, as in Codex's own list, else the start of its first prompt.
	Title string
}

// Describe returns those of the threads that a Codex home knows. It reads only the start of
// their files, and passes over one that cannot be read.
func Describe(codexHome string, ids []string) (map[string]Thread, error) {
	threads, wanted := map[string]Thread{}, map[string]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	// Codex appends to this file at each renaming, and has none until a thread gets a name.
	_ = File{Path: filepath.Join(codexHome, "session_index.jsonl")}.eachLine(func(line []byte) bool {
		entry := gjson.GetManyBytes(bom.Trim(line), "id", "thread_name")
		if title := asTitle(entry[1].Str); wanted[entry[0].Str] && title != "" {
			threads[entry[0].Str] = Thread{Title: title}
		}
		return true
	})
	files, err := List(codexHome)
	for _, file := range files {
		const idAt, idLength = len("rollout-2027-01-31T12-00-00-"), 36
		if name := file.name(); len(name) >= idAt+idLength && wanted[name[idAt:idAt+idLength]] {
			id := name[idAt : idAt+idLength]
			threads[id] = file.describe(threads[id])
		}
	}
	return threads, err
}

// describe fills in what t lacks.
func (f File) describe(t Thread) Thread {
	read := 0
	_ = f.eachLine(func(line []byte) bool {
		head, payload := splitEntry(line)
		switch kind := gjson.GetBytes(head, "type").Str; {
		case kind == "session_meta":
			t.Folder = cmp.Or(t.Folder, gjson.GetBytes(payload, "cwd").Str)
		case kind == "response_item" && t.Title == "":
			turnID := gjson.GetBytes(payload, "internal_chat_message_metadata_passthrough.turn_id").Str
			t.Title = asTitle(strings.Join(codex.History{codex.ReadItem(payload)}.Prompts(turnID), " "))
		case kind == "event_msg" && t.Title == "" && gjson.GetBytes(payload, "type").Str == "user_message":
			t.Title = asTitle(gjson.GetBytes(payload, "message").Str)
		}
		read++
		return t.Title == "" && read < promptWithin
	})
	return t
}

// asTitle is the start of a text, on one line.
func asTitle(text string) string {
	title := []rune(strings.Join(strings.Fields(text[:min(len(text), 8*maxTitle)]), " "))
	return string(title[:min(len(title), maxTitle)])
}
