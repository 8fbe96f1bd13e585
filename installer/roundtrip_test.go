package installer

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"jevctl/agent/codex"
	"jevctl/agent/store/home"
	"jevctl/agent/util/tomlfile"
	"jevctl/installer/hooksedit"
	"jevctl/installer/hooksedit/hookstest"
	"jevctl/installer/plan"
	"jevctl/installer/tomledit"
	"jevctl/installer/tomledit/tomltest"
)

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// files are Codex's two files. Nil is no file.
type files struct{ config, hooks []byte }

func (f files) write(t failer, h home.Home) {
	for path, data := range map[string][]byte{h.CodexConfig(): f.config, CodexHooks(h): f.hooks} {
		if _ = os.Remove(path); data != nil {
			check(t, os.WriteFile(path, data, 0o600))
		}
	}
}

func readFiles(h home.Home) (f files) {
	f.config, _ = os.ReadFile(h.CodexConfig())
	f.hooks, _ = os.ReadFile(CodexHooks(h))
	return f
}

func (f files) expect(t failer, h home.Home) {
	t.Helper()
	if got := readFiles(h); fmt.Sprintf("%#v", got) != fmt.Sprintf("%#v", f) {
		t.Fatalf("got\n%q\n%q\nwant\n%q\n%q", got.config, got.hooks, f.config, f.hooks)
	}
}

func newHome(t *testing.T) home.Home {
	dir := t.TempDir()
	return home.Home{Codex: dir, Dir: filepath.Join(dir, "jevctl")}
}

func apply(t failer, h home.Home, add func(*plan.Plan)) *plan.Plan {
	t.Helper()
	p, err := plan.Apply(context.Background(), h, func() (*plan.Plan, error) {
		p := &plan.Plan{}
		add(p)
		return p, nil
	})
	check(t, err)
	return p
}

// installFiles is the part of an install that touches Codex's two files.
func (r *receipt) installFiles(t failer, h home.Home) *plan.Plan {
	t.Helper()
	return apply(t, h, func(p *plan.Plan) {
		_, err := r.learn(p, h)
		check(t, err)
		r.editCodex(p, h, home.Manifest{Port: 20000, Token: tokenPrefix + "token"})
	})
}

// rollBackFiles works from the receipt as it would be stored.
func (r *receipt) rollBackFiles(t failer, h home.Home) {
	t.Helper()
	var stored receipt
	data, err := json.Marshal(r)
	check(t, err)
	check(t, json.Unmarshal(data, &stored))
	apply(t, h, func(p *plan.Plan) { stored.restoreCodex(p, h) })
}

// drawFiles includes the keys and tables that an install touches, spelled in every way.
func drawFiles(t *rapid.T) (f files) {
	if rapid.IntRange(0, 9).Draw(t, "config") > 0 {
		f.config = []byte(tomltest.Document("plugins", "marketplaces", "model", "x@y").Filter(func(doc string) bool {
			values, _ := tomlfile.Values([]byte(doc))
			for name, table := range map[string]bool{"plugins": true, "marketplaces": true, "model": false} {
				if _, is := values[name].(map[string]any); values[name] != nil && is != table {
					return false
				}
			}
			return true
		}).Draw(t, "toml"))
		if earlier := rapid.SampledFrom([]string{"", `'http://a/v1'`, `"""https://b"""`, `""`}).Draw(t, "url"); earlier != "" {
			f.config = set(t, f.config, earlier, baseURLName)
		}
	}
	if rapid.IntRange(0, 9).Draw(t, "hooks") > 0 {
		f.hooks = []byte(hookstest.Document().Draw(t, "json"))
	}
	return f
}

func set(t failer, config []byte, raw string, key ...string) []byte {
	t.Helper()
	config, err := tomledit.Edit(config, func(d *tomledit.Document) { d.Set(key, raw) })
	check(t, err)
	return config
}

func TestInstallThenRollbackIsTheIdentity(t *testing.T) {
	h := newHome(t)
	rapid.Check(t, func(t *rapid.T) {
		original, r := drawFiles(t), &receipt{}
		if original.config != nil && rapid.Bool().Draw(t, "trust in a hook that is gone") {
			original.config = set(t, original.config, `"sha256:0"`, stateKey(CodexHooks(h)+":interrupt:0:0", "trusted_hash")...)
		}
		original.write(t, h)
		r.installFiles(t, h)
		if again := r.installFiles(t, h); again.Len() > 0 {
			t.Fatalf("a second install changed:\n%s", again)
		}
		if rapid.Bool().Draw(t, "the first release's router enable") {
			apply(t, h, func(p *plan.Plan) { editConfig(p, h, r.replaceDefaults) })
		}
		r.rollBackFiles(t, h)
		original.expect(t, h)
	})
}

// trust stores a hash for each hook. It is the hook's command, so
// that trust which has come to the wrong hook shows.
func (f files) trust(t failer, h home.Home) files {
	placed, err := hooksedit.List(f.hooks)
	check(t, err)
	for _, p := range placed {
		f.config = set(t, f.config, tomledit.Quote(p.Command), stateKey(CodexHooks(h)+":"+position(p), "trusted_hash")...)
	}
	return f
}

