package rollout

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"mvdan.cc/sh/v3/syntax"

	"jevctl/agent/util/match"
	"jevctl/agent/util/realpath"
)

// Writes is what a thread and its sub-agents did that can have changed a file.
type Writes struct {
	patched  map[string][]patch
	commands []command
	// oneTurn ends the reading where the turn does.
	oneTurn bool
}

// A patch is one edit of a file by Codex's own tool. It has no diff if it added, deleted or moved the file.
type patch struct {
	diff string
	// whole means that it added or deleted the file.
	whole bool
	done  time.Time
}

// A command is a run of a program or a tool that may write.
type command struct {
	from, to time.Time
	// words are those of its text that could be paths.
	words []string
}

// Authorship is how sure it is that a thread changed a file.
type Authorship int

// The degrees.
const (
	// NotWritten: nothing connects the thread with the change.
	NotWritten Authorship = iota
	// Named: a command named the file, but it last changed while none was running.
	Named
	// Meanwhile: it changed while a command, such as a formatter, was running, but none named it.
	Meanwhile
	// Written: the thread patched it, or it changed while a command was running and some command named it.
	Written
)

// None reports whether the thread did nothing that can change a file.
func (w Writes) None() bool { return len(w.patched)+len(w.commands) == 0 }

// Wrote judges a file of the project at root by when it last changed. The zero time fits any command.
func (w Writes) Wrote(root, file string, changed time.Time) Authorship {
	if w.patched[filepath.Join(root, file)] != nil {
		return Written
	}
	// A word may start from any folder, so it or the file's path must end in the other.
	exactly := func(word string) bool {
		if strings.ContainsAny(word, "${") { // its folder is a variable
			word = path.Base(word)
		}
		word = path.Clean("/" + word)
		return strings.HasSuffix("/"+file, word) || strings.HasSuffix(word, "/"+file)
	}
	// A pattern or a folder counts only for a command that rewrites what it is given, as a linter or a build does not.
	loosely := func(word string) bool {
		matched, _ := path.Match(path.Base(word), path.Base(file))
		return matched && strings.ContainsAny(word, "*?[") && path.Base(word) != "*" || strings.Contains("/"+file, "/"+path.Clean(word)+"/")
	}
	var named, meanwhile bool
	for _, c := range w.commands {
		running := changed.IsZero() || !changed.Before(c.from) && !changed.After(c.to)
		meanwhile = meanwhile || running
		named = named || slices.ContainsFunc(c.words, exactly) || running && slices.ContainsFunc(c.words, match.Regexp(rewrites).MatchString) && slices.ContainsFunc(c.words, loosely)
	}
	switch {
	case named && meanwhile:
		return Written
	case meanwhile:
		return Meanwhile
	case named:
		return Named
	}
	return NotWritten
}

// Patches returns the unified diffs with which the thread patched a file, oldest first, and whether they are all that it did to it.
func (w Writes) Patches(root, file string, changed time.Time) (diffs []string, all bool) {
	byCommand := Writes{commands: w.commands}.Wrote(root, file, changed)
	for _, patch := range w.patched[filepath.Join(root, file)] {
		if patch.diff == "" {
			return nil, false
		}
		diffs = append(diffs, patch.diff)
		if byCommand == Meanwhile && !changed.After(patch.done) {
			byCommand = NotWritten // the change was this patch
		}
	}
	return diffs, byCommand == NotWritten
}

// Replaced reports whether a patch left nothing of what a file held before.
func (w Writes) Replaced(root, file string) bool {
	return slices.ContainsFunc(w.patched[filepath.Join(root, file)], func(p patch) bool { return p.whole })
}

// Writes reads what the thread has done since a moment.
func (f File) Writes(since time.Time) (Writes, error) {
	w := Writes{patched: map[string][]patch{}}
	agents, err := w.read(f, since, true)
	sessions := filepath.Join(f.Path, "..", "..", "..", "..")
	for i := 0; i < len(agents); i++ {
		for _, file := range liveFiles(sessions, agents[i]) {
			more, _ := w.read(file, since, false) // it may be archived at any time
			agents = withNew(agents, more...)
		}
	}
	return w, err
}

// OthersWrites reads what each other thread in dir's work tree has done since a moment.
// An ephemeral thread leaves no rollout, so its changes count as the user's do.
func (f File) OthersWrites(codexHome, dir string, since time.Time) (all []Writes) {
	files, _ := List(codexHome) // what cannot be read shows nothing
	sameTree := func(folder string) bool { return realpath.Project(folder) == realpath.Project(dir) }
	for _, other := range files {
		// A sub-agent is read with the thread that started it.
		if info, err := os.Stat(other.Path); err == nil && info.ModTime().After(since.Add(-clockSlack)) && other.name() != f.name() &&
			!other.meta().Get("source.subagent").Exists() && slices.ContainsFunc(other.Folders(), sameTree) {
			writes, _ := other.Writes(since)
			all = append(all, writes)
		}
	}
	return all
}

// WentOn reports whether the turn that was running at a moment may have changed a file after it.
func (f File) WentOn(after time.Time) bool {
	w := Writes{patched: map[string][]patch{}, oneTurn: true}
	agents, _ := w.read(f, after, true) // what cannot be read shows nothing
	return !w.None() || len(agents) > 0
}

// clockSlack covers a file system's coarse clock, and a call that is logged just after it starts.
const clockSlack = 50 * time.Millisecond

