package rollout

import (
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"jevctl/agent/codex"
)

// Interactive reports whether a person started the thread in a client that shows
// a hook's messages. `codex exec` and Codex's MCP server show none.
func (f File) Interactive() bool {
	meta := f.meta()
	source := meta.Get("source").Str
	return meta.Exists() && source != "exec" && source != "mcp"
}

// CodeReview reports whether the thread is the one that `codex review` or /review starts.
func (f File) CodeReview() bool { return threadKind(f.meta()) == codex.KindCodeReview }

// OnOtherProvider reports whether the thread is known to call a provider other than Codex's own.
func (f File) OnOtherProvider() bool {
	provider := f.meta().Get("model_provider").Str
	return provider != "" && provider != "openai"
}

// Folders lists those that the thread has worked in or could write to.
func (f File) Folders() []string { return f.foldersFrom(0) }

// LatestFolders is Folders for a turn that has just begun. It takes no longer in a long thread.
func (f File) LatestFolders() []string {
	const tail = 1 << 20 // Codex writes a few kilobytes between a turn's context and its prompt
	info, err := os.Stat(f.Path)
	if err != nil {
		return nil
	}
	return f.foldersFrom(max(0, info.Size()-tail))
}

func (f File) foldersFrom(offset int64) (folders []string) {
	_ = f.eachEntryFrom(offset, func(e entry) bool { // what cannot be read names none
		if e.kind == "turn_context" {
			folders = withNew(folders, foldersOf(e.parse())...)
			folders = withNew(folders, stringsOf(e.get(`permission_profile.file_system.entries.#(access=="write")#.path.path`))...)
		}
		return true
	})
	return folders
}

func threadKind(meta gjson.Result) codex.Kind {
	source, subagent := meta.Get("thread_source").Str, meta.Get("source.subagent")
	switch {
	case strings.HasPrefix(source, codex.VerificationSource):
		return codex.KindVerification
	case subagent.Get("other").Str == "guardian":
		return codex.KindGuardian
	case subagent.Get("thread_spawn").Exists():
		return codex.KindAgent
	case subagent.Str == "review":
		return codex.KindCodeReview
	case !subagent.Exists() && (source == "user" || source == ""):
		return codex.KindMain
	}
	return codex.KindOther
}
