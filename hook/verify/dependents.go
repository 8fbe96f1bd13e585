package verify

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/tidwall/gjson"
)

// A module is a folder with one language's manifest.
type module struct {
	dir, manifest string
	// name is what other manifests call it, and mentions has every name that its own may depend on.
	name     string
	mentions []string
}

var declaredName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?m)^(?:module\s+"?|name\s*=\s*["'])([^"'\s]+)`)
})

func readModule(top project, file string) module {
	m := module{dir: path.Dir(file), manifest: path.Base(file)}
	text := top.at(m.dir).read(m.manifest)
	if m.manifest == "package.json" {
		m.name, text = gjson.Get(text, "name").Str, gjson.Get(text, "[dependencies,devDependencies,peerDependencies,optionalDependencies]").Raw
	} else if match := declaredName().FindStringSubmatch(text); match != nil {
		m.name = match[1]
	}
	// Python takes "_" for "-", and Cargo allows "name.workspace = true".
	plain := strings.NewReplacer("_", "-", ".workspace", "")
	m.name = plain.Replace(m.name)
	m.mentions = strings.FieldsFunc(plain.Replace(text), func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-./@", r)
	})
	return m
}

// affected returns the folders of the changed files, and those of all that depends on them:
// the modules that name theirs in a manifest, the members of a go.work, and a submodule's parent.
func affected(top project, changed, files []string) (dirs []string) {
	for _, file := range changed {
		dirs = append(dirs, top.at(path.Dir(file)).above(func(p project) bool { return !foreign(p.dir) }))
	}
	slices.Sort(dirs)
	dirs = slices.Compact(dirs)
	var modules []module
	for _, file := range files {
		if slices.Contains([]string{"go.mod", "package.json", "Cargo.toml", "pyproject.toml"}, path.Base(file)) && !foreign(file) {
			modules = append(modules, readModule(top, file))
		}
	}
	add := func(dir string) {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	for done := 0; done < len(dirs); { // the list grows as it is read
		here := top.at(dirs[done])
		done++
		if repository := here.nearest(".git"); repository != "" && repository != "." {
			add(path.Dir(repository))
		}
		home := here.above(func(p project) bool {
			return slices.ContainsFunc(modules, func(m module) bool { return m.dir == p.dir })
		})
		for _, used := range modules {
			if used.dir != home {
				continue
			}
			var members []string
			if used.manifest == "go.mod" {
				members = here.goWorkspace()
			}
			for _, m := range modules {
				together := slices.Contains(members, used.dir) && slices.Contains(members, m.dir)
				if m.dir != home && m.manifest == used.manifest && (together || slices.Contains(m.mentions, used.name)) {
					add(m.dir)
				}
			}
		}
	}
	return dirs
}

// goWorkspace returns the members of the go.work above p, which may import one another without saying so.
func (p project) goWorkspace() (members []string) {
	if p.dir = p.nearest("go.work"); p.dir != "" {
		for word := range strings.FieldsSeq(p.read("go.work")) {
			members = append(members, path.Join(p.dir, strings.Trim(word, `"()`)))
		}
	}
	return members
}
