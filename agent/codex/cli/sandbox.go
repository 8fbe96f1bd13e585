package cli

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"jevctl/agent/util/realpath"
)

// Rights is what a command under `codex sandbox` may do.
type Rights struct {
	// profile is Codex's permission profile. It is kept as written, since a
	// field that we dropped might be a restriction.
	profile          string
	writable, denied []string
	noNetwork        bool
	// confined means that the profile's own write rights are dropped, and loopback
	// that the command has a network of its own.
	confined, loopback bool
}

const readAll = `{"path":{"type":"special","value":{"kind":"root"}},"access":"read"}`

func readOnlyProfile(network string) string {
	return `{"type":"managed","network":"` + network + `","file_system":{"type":"restricted","entries":[` + readAll + `]}}`
}

// WorkspaceRights allows reading anywhere, writing in dir, and no network.
func WorkspaceRights(dir string) Rights {
	return Rights{profile: readOnlyProfile("restricted")}.Writing(dir)
}

// ThreadRights are those of a thread that works in dir under a permission
// profile, as its rollout gives it.
func ThreadRights(profile, dir string, network bool) (Rights, error) {
	switch kind := gjson.Get(profile, "type").Str; {
	case !gjson.Valid(profile) || kind == "":
		return Rights{}, errors.New("the thread's permission profile is unreadable")
	case kind == "external":
		// Codex left the limits to a sandbox around itself, which holds us too.
		return WorkspaceRights(dir), nil
	}
	return Rights{profile: profile, noNetwork: !network}, nil
}

// Writing also allows writes in dirs.
func (r Rights) Writing(dirs ...string) Rights {
	r.writable = slices.Concat(r.writable, dirs)
	return r
}

// Denying closes files to reading.
func (r Rights) Denying(files ...string) Rights {
	r.denied = slices.Concat(r.denied, files)
	return r
}

// WritableFolders lists the folders that the profile names as writable.
func (r Rights) WritableFolders() (dirs []string) {
	for _, path := range r.entries().Get(`#(access=="write")#.path.path`).Array() {
		dirs = append(dirs, path.Str)
	}
	return dirs
}

// ReadOnly takes away every right to write, also from a thread that has no sandbox.
func (r Rights) ReadOnly() Rights {
	if kind := gjson.Get(r.profile, "type").Str; kind == "disabled" || kind == "managed" && !r.entries().IsArray() {
		r.profile = readOnlyProfile(cmp.Or(gjson.Get(r.profile, "network").Str, "enabled"))
	}
	r.writable, r.confined = nil, true
	return r
}

// Online reports whether a command may use the host's network.
func (r Rights) Online() bool {
	return !r.noNetwork && gjson.Get(r.profile, "network").Str == "enabled"
}

// Offline takes away the network.
func (r Rights) Offline() Rights {
	r.noNetwork = true
	return r
}

// OwnLoopback replaces the network with one that holds nothing but the command, on Linux.
// It rests on an experimental feature, without which the command has the host's network,
// so the command must make sure that its network namespace is a new one.
func (r Rights) OwnLoopback() Rights {
	r.profile = replace(r.profile, "network", `"enabled"`)
	r.noNetwork, r.loopback = false, true
	return r
}

func replace(object, path, value string) string {
	old := gjson.Get(object, path)
	if old.Index == 0 {
		return object
	}
	return object[:old.Index] + value + object[old.Index+len(old.Raw):]
}

// Hides reports whether some file under dir may be closed to reading.
func (r Rights) Hides(dir string) bool {
	return slices.ContainsFunc(r.entries().Array(), func(entry gjson.Result) bool {
		if access := entry.Get("access").Str; access == "read" || access == "write" {
			return false
		}
		path := entry.Get("path.path").Str
		if pattern := entry.Get("path.pattern").Str; pattern != "" {
			fixed := pattern[:strings.IndexAny(pattern+"*", "*?[{")]
			if path, _ = realpath.Resolve(filepath.Dir(fixed + "x")); realpath.WithinFold(dir, path) {
				return true
			}
		}
		if kind := entry.Get("path.value.kind").Str; kind != "" {
			return kind == "project_roots"
		}
		resolved, ok := realpath.Resolve(path)
		return !ok || realpath.WithinFold(resolved, dir)
	})
}

func (r Rights) entries() gjson.Result { return gjson.Get(r.profile, "file_system.entries") }

// state is the value of --sandbox-state-json.
func (r Rights) state(dir string) string {
	profile := r.profile
	// A profile with no entries restricts no write.
	if entries := r.entries(); entries.IsArray() {
		var list []string
		for _, entry := range entries.Array() {
			if access := entry.Get("access").Str; !r.confined || access != "read" && access != "write" {
				list = append(list, entry.Raw)
			} else if !r.covers(entry) {
				list = append(list, replace(entry.Raw, "access", `"read"`))
			}
		}
		for _, path := range r.writable {
			list = append(list, pathEntry(path, "write"))
		}
		for _, path := range r.denied {
			list = append(list, pathEntry(path, "deny"))
		}
		profile = replace(profile, "file_system.entries", "["+strings.Join(list, ",")+"]")
	}
	cwd := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}
	return `{"permissionProfile":` + profile + `,"sandboxCwd":` + quote(cwd.String()) + `}`
}

func pathEntry(path, access string) string {
	return `{"path":{"type":"path","path":` + quote(path) + `},"access":"` + access + `"}`
}

// covers reports whether an entry may lie in a writable folder, where it would make a part read-only.
func (r Rights) covers(entry gjson.Result) bool {
	path, _ := realpath.Resolve(entry.Get("path.path").Str)
	return slices.Contains([]string{"project_roots", "slash_tmp", "tmpdir"}, entry.Get("path.value.kind").Str) ||
		path != "" && slices.ContainsFunc(r.writable, func(dir string) bool { return realpath.Within(path, dir) })
}

// Sandboxed returns an unstarted command that runs argv in dir with those rights.
func (c Codex) Sandboxed(ctx context.Context, rights Rights, dir string, argv ...string) *exec.Cmd {
	args := []string{"sandbox", "--sandbox-state-json", rights.state(dir)}
	if rights.noNetwork {
		args = append(args, "--sandbox-state-disable-network")
	}
	if rights.loopback {
		// Codex puts a command that has a proxy in a network of its own. It merges these settings
		// with the user's, so they must deny outright. It refuses "*" as a host to deny.
		args = append(args, "--config", `default_permissions="jevctl-check"`,
			"--config", `permissions.jevctl-check={extends=":read-only",network={enabled=true}}`,
			"--config", `features.network_proxy={enabled=true,allow_local_binding=false,dangerously_allow_all_unix_sockets=false,domains={"?*"="deny"}}`)
	}
	return c.Command(ctx, slices.Concat(args, []string{"--"}, argv)...)
}

// Allows reports whether Codex's rules, in those files, let a command run without asking.
func (c Codex) Allows(ctx context.Context, ruleFiles, argv []string) (bool, error) {
	if len(ruleFiles) == 0 {
		return true, nil
	}
	args := []string{"execpolicy", "check", "--resolve-host-executables"}
	for _, file := range ruleFiles {
		args = append(args, "--rules", file)
	}
	out, err := c.Output(ctx, slices.Concat(args, []string{"--"}, argv)...)
	decision := gjson.GetBytes(out, "decision")
	return err == nil && gjson.ValidBytes(out) && (!decision.Exists() || decision.Str == "allow"), err
}
