package rollout

import (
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
func (f File) Folders() (folders []string) {
	for e := range f.entries {
		if e.kind == "turn_context" {
			folders = withNew(folders, foldersOf(e.parse())...)
			folders = withNew(folders, stringsOf(e.get(`permission_profile.file_system.entries.#(access=="write")#.path.path`))...)
		}
	}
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
