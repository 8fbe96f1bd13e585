//go:build unix

package usercodex

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jevctl/agent/agenttest"
	"jevctl/agent/codex/cli"
	"jevctl/agent/store/home"
)

type user struct {
	t   *testing.T
	dir string
	h   home.Home
}

func newUser(t *testing.T) user {
	dir := agenttest.ScratchDir(t)
	t.Setenv("HOME", dir)
	t.Setenv("TMPDIR", filepath.Join(dir, "tmp"))
	t.Setenv("PATH", filepath.Join(dir, "project", "bin")+":"+filepath.Join(dir, "bin"))
	return user{t, dir, home.Home{Codex: filepath.Join(dir, ".codex"), Dir: filepath.Join(dir, ".codex", "jevctl")}}
}

func (u user) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u user) program(name string) string {
	path := filepath.Join(u.dir, name)
	u.must(errors.Join(home.WriteFile(path, []byte("#!/bin/sh\n")), os.Chmod(path, 0o700)))
	return path
}

func (u user) install(program string) {
	u.must(home.WriteJSON(u.h.Manifest(), home.Manifest{SchemaVersion: 1, Codex: home.Codex{Program: program}}))
}

func TestEachSourceTakesOverWhenTheOneBeforeItIsGone(t *testing.T) {
	u := newUser(t)
	order := []string{
		u.program("named/codex"), u.program("used-last/codex"), u.program("used-before/codex"), u.program("recorded/codex"),
		u.program("bin/codex"), u.program(".nvm/versions/node/v24.1.0/bin/codex"),
	}
	u.install(order[3])
	u.must(home.WriteFile(u.h.Config(), []byte("\ufeff[codex]\r\nprogram = '~/named/codex'\r\n")))
	u.must(errors.Join(remember(u.h, order[1], "/nowhere"), remember(u.h, order[2], "/nowhere"), remember(u.h, order[1], "/nowhere")))
	for _, want := range order {
		if got := Find(u.h); got.Path != want || !strings.Contains(got.SearchPath, filepath.Dir(want)) {
			t.Fatalf("found %+v, want %s", got, want)
		}
		u.must(os.Remove(want))
	}
	if _, err := Find(u.h).Version(t.Context()); !errors.Is(err, cli.ErrNotFound) {
		t.Errorf("with no Codex: %v", err)
	}
}

func TestACodexThatTheCodingAgentCanReplaceIsNotTaken(t *testing.T) {
	u := newUser(t)
	u.install("")
	project, inProject := filepath.Join(u.dir, "project"), u.program("project/bin/codex")
	u.must(errors.Join(remember(u.h, inProject, project), remember(u.h, u.program("tmp/codex"), project)))
	if remembered := lastUsed(u.h); remembered != nil {
		t.Errorf("remembered %s", remembered)
	}
	if got := ForAgent(u.h); got.Path != "" {
		t.Errorf("the agent took %s from the PATH that it inherited", got.Path)
	}
	u.must(errors.Join(os.Mkdir(filepath.Join(u.dir, "bin"), 0o700), os.Symlink(inProject, filepath.Join(u.dir, "bin", "codex"))))
	want := u.program(".cursor/extensions/openai.chatgpt-26.5.1-linux-x64/bin/linux-x86_64/codex")
	if got := ForProject(u.h, project); got.Path != want || strings.Contains(got.SearchPath, project) {
		t.Errorf("found %+v", got)
	}
}

func TestNoFolderThatTheSandboxCanWriteIsSearched(t *testing.T) {
	u := newUser(t)
	u.must(home.WriteFile(u.h.CodexConfig(), []byte(strings.ReplaceAll(`sandbox_workspace_write.writable_roots = ["~/cache"]
projects."HOME".trust_level = "trusted"
projects."HOME/other".trust_level = "trusted"`, "HOME", u.dir))))
	want := u.program(".nvm/versions/node/v24.1.0/bin/codex")
	path := "node_modules/.bin"
	for _, folder := range []string{"other/.venv/bin", "cache/bin", "tmp/bin"} {
		path += ":" + filepath.Dir(u.program(folder+"/codex"))
	}
	t.Setenv("PATH", path)
	recorded := home.Codex{Program: u.program("other/node_modules/.bin/codex"), Path: path}
	u.must(home.WriteJSON(u.h.Manifest(), home.Manifest{SchemaVersion: 1, Codex: recorded}))
	u.must(remember(u.h, u.program("cache/codex"), "/nowhere"))
	for _, got := range []cli.Codex{ForAgent(u.h), ForProject(u.h, "/nowhere")} {
		if got.Path != want || got.SearchPath != filepath.Dir(want) {
			t.Errorf("found %+v", got)
		}
	}
	u.must(os.Remove(want))
	if got := ForAgent(u.h); got.Path != recorded.Program {
		t.Errorf("with only the one recorded at install, found %+v", got)
	}
}