// The user makes the same edits with and without jevctl. After the rollback the
// two must hold the same values and the same bytes.
func TestRollbackKeepsExactlyTheUsersEditsInBetween(t *testing.T) {
	h := newHome(t)
	rapid.Check(t, func(t *rapid.T) {
		original, r := drawFiles(t), &receipt{}
		if original.config == nil || original.hooks == nil {
			t.Skip("the user edits files that they had")
		}
		// Where a first root key or a first member goes depends on the rest of the file.
		original.config = set(t, original.config, "0", "first")
		original.hooks = addHook(t, original.hooks, "Interrupt", "theirs first")
		edits := rapid.SliceOfN(rapid.SampledFrom([]string{"key", "table", "comment", "url", "Stop", "SessionStart", "PreToolUse"}), 1, 5).Draw(t, "edits")
		edit := func(f files) files {
			for i, kind := range edits {
				switch name := fmt.Sprint("theirs", i); kind {
				case "key":
					f.config = set(t, f.config, fmt.Sprint(i+1), "first")
				case "table":
					f.config = set(t, f.config, `"trusted"`, "projects", name, "trust_level")
				case "comment":
					f.config, _ = tomledit.Edit(f.config, func(d *tomledit.Document) { d.Comment(tomledit.Key{"first"}, name) })
				case "url":
					f.config = set(t, f.config, `"https://theirs"`, baseURLName)
				default:
					f.hooks = addHook(t, f.hooks, kind, name)
				}
			}
			return f.trust(t, h)
		}
		original.write(t, h)
		r.installFiles(t, h)
		edit(readFiles(h)).write(t, h)
		r.rollBackFiles(t, h)

		want, got := edit(original), readFiles(h)
		// An event that we added first stands before those that the user added later.
		if !sameJSON(t, got.hooks, want.hooks) || !sameBytes(got.hooks, want.hooks) || !sameBytes(got.config, want.config) {
			want.expect(t, h)
		}
		gotValues, _ := tomlfile.Values(got.config)
		wantValues, _ := tomlfile.Values(want.config)
		if fmt.Sprint(gotValues) != fmt.Sprint(wantValues) {
			want.expect(t, h)
		}
	})
}

func addHook(t failer, hooks []byte, event, command string) []byte {
	hooks, err := hooksedit.Sync(hooks, []hooksedit.Hook{{Event: event, Command: command}}, func(string) bool { return false }, hooksedit.Earlier{})
	check(t, err)
	return hooks
}

func sameJSON(t failer, a, b []byte) bool {
	var x, y any
	check(t, json.Unmarshal(bytes.TrimPrefix(a, []byte("\ufeff")), &x))
	check(t, json.Unmarshal(bytes.TrimPrefix(b, []byte("\ufeff")), &y))
	return fmt.Sprint(x) == fmt.Sprint(y)
}

// sameBytes reports whether two texts have the same bytes, in whatever order.
func sameBytes(a, b []byte) bool {
	var count [256]int
	for _, c := range a {
		count[c]++
	}
	for _, c := range b {
		count[c]--
	}
	return count == [256]int{}
}

func TestAnAdministratorsBaseURLBecomesTheUpstream(t *testing.T) {
	h, was, folder := newHome(t), systemFolder, t.TempDir()
	t.Cleanup(func() { systemFolder = was })
	if runtime.GOOS == "windows" {
		t.Setenv("ProgramData", folder)
		folder = filepath.Join(folder, "OpenAI", "Codex")
		check(t, os.MkdirAll(folder, 0o700))
	} else {
		systemFolder = func() string { return folder }
	}
	systemConfig := filepath.Join(folder, "config.toml")
	for _, want := range []string{codex.DefaultChatGPTURL, "https://gateway.example/v1"} {
		upstream, err := new(receipt).learnUpstream(h)
		if err != nil || upstream.ChatGPT != want {
			t.Errorf("got %v, %v; want %s", upstream, err, want)
		}
		check(t, os.WriteFile(systemConfig, []byte(`openai_base_url = "https://gateway.example/v1/"`), 0o600))
	}
}

// replaceDefaults edits Codex's config as the first release's `router enable` did.
func (r *receipt) replaceDefaults(config *tomledit.Document) {
	r.Defaults = []replacedDefault{{Name: "model", Value: "terra"}, {Name: "model_reasoning_effort", Value: "medium"}}
	for i, d := range r.Defaults {
		r.Defaults[i].Earlier = config.Raw(d.Name)
		config.Set(tomledit.Key{d.Name}, tomledit.Quote(d.Value))
	}
}

func TestAPairThatTheUserPickedSinceIsNotRestored(t *testing.T) {
	r, config := &receipt{}, []byte("model = 'a'\nmodel_reasoning_effort = 'high'\n")
	_, err := tomledit.Edit(config, r.replaceDefaults)
	check(t, err)
	picked := []byte(strings.NewReplacer("'a'", "'sol'", "high", "medium").Replace(string(config)))
	if got, err := tomledit.Edit(picked, r.restoreDefaults); err != nil || !bytes.Equal(got, picked) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAnEarlierURLThatCannotBeReadNeverMakesUsTheUpstream(t *testing.T) {
	h := newHome(t)
	files{config: []byte("# " + earlierComment + "garbled\n" + baseURLName + ` = "http://127.0.0.1:20000/` + tokenPrefix + `x"`)}.write(t, h)
	if upstream, err := new(receipt).learnUpstream(h); err == nil {
		t.Errorf("got %v", upstream)
	}
}
