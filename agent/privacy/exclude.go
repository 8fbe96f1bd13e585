package privacy

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"jevctl/agent/util/hint"
	"jevctl/agent/util/realpath"
)

// maxListings bounds the folders that one search for an entry reads. A search that
// would need more counts as a match, so that its size can never let a prompt out.
const maxListings = 20_000

// Excluded reports whether a thread that works in these folders must send nothing,
// given privacy.exclude. That is so if one of them lies inside or above an excluded
// folder, in any worktree of its repository. Once the setting has an entry, a thread
// whose folders are unknown (none, or "") is excluded too. Links are followed on both
// sides, and letter case and the Unicode spelling of accents are ignored.
func Excluded(exclude []string, folders ...string) bool {
	if len(exclude) == 0 {
		return false
	}
	var reached []string
	for _, folder := range slices.Compact(slices.Sorted(slices.Values(folders))) {
		resolved, ok := realpath.Resolve(folder)
		if !ok {
			return true
		}
		reached = append(reached, filepath.Clean(folder), resolved)
		reached = append(reached, inOtherWorktrees(resolved)...)
		reached = append(reached, checkedOutBelow(resolved)...)
	}
	reached = slices.Compact(reached)
	return len(reached) == 0 || slices.ContainsFunc(exclude, func(entry string) bool {
		s := search{towards: reached}
		s.found = func(match string) bool {
			resolved, ok := realpath.Resolve(match)
			// What a pattern only could match, such as "*/secret" in a project that has none, is not below the thread.
			present := !isPattern(entry) || exists(match)
			return !ok || slices.ContainsFunc(append(inOtherWorktrees(resolved), match, resolved), func(excluded string) bool {
				return slices.ContainsFunc(reached, func(folder string) bool {
					return within(folder, excluded) || present && within(excluded, folder)
				})
			})
		}
		return s.run(entry)
	})
}

// CheckExclude returns an error that names each entry of privacy.exclude that matches nothing on disk.
func CheckExclude(exclude []string) error {
	var unmatched []string
	for _, entry := range exclude {
		if s := (search{found: exists}); !s.run(entry) {
			unmatched = append(unmatched, fmt.Sprintf("%q", entry))
		}
	}
	if len(unmatched) == 0 {
		return nil
	}
	return hint.With(fmt.Errorf("privacy.exclude: no folder matches %s", strings.Join(unmatched, " or ")),
		`check the spelling, and give each folder or pattern a string of its own, as in ["~/work/secret", "~/clients/*"]`)
}

// search finds the paths that one entry of privacy.exclude stands for.
type search struct {
	// found is told each match, which may not exist, and ends the search by returning true.
	found func(match string) bool
	// towards, if set, keeps "**" to the folders above and below these. They are matched even if they are gone.
	towards  []string
	listings int
}

func (s *search) run(entry string) bool {
	return slices.ContainsFunc(slices.Compact([]string{entry, strings.TrimSpace(entry)}), func(entry string) bool {
		entry = realpath.ExpandHome(entry)
		if !filepath.IsAbs(entry) {
			return true
		}
		root, steps := realpath.Split(entry)
		steps = slices.DeleteFunc(steps, func(step string) bool { return step == "" })
		for len(steps) > 0 && steps[len(steps)-1] == "**" { // a folder already stands for all that is in it
			steps = steps[:len(steps)-1]
		}
		return s.follow(root, steps)
	})
}

// follow takes the remaining steps of an entry from the folder at.
func (s *search) follow(at string, steps []string) bool {
	if len(steps) == 0 {
		return s.found(at)
	}
	if s.listings > maxListings {
		return true
	}
	at, _ = realpath.Resolve(at)
	step, rest := steps[0], steps[1:]
	if step == "**" {
		return s.follow(at, rest) || slices.ContainsFunc(s.list(at, true), func(name string) bool {
			return s.follow(filepath.Join(at, name), steps)
		})
	}
	if literal := filepath.Join(at, step); !isPattern(step) && exists(literal) {
		return s.follow(literal, rest)
	}
	// A real name may look like a pattern, as "[id]" does, so a step is tried both ways.
	want := fold(step)
	names := slices.DeleteFunc(s.list(at, false), func(name string) bool {
		return fold(name) != want && !doublestar.MatchUnvalidated(want, fold(name))
	})
	return slices.ContainsFunc(append(names, step), func(name string) bool { return s.follow(filepath.Join(at, name), rest) })
}

// list returns the names in a folder, or only those that "**" should descend into.
func (s *search) list(folder string, descending bool) (names []string) {
	s.listings++
	inScope := s.towards == nil
	for _, target := range s.towards {
		inScope = inScope || within(folder, target)
		_, above := realpath.Split(strings.TrimSuffix(folder, string(filepath.Separator)))
		if _, steps := realpath.Split(target); within(target, folder) && len(steps) > len(above) && steps[len(above)] != "" {
			names = append(names, steps[len(above)])
		}
	}
	if !descending || inScope {
		entries, _ := os.ReadDir(folder) // what we cannot list, the thread cannot either
		for _, entry := range entries {
			if name := entry.Name(); !descending || entry.IsDir() && name != ".git" && name != "node_modules" {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isPattern(entry string) bool { return strings.ContainsAny(entry, "*?[{") }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// fold gives all spellings of a name the same form.
func fold(name string) string { return norm.NFC.String(strings.ToLower(name)) }

func within(path, folder string) bool { return realpath.Within(fold(path), fold(folder)) }

// inOtherWorktrees returns the places of path in every worktree of each repository that
// holds it. It reads git's own files, since running git would be too slow for every question.
func inOtherWorktrees(path string) (places []string) {
	for top := path; top != filepath.Dir(top); top = filepath.Dir(top) {
		for _, other := range realpath.Worktrees(top) {
			if other != top {
				places = append(places, filepath.Join(other, strings.TrimPrefix(path, top)))
			}
		}
	}
	return places
}

// MainWorktree returns the main worktree of the repository that holds folder, or else folder.
func MainWorktree(folder string) string {
	for top := folder; top != filepath.Dir(top); top = filepath.Dir(top) {
		// Codex's sandbox can leave an empty .git behind, which is no repository.
		if tops := realpath.Worktrees(top); len(tops) > 0 && (tops[0] != top || exists(filepath.Join(top, ".git", "HEAD"))) {
			return tops[0]
		}
	}
	return folder
}

// checkedOutBelow returns all worktrees of the repositories that are directly in folder.
func checkedOutBelow(folder string) (tops []string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.IsDir() {
			tops = append(tops, realpath.Worktrees(filepath.Join(folder, entry.Name()))...)
		}
	}
	return tops
}
