package shell

const ghRepo = "-R <repository> --repo <repository> "

// ghTable follows gh's manual. No alias or extension can take the name of one of these commands.
// Left out everywhere: --web, --template and --hostname, a URL for an operand, and --search, which can name other repositories.
func ghTable() []usage {
	const (
		output = "--json <word> -q <jq-filter> --jq <jq-filter> "
		view   = ghRepo + output
		list   = view + "-L <number> --limit <number> "
		filter = "-s <word> --state <word> -A <word> --author <word> -a <word> --assignee <word> -l <word> --label <word> "
		watch  = "-i <number> --interval <number> "
	)
	table := []usage{
		{command: "gh pr view", options: view + "-c --comments", operands: "[<ref>]"},
		{command: "gh pr list", options: list + filter + "-B <ref> --base <ref> -H <ref> --head <ref> -d --draft"},
		{command: "gh pr checks", options: view + watch + "--watch --fail-fast --required", operands: "[<ref>]"},
		{command: "gh pr diff", options: ghRepo + "--name-only --patch --color <word>", operands: "[<ref>]"},
		{command: "gh pr status", options: view},
		{command: "gh issue view", options: view + "-c --comments", operands: "<number>"},
		{command: "gh issue list", options: list + filter},
		{
			command: "gh run view", operands: "[<number>]",
			options: view + "--log --log-failed --exit-status -v --verbose -j <number> --job <number> --attempt <number>",
		},
		{command: "gh run list", options: list + `-b <ref> --branch <ref> -c <word> --commit <word> -e <word> --event <word>
			-s <word> --status <word> -u <word> --user <word> --workflow <workflow>`},
		{command: "gh run watch", options: ghRepo + watch + "--exit-status --compact", operands: "<number>"},
		{command: "gh workflow list", options: list + "-a --all"},
		{command: "gh workflow view", options: ghRepo + "-y --yaml", operands: "<workflow>"},
		{command: "gh release view", options: view, operands: "[<ref>]"},
		{command: "gh release list", options: list + "--exclude-drafts --exclude-pre-releases"},
		{command: "gh repo view", options: output, operands: "[<repository>]"},
		// Left out: -f, -F and --input, which send data and make the request a POST, and --verbose.
		{
			command: "gh api", operands: "<endpoint>",
			options: "-X <get> --method <get> -H <accept> --header <accept> -q <jq-filter> --jq <jq-filter> -i --include --paginate --slurp --silent",
		},
	}
	for i := range table {
		table[i].class, table[i].parsing = ClassGHRead, anyOrder
	}
	return table
}
