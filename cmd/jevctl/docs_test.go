package main

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/shell"

	"jevctl/agent/store/config"
)

// manual returns the text of each page by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

// commandTree lists cmd and all that users can see under it.
func commandTree(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		if !child.Hidden {
			all = append(all, commandTree(child)...)
		}
	}
	return all
}

func TestTheSettingsPageHasEverySettingAndItsDefault(t *testing.T) {
	var keys []string
	var file strings.Builder
	for _, row := range regexp.MustCompile("(?m)^\\| `([a-z_.]+)` \\| (?:`(.*?)` )?\\|").FindAllStringSubmatch(manual(t)["../../docs/settings.md"], -1) {
		if keys = append(keys, row[1]); row[2] != "" && row[2] != "[]" {
			file.WriteString(row[1] + " = " + row[2] + "\n")
		}
	}
	if !slices.Equal(keys, config.Keys()) {
		t.Errorf("the page has\n%v\nand the code\n%v", keys, config.Keys())
	}
	if documented, err := config.Parse([]byte(file.String())); err != nil || !reflect.DeepEqual(documented, config.Default()) {
		t.Errorf("the page's defaults are %+v, %v", documented, err)
	}
}

func TestEveryDocumentedCommandExists(t *testing.T) {
	pages := manual(t)
	for _, cmd := range commandTree(newRoot(&app{out: io.Discard, err: io.Discard})) {
		if !cmd.HasSubCommands() && !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("`%s` has no example of itself", cmd.CommandPath())
		}
		pages["the help of "+cmd.CommandPath()] = "```sh\n" + regexp.MustCompile(`(?m)^ +`).ReplaceAllString(cmd.Example, "") + "\n```"
	}
	blocks := regexp.MustCompile("(?s)```sh\n.*?```")
	inBlock, inline := regexp.MustCompile(`(?m)(?:^|\| )jevctl ([^|<>#&;\n]*)`), regexp.MustCompile("`jevctl ([^`|<>\\[\\\\…]*)")
	for page, text := range pages {
		lines := slices.Concat(inBlock.FindAllStringSubmatch(strings.Join(blocks.FindAllString(text, -1), ""), -1), inline.FindAllStringSubmatch(text, -1))
		for _, line := range lines {
			args, err := shell.Fields(line[1], func(string) string { return "value" })
			if err != nil {
				t.Errorf("%s: jevctl %s: %v", page, line[1], err)
			}
			root := newRoot(&app{out: io.Discard, err: io.Discard})
			root.InitDefaultVersionFlag()
			cmd, rest, err := root.Find(args)
			if cmd.InitDefaultHelpFlag(); err == nil {
				err = cmd.ParseFlags(rest)
			}
			if err != nil && !strings.Contains(err.Error(), "needs an argument") || cmd.HasSubCommands() && cmd.Flags().NArg() > 0 {
				t.Errorf("%s: `jevctl %s` is no command: %v", page, line[1], err)
			}
		}
	}
}

func TestEveryLinkAndSettingInTheManualExists(t *testing.T) {
	for page, text := range manual(t) {
		for _, link := range regexp.MustCompile(`\]\(([^)#:]+)[)#]`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		for _, key := range regexp.MustCompile("[` ]((?:privacy|jev|keyring|router|preflight|verify)\\.[a-z_.]*[a-z])[` ]").FindAllStringSubmatch(text, -1) {
			known := slices.ContainsFunc(config.Keys(), func(k string) bool { return k == key[1] || strings.HasPrefix(k, key[1]+".") })
			if !known && key[1] != "jev.rs" {
				t.Errorf("%s: there is no setting %s", page, key[1])
			}
		}
	}
}
