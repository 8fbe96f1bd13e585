package service

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"unicode"

	"jevctl/agent/store/home"
)

func TestPathsStayTextInXML(t *testing.T) {
	const dir = `/Users/R&D <é> 'x' {{Path}}`
	s := New(home.Home{Dir: dir, Codex: dir + "/codex"}, home.Manifest{})
	plist, task := launchd{s}.file().Data, logonTask{supervisor{s}}.file().Data
	for _, text := range []string{string(plist), string(task)} {
		if strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII }) {
			t.Errorf("not plain ASCII:\n%s", text)
		}
	}

	var job struct {
		Arguments   []string `xml:"dict>array>string"`
		Environment []string `xml:"dict>dict>string"`
	}
	err := xml.Unmarshal(plist, &job)
	if err != nil || !slices.Equal(job.Arguments, []string{s.home.Binary(), "service", "supervise", dir, dir + "/codex"}) ||
		!slices.Equal(job.Environment, []string{dir, dir + "/codex"}) {
		t.Errorf("the launchd job is %q, %v", job, err)
	}

	var action struct {
		Command   string `xml:"Actions>Exec>Command"`
		Arguments string `xml:"Actions>Exec>Arguments"`
	}
	err = xml.Unmarshal(task, &action)
	if err != nil || action.Command != `"`+s.home.Binary()+`"` || action.Arguments != `service supervise --detach "`+dir+`" "`+dir+`/codex"` {
		t.Errorf("the logon task is %q, %v", action, err)
	}
}