// read adds one rollout's writes, and returns the ids of the sub-agents that it names. Codex logs
// each call of the model's, and then an item for each command or patch that came of it. A call
// with no such item may have done anything, unless it is one that a sub-agent only inherited.
func (w *Writes) read(f File, since time.Time, root bool) (agents []string, err error) {
	type call struct {
		command
		explained bool
		// first is where the commands that came of it begin.
		first int
	}
	open := map[string]*call{}
	err = f.eachEntry(func(e entry) bool {
		switch at := e.time(); {
		case at.Before(since):
		case w.oneTurn && (strings.HasPrefix(e.kind, "task_") || e.kind == "turn_aborted"):
			return false
		case e.isCall():
			harmless := e.get("namespace").Str == "collaboration" || match.Listed("update_plan request_user_input view_image", e.get("name").Str)
			if id := e.get("call_id").Str; id != "" {
				open[id] = &call{command{from: at.Add(-clockSlack), words: pathWords(e.get("input").Str + e.get("arguments").Str)}, harmless || !root, len(w.commands)}
			}
		case e.isOutput():
			id := e.get("call_id").Str
			if c := open[id]; c != nil && !c.explained {
				w.commands = append(w.commands, c.command)
			}
			// Until its output is logged, hooks may still be working on what it wrote.
			for i := len(w.commands) - 1; open[id] != nil && i >= open[id].first; i-- {
				w.commands[i].to = at.Add(time.Millisecond)
			}
			delete(open, id)
		case e.kind == "item_completed":
			item, from := e.get("item"), time.UnixMilli(e.get("started_at_ms").Int()).Add(-clockSlack)
			agents = withNew(agents, append(stringsOf(item.Get("receiver_thread_ids")), item.Get("agent_thread_id").Str)...)
			if match.Listed("FileChange CommandExecution McpToolCall DynamicToolCall", item.Get("type").Str) {
				for _, c := range open {
					if c.explained = true; c.from.Before(from) {
						from = c.from // a command's own start is logged late
					}
				}
				w.add(item, from, at.Add(time.Millisecond))
			}
		}
		return true
	})
	return agents, err
}

func (w *Writes) add(item gjson.Result, from, to time.Time) {
	switch item.Get("type").Str {
	case "FileChange":
		for name, change := range item.Get("changes").Map() {
			diff, moved := change.Get("unified_diff").Str, change.Get("move_path").Str
			if moved != "" {
				diff = ""
			}
			for _, name := range []string{name, moved} {
				if resolved, ok := realpath.Resolve(name); ok && item.Get("status").Str != "declined" {
					folder, _ := realpath.Resolve(filepath.Dir(name))
					w.patched[resolved] = append(w.patched[resolved], patch{diff, change.Get("type").Str != "update", to})
					w.patched[filepath.Join(folder, filepath.Base(name))] = w.patched[resolved]
				}
			}
		}
	case "CommandExecution":
		if words, writes := mayWrite(item.Get("command|@reverse|0").Str); writes && item.Get("source").Str != "user_shell" {
			w.commands = append(w.commands, command{from, to, words})
		}
	default:
		w.commands = append(w.commands, command{from, to, pathWords(item.Get("arguments").Raw)})
	}
}

const (
	// readers matches the commands that leave source files alone, unless writingFlags matches too.
	readers = `^(cat|head|tail|nl|wc|ls|tree|stat|file|pwd|cd|which|grep|rg|find|diff|cmp|sed|sort|uniq|cut|tr|jq|echo|printf|sleep|true|test|` +
		`git (status|diff|log|show|grep|blame|ls-files|rev-parse|add|commit)|go (test|vet|build|list|doc)|cargo (test|check|build)|(npm|pnpm|yarn) (run )?test|(\S*python\S* -m )?pytest)( |$)`
	writingFlags = `^sed.* (-\w*i|--in-place)|^find.* -(exec|delete|ok)|^sort.* -o|test.* (-u\b|-\S*(update|bless))`
	// rewrites matches a word of a command that changes the files in its arguments.
	rewrites = `^(-w|-[pE]?i(\.\w+)?|--write|--fix|--in-place|\w*fmt|format|black|isort|mv|cp|rm|rsync|restore|checkout)$`
)

// mayWrite reports whether a shell script can change a file, and returns the words of the parts that can.
func mayWrite(script string) (words []string, writes bool) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return pathWords(script), true
	}
	text := func(node syntax.Node) string {
		end := min(int(node.End().Offset()), len(script))
		return script[min(int(node.Pos().Offset()), end):end]
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.Redirect:
			if target := text(node.Word); strings.Contains(node.Op.String(), ">") && node.Op != syntax.DplOut && target != "/dev/null" {
				words, writes = append(words, pathWords(target)...), true
			}
		case *syntax.Stmt:
			call, simple := node.Cmd.(*syntax.CallExpr)
			if !simple || len(call.Args) == 0 {
				break
			}
			if line := text(call)[call.Args[0].Pos().Offset()-call.Pos().Offset():]; !match.Regexp(readers).MatchString(line) || match.Regexp(writingFlags).MatchString(line) {
				words, writes = append(words, pathWords(line)...), true
				for _, redirect := range node.Redirs {
					if redirect.Hdoc != nil { // a script for an interpreter
						words = append(words, pathWords(text(redirect.Hdoc))...)
					}
				}
			}
		}
		return true
	})
	return words, writes
}

// pathWords splits text at all that is seldom part of a path. What is quoted also counts whole.
func pathWords(text string) []string {
	at := func(marks string) []string {
		return strings.FieldsFunc(filepath.ToSlash(text), func(r rune) bool { return strings.ContainsRune(marks, r) })
	}
	return append(at(" \t\r\n\"'`=,;:()<>|&\\"), at(`"'`)...)
}
