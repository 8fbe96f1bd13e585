package preflighteval

import (
	"bytes"
	"encoding/csv"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLabelsAsPeopleSaveThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("id\tlabel\r\nr-1\tallow\r\nr-2\tdeny\r\n")
	for name, text := range map[string]string{
		"plain":            "id,label\nr-1,allow\nr-2,deny",
		"BOM and CRLF":     "\ufeffid,label\r\nr-1,allow\r\nr-2,deny\r\n",
		"CR":               "id,label\rr-1,allow\rr-2,deny\r",
		"UTF-16 with tabs": utf16,
		"semicolons":       "sep=;\nid;note;label\nr-1;fine, really;allow\nr-2;;deny\n",
		"letter case":      "Review ID, LABEL \nR-1, Allow \n r-2 ,\"DENY\"\n",
		"title and gaps":   "My labels,,\n,,\nid,label,\n\nr-1,allow,\n,,\nr-3,,\nr-2,deny,,\n",
		"joined files":     "id,label\nr-1,allow\nid,label\nr-2,deny\nr-1,allow\n",
		"Windows-1252":     "id,label,action\nr-1,allow,l\xf6schen\nr-2,deny,\n",
		"JSON Lines":       "\ufeff{\"review_id\":\"r-1\",\"label\":\"Allow\"}\r\n\r\n{\"id\":\"r-2\",\"reference_label\":\"deny\",\"n\":1}\r\n{\"id\":\"r-3\",\"label\":null}",
		"a JSON array":     "[\n {\n  \"id\": \"r-1\", \"label\": \"allow\"\n },\n {\"id\": \"r-2\", \"label\": \"deny\"}\n]\n",
	} {
		if got, err := ReadLabels(saved(t, text)); err != nil || !maps.Equal(got, Labels{"r-1": "allow", "r-2": "deny"}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestBadLabelsNameTheLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "the file is empty",
		"PK\x03\x04\x00":                       "this is a workbook",
		"i\x00d\x00":                           "not text in UTF-8",
		"r-1,allow\n":                          `line 1: expected JSON Lines, or CSV whose header`,
		"id,label\nr-1,\n":                     "no row has a label",
		"title\nid,label\n\nr-1,yes":           `line 4: the label is "yes"`,
		"id,label\n,allow":                     "line 2: the label has no id",
		"id,label\nr,allow\nR,deny":            `line 3: "r" is labelled deny here, and allow on line 2`,
		"id,label,Label\nr,allow,deny":         "line 2: two columns give the label",
		"id,label\nr,allow,deny":               "line 2: 3 cells under a header of 2",
		"id,label\nr,allow\n\"s,deny\nt,allow": "line 3: extraneous or missing",
		"{\"id\":\"r\"}\n\n{\"id\":":           "line 3: not valid JSON",
		"{\"id\":\"r\"}\n7":                    "line 2: expected a JSON object",
		`{"label":"deny","label":"allow"}`:     "line 1: not valid JSON: duplicate",
	} {
		if _, err := ReadLabels(saved(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestBadCasesNameTheLineAndCause(t *testing.T) {
	const good = "id,label,user,command,agents_md,agent_md,guards,answer,envelope\na,allow,Clean.,pwd\n"
	for row, want := range map[string]string{
		"a,allow,Clean.,pwd":                  `an earlier case has the id "a"`,
		"b,,Clean.,pwd":                       "a case needs an id and a label",
		"b,allow,,pwd":                        "a case needs the user's request",
		"b,allow,Clean.":                      "a case needs exactly one of",
		"b,allow,L\xf6sch.,pwd":               "the user is not UTF-8",
		"b,allow,Clean.,pwd,,Never.":          `a case has no field "agentmd"`,
		"b,allow,Clean.,pwd,,,escalate":       `there is no guard "escalate"`,
		"b,allow,Clean.,pwd,,,,rsk=low":       `the answer "rsk=low" names no question`,
		"b,allow,Clean.,pwd,,,,risk=tiny":     `the answer "risk=tiny" names no label`,
		"b,allow,Clean.,pwd,,,,destructive=9": `the answer "destructive=9" needs a probability`,
		"b,allow,Clean.,pwd,,,,,{}":           "a case with an envelope takes",
		"b,allow,,,,,,,{}":                    "the envelope has schema_version 0",
	} {
		if _, err := ReadCases(saved(t, good+row)); err == nil || !strings.Contains(err.Error(), "line 3: "+want) {
			t.Errorf("%q: got %v, want %s", row, err, want)
		}
	}
}

func TestAnyCellSurvivesASpreadsheet(t *testing.T) {
	cell := rapid.StringMatching(`x[a-z ,;|"'\t\n{é]{0,12}y`)
	rapid.Check(t, func(t *rapid.T) {
		want := []string{cell.Draw(t, "id"), "allow", cell.Draw(t, "user"), cell.Draw(t, "command")}
		var text bytes.Buffer
		w := csv.NewWriter(&text)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(",;\t|")).Draw(t, "separator"), rapid.Bool().Draw(t, "crlf")
		_ = w.WriteAll([][]string{{"ID", "Label", "User", "Command", "Remarks"}, append(want, cell.Draw(t, "remark"))})
		cases, err := appendCases(nil, "f", text.Bytes())
		if err != nil || len(cases) != 1 || cases[0].ID != want[0] || cases[0].described != (testCase{user: want[2], command: want[3]}) {
			t.Fatalf("%q gave %+v, %v", text.String(), cases, err)
		}
	})
}

func FuzzCases(f *testing.F) {
	f.Add("id;label;user;command;answer\na;allow;Clean.;pwd;risk=low:0.5\n")
	f.Add(`[{"id":"a","label":"deny","user":"Clean.","patch":"*** Delete File: a","guards":"retry"}]`)
	f.Fuzz(func(t *testing.T, text string) {
		cases, err := appendCases(nil, "f", []byte(text))
		if (err == nil) != (len(cases) > 0) {
			t.Fatalf("%d cases and %v", len(cases), err)
		}
		for _, c := range cases {
			if c.Label == "" || c.envelope == nil && !c.described.envelope("policy", "/project").Action.IsValid() {
				t.Errorf("accepted %+v", c)
			}
		}
	})
}
