package rollout

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex"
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
	for e := range (File{filepath.Join(codexHome, "session_index.jsonl")}).entries {
		if id, title := gjson.GetBytes(e.line, "id").Str, asTitle(gjson.GetBytes(e.line, "thread_name").Str); wanted[id] && title != "" {
			threads[id] = Thread{Title: title}
		}
	}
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
	for e := range f.entries {
		switch {
		case e.kind == "session_meta":
			t.Folder = cmp.Or(t.Folder, e.get("cwd").Str)
		case e.isItem && t.Title == "":
			turnID := e.get("internal_chat_message_metadata_passthrough.turn_id").Str
			t.Title = asTitle(strings.Join(codex.History{codex.ReadItem(e.payload)}.Prompts(turnID), " "))
		case e.kind == "user_message" && t.Title == "":
			t.Title = asTitle(e.get("message").Str)
		}
		if read++; t.Title != "" || read == promptWithin {
			break
		}
	}
	return t
}

// asTitle is the start of a text, on one line.
func asTitle(text string) string {
	return fmt.Sprintf("%.*s", maxTitle, strings.Join(strings.Fields(text[:min(len(text), 8*maxTitle)]), " "))
}
