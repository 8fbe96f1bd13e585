package shell

// gitTable follows git's manual. Every subcommand is built in, so no alias can stand for it.
func gitTable() []usage {
	const (
		// Left out: --output, --ext-diff, --textconv, --no-index, --submodule and -O.
		summary = `--stat --stat=<number> --shortstat --numstat --summary --name-only --name-status --diff-filter=<word>
			-M --find-renames --no-renames --no-color --color=never --no-ext-diff --no-textconv -z `
		patch = `-p -u --patch -s --no-patch -U<number> --unified=<number> -w -b --ignore-all-space --ignore-space-change
			--word-diff --minimal --patience --histogram --check `
		commits = `-<number> -n <number> -n<number> --max-count <number> --skip <number> --all --branches --remotes --tags
			--first-parent --merges --no-merges --reverse --topo-order --date-order --left-right --cherry-pick
			--since <text> --until <text> --after <text> --before <text> --author <text> --grep <text> -i `
		// Left out: --show-signature.
		layout = `--oneline --graph --decorate --decorate=<word> --no-decorate --abbrev-commit --date=<text>
			--format=<layout> --pretty --pretty=<layout> `
		branches = `-a -r -v -vv -av -avv --all --remotes --verbose --show-current --no-color --format=<layout> --sort=<layout>
			--contains <revision> --merged <revision> --no-merged <revision> `
		// Left out: --amend, --no-verify, --edit, --author, --date, --template, --fixup and --gpg-sign.
		commit  = `-m <text> --message <text> -F <message-file> --file <message-file> -q --quiet -s --signoff --allow-empty `
		message = `-m --message -F --file`
		// Left out: --upload-pack, --force, --prune-tags, --refmap, --update-head-ok, --recurse-submodules, and --depth, which drops history.
		fetch = `-p --prune -t --tags -n --no-tags -q --quiet -v --verbose --dry-run --no-recurse-submodules `
	)
	table := []usage{
		{class: ClassRead, command: "git status", operands: "[<pathspec>...]", options: `-s -b -sb -z -uall -uno -unormal --short --branch
			--porcelain --porcelain=v1 --porcelain=v2 --untracked-files=<word> --ignored --`},
		{
			class: ClassRead, command: "git diff", options: summary + patch + "--cached --staged --merge-base --quiet --exit-code",
			operands: "[<revision>...]", afterDashes: Pathspec, effect: ShowsFiles,
		},
		{class: ClassRead, command: "git log", options: commits + layout + summary + "--follow", operands: "[<revision>...]", afterDashes: Pathspec},
		{
			class: ClassRead, command: "git log", options: commits + layout + summary + patch + "-S <text> -G <text>",
			operands: "[<revision>...]", afterDashes: Pathspec, effect: ShowsFiles,
		},
		{class: ClassRead, command: "git show", options: layout + summary + patch, operands: "[<revision>...]", afterDashes: Pathspec, effect: ShowsFiles},
		{class: ClassRead, command: "git rev-list", options: commits + "--count", operands: "[<revision>...]", afterDashes: Pathspec},
		{class: ClassRead, command: "git rev-parse", operands: "[<revision>...]", options: `--abbrev-ref --short --short=<number> --verify -q --quiet
			--symbolic-full-name --show-toplevel --show-prefix --git-dir --git-common-dir --is-inside-work-tree`},
		{class: ClassRead, command: "git merge-base", options: "--all --is-ancestor", operands: "<revision>..."},
		{class: ClassRead, command: "git describe", options: "--tags --always --long --exact-match --abbrev=<number>", operands: "[<revision>]"},
		{
			class: ClassRead, command: "git ls-files", operands: "[<pathspec>...]",
			options: "-c -d -m -o -s -u -z --cached --deleted --modified --others --stage --unmerged --exclude-standard --error-unmatch --",
		},
		{class: ClassRead, command: "git ls-tree", options: "-d -l -r -z --name-only", operands: "<revision> [<pathspec>...]"},
		{class: ClassRead, command: "git branch", options: branches},
		{class: ClassRead, command: "git branch", options: branches + "--list", needs: "--list", operands: "[<text>...]"},
		{class: ClassRead, command: "git tag"},
		{class: ClassRead, command: "git tag", options: "-l --list --sort=<layout> --points-at <revision>", needs: "-l --list", operands: "[<text>...]"},
		{class: ClassRead, command: "git remote", options: "-v --verbose"},
		{class: ClassRead, command: "git remote get-url", operands: "<remote>"},
		{class: ClassRead, command: "git stash list"},
		{class: ClassRead, command: "git worktree list", options: "--porcelain"},

		// Left out: --force, --patch, --interactive, --edit, --chmod, --renormalize and --pathspec-from-file.
		{class: ClassGitLocal, command: "git add", options: "-u --update -v --verbose --", needs: "-u --update", operands: "[<pathspec>...]", effect: StagesTracked},
		{class: ClassGitLocal, command: "git add", options: "-A --all -N --intent-to-add -v --verbose --", operands: "[<pathspec>...]", effect: Stages},
		{class: ClassGitLocal, command: "git commit", options: commit, needs: message, effect: Commits},
		{class: ClassGitLocal, command: "git commit", options: commit + "-a --all -am <text>", needs: message + " -am", effect: Commits | StagesTracked},
		{class: ClassGitLocal, command: "git commit", options: commit + "--", needs: message, operands: "<pathspec>...", effect: Commits | StagesTracked},
		{class: ClassGitLocal, command: "git branch", operands: "<new-branch> [<revision>]"},
		// With a starting point, these two would rewrite the work tree.
		{class: ClassGitLocal, command: "git switch", options: "-c <new-branch> --create <new-branch> -q --quiet", needs: "-c --create"},
		{class: ClassGitLocal, command: "git checkout", options: "-b <new-branch> -q --quiet", needs: "-b"},

		{class: ClassGitFetch, command: "git fetch", options: fetch + "--all"},
		{class: ClassGitFetch, command: "git fetch", options: fetch, operands: "<remote> [<ref>...]"},
		{
			class: ClassGitFetch, command: "git ls-remote", options: "--heads --branches -t --tags --refs --symref --exit-code -q --quiet",
			operands: "[<remote>] [<ref>...]",
		},
	}
	for i := range table {
		// After its first operand, ls-remote takes an option for a pattern.
		if table[i].command != "git ls-remote" {
			table[i].parsing = anyOrder
		}
	}
	return table
}
