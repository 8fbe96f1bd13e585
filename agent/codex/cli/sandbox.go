package cli

import (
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
	profile   string
	writable  []string
	noNetwork bool
}

const readAll = `{"path":{"type":"special","value":{"kind":"root"}},"access":"read"}`

// WorkspaceRights allows reading anywhere, writing in dir, and no network.
func WorkspaceRights(dir string) Rights {
	const profile = `{"type":"managed","network":"restricted","file_system":{"type":"restricted","entries":[` + readAll + `]}}`
	return Rights{profile: profile}.Writing(dir)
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
			list = append(list, entry.Raw)
		}
		for _, path := range r.writable {
			list = append(list, `{"path":{"type":"path","path":`+quote(path)+`},"access":"write"}`)
		}
		profile = profile[:entries.Index] + "[" + strings.Join(list, ",") + "]" + profile[entries.Index+len(entries.Raw):]
	}
	cwd := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/")}
	return `{"permissionProfile":` + profile + `,"sandboxCwd":` + quote(cwd.String()) + `}`
}

// Sandboxed returns an unstarted command that runs argv in dir with those rights.
func (c Codex) Sandboxed(ctx context.Context, rights Rights, dir string, argv ...string) *exec.Cmd {
	args := []string{"sandbox", "--sandbox-state-json", rights.state(dir)}
	if rights.noNetwork {
		args = append(args, "--sandbox-state-disable-network")
	}
	return c.Command(ctx, slices.Concat(args, []string{"--"}, argv)...)
}