func TestAFolderThatAThreadCouldWriteStaysOut(t *testing.T) {
	u := newUser(t)
	want, added := u.program("bin/codex"), filepath.Dir(u.program("added/bin/codex"))
	t.Setenv("PATH", added+":"+filepath.Dir(want))
	u.must(RememberWritable(u.h, []string{added}))
	if _, err := os.Stat(u.h.Dir); err == nil {
		t.Error("a hook brought the home back")
	}
	u.must(home.WriteJSON(u.h.Manifest(), home.Manifest{SchemaVersion: 1, Codex: home.Codex{Path: os.Getenv("PATH")}}))
	u.must(errors.Join(RememberWritable(u.h, []string{u.dir, filepath.Dir(added)}), RememberWritable(u.h, []string{u.dir, "/elsewhere"})))
	for _, got := range []cli.Codex{Find(u.h), InShell(u.h), ForAgent(u.h), ForProject(u.h, "/nowhere")} {
		if got.Path != want || strings.Contains(got.SearchPath, added) {
			t.Errorf("found %+v", got)
		}
	}
	if noted, _ := os.ReadDir(string(notes(u.h))); len(noted) != 3 {
		t.Errorf("noted %v", noted)
	}
}

func TestAThreadInAWideFolderHidesNoProgramForEver(t *testing.T) {
	u := newUser(t)
	want := u.program("bin/codex")
	u.must(home.WriteJSON(u.h.Manifest(), home.Manifest{SchemaVersion: 1, Codex: home.Codex{Path: os.Getenv("PATH")}}))
	u.must(RememberWritable(u.h, []string{"/", "/usr", u.dir, strings.ToUpper(u.dir), filepath.Dir(u.dir)}))
	if got := ForAgent(u.h); got.Path != want || Writable(u.h).Holds("/usr/bin/git") {
		t.Errorf("found %+v, or lost the system's git", got)
	}
}

func TestCodexIsNotAskedFromTheProjectsFolder(t *testing.T) {
	u := newUser(t)
	u.must(os.WriteFile(u.program("bin/codex"), []byte("#!/bin/sh\necho codex-cli $PWD\n"), 0))
	t.Chdir(filepath.Dir(u.program("project/mise.toml")))
	if folder, err := ForProject(u.h, ".").Version(t.Context()); folder != "/" {
		t.Errorf("it ran in %q (%v)", folder, err)
	}
}

func TestConfigAsUsersSaveIt(t *testing.T) {
	u := newUser(t)
	if c, err := ReadConfig(u.h); err != nil || c.Model != "" {
		t.Errorf("with no file: %+v, %v", c, err)
	}
	u.must(home.WriteFile(u.h.CodexConfig(), []byte("\ufeff\"model\" = 'm'\r\n# openai_base_url = 'x'\r\nprojects.'/a'.trust_level = 'trusted'\r\n[hooks.state.k]\r\nenabled = false")))
	c, err := ReadConfig(u.h)
	if err != nil || c.Model != "m" || c.BaseURL != "" || c.ProjectTrust["/a"] != "trusted" || c.HookTrust["k"]["enabled"] != false || c.DefinesHooks {
		t.Errorf("got %+v, %v", c, err)
	}
	u.must(home.WriteFile(u.h.CodexConfig(), []byte("model = 'm'\noops")))
	if c, err := ReadConfig(u.h); err == nil || !strings.Contains(err.Error(), "config.toml: line 2") || c.Model != "" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestTheOnlyCodexKeepsItsOnlyNode(t *testing.T) {
	u := newUser(t)
	launcher, node := u.program("npm/bin/codex"), filepath.Dir(u.program("local/bin/node"))
	u.must(home.WriteJSON(u.h.Manifest(), home.Manifest{SchemaVersion: 1, Codex: home.Codex{Program: launcher, Path: node}}))
	u.must(RememberWritable(u.h, []string{node}))
	hasNode := func() bool { return strings.Contains(ForAgent(u.h).SearchPath, node) }
	if hasNode() {
		t.Error("a Codex that needs no node got the folder")
	}
	u.must(os.WriteFile(launcher, []byte("#!/usr/bin/env node\n"), 0))
	if !hasNode() {
		t.Error("npm's launcher has no node")
	}
	if u.program("npm/bin/node"); hasNode() {
		t.Error("the folder is searched although there is another node")
	}
}

func TestAThreadInTheHomeFindsTheOnlyCodex(t *testing.T) {
	u := newUser(t)
	u.install(filepath.Join(u.dir, ".nvm/versions/node/v22.0.0/bin/codex")) // gone with an upgrade
	want := u.program(".nvm/versions/node/v24.1.0/bin/codex")
	if got := ForProject(u.h, u.dir); got.Path != want {
		t.Errorf("found %+v", got)
	}
	if got := ForProject(u.h, filepath.Join(u.dir, ".nvm")); got.Path != "" {
		t.Errorf("took %s from a project", got.Path)
	}
}
