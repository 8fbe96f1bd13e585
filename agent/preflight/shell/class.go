package shell

// A Class is a kind of escalated command that the user may let skip Guardian.
// Its value is what the settings and the records hold.
type Class string

// The classes.
const (
	ClassRead     Class = "read"
	ClassGitLocal Class = "git-local"
	ClassGitFetch Class = "git-fetch"
	ClassGHRead   Class = "gh-read"
)

// Classes returns every class, in the order of the docs.
func Classes() []Class { return []Class{ClassRead, ClassGitLocal, ClassGitFetch, ClassGHRead} }

// Holds says which commands are in the class.
func (c Class) Holds() string {
	return map[Class]string{
		ClassRead:     "programs that only read, such as ls, cat, grep, rg and find, and git's status, diff, log and show",
		ClassGitLocal: "git add, git commit, and making a new branch",
		ClassGitFetch: "git fetch and git ls-remote, of a remote that the repository already has",
		ClassGHRead:   "gh's view, list, checks, diff and watch, and GET requests by gh api, for the repository's own remotes",
	}[c]
}

// Risk says what could go wrong if Jev approved every command of the class.
func (c Class) Risk() string {
	return map[Class]string{
		ClassRead: "The coding agent can read any file that is neither protected nor denied by your Codex profile, and git's " +
			"history, as it can inside the sandbox. A secret under an ordinary name reaches the model. By swapping a file for a " +
			"link during a slow search, it might read a file that the rules would have refused.",
		ClassGitLocal: "The coding agent can commit work that you did not want committed, on any branch that is checked out, in your " +
			"name and signed if you sign. Staging a file replaces the version that was staged before, and a file that appears while " +
			"git add runs is staged unchecked. Nothing is pushed.",
		ClassGitFetch: "Your remotes are contacted with your credentials. Remote-tracking branches move or are pruned, new tags " +
			"arrive, and what others wrote there can reach the model. Your own branches and files stay as they are.",
		ClassGHRead: "Your GitHub login reads the repository's pull requests, issues and CI logs, private ones too. What strangers " +
			"wrote there reaches the model, and so does a secret that a log printed. Nothing on GitHub changes.",
	}[c]
}
