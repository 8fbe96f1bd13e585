package view

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"jevctl/agent/util/humanize"
	"jevctl/cmd/internal/report"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
	//go:embed chartjs/chart.umd.min.js
	chartJS string
	//go:embed chartjs/LICENSE
	chartLicence string
)

// pageData is all that the page's script draws.
type pageData struct {
	Empty    bool                  `json:"empty"`
	Verdict  verdict               `json:"verdict"`
	Limits   []pageLimit           `json:"limits"`
	Headline string                `json:"headline"`
	Footnote string                `json:"footnote"`
	Tiles    []tile                `json:"tiles"`
	Days     []report.Day          `json:"days"`
	Tiers    map[string]report.Use `json:"tiers"`
	Funnel   []report.FunnelStep   `json:"funnel"`
	Tasks    []pageTask            `json:"tasks"`
	// Tables are keyed by the id of the element that shows them.
	Tables map[string]Table `json:"tables"`
}

type pageLimit struct {
	Name     string           `json:"name"`
	Readings []report.Reading `json:"readings"`
}

type pageTask struct {
	Label string        `json:"label"`
	Line  string        `json:"line"`
	Steps []report.Step `json:"steps"`
	Table Table         `json:"table"`
}

// HTML is the report as one page that loads nothing from anywhere.
func HTML(r *report.Report) ([]byte, error) {
	// Escaping keeps a name in a record from closing the element that holds the data.
	data, err := json.Marshal(newPageData(r), json.Deterministic(true), jsontext.EscapeForHTML(true), jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	script := "/*\n" + chartLicence + "*/\n" + chartJS + "\n" + pageJS
	hash := sha256.Sum256([]byte(script))
	return []byte(strings.NewReplacer(
		"{{style}}", pageCSS,
		"{{data}}", string(data),
		"{{script}}", script,
		"{{script hash}}", base64.StdEncoding.EncodeToString(hash[:]),
	).Replace(pageHTML)), nil
}

func newPageData(r *report.Report) pageData {
	d := pageData{
		Empty: r.Empty(), Verdict: verdictOf(r.Routing), Headline: headline(r), Footnote: footnote(r), Tiles: tiles(r.Metrics),
		Days: r.Usage.Days, Tiers: r.Usage.ByTier,
		Tables: map[string]Table{
			"models": modelTable(r).trimmed(), "projects": projectTable(r).trimmed(), "windows": limitTable(r),
			"control": controlTable(r), "shadow": shadowTable(r), "dropped": droppedTable(r), "classes": classTable(r),
			"outcomes": outcomeTable(r), "segments": segmentTable(r),
			"switches": switchTable(r), "estimate": activeTable(r), "reasons": reasonTable(r), "choices": choiceTable(r),
			"latency": latencyTable(r), "held": funnelTable(r), "agreement": agreementTable(r), "payoff": payoffTable(r),
		},
	}
	for _, limit := range r.Limits {
		d.Limits = append(d.Limits, pageLimit{limit.Name(), limit.Readings})
	}
	if a := r.Approvals; a.Reviews > 0 {
		d.Funnel = append([]report.FunnelStep{{Stage: "in all", Passed: a.Reviews}}, a.Funnel...)
	}
	for _, task := range slices.Backward(r.Tasks) {
		if len(task.Steps) > 0 {
			label := fmt.Sprintf("%s · %s · %s · %s", task.Started.Local().Format("Jan 02 15:04"), humanize.Plural(task.Calls, "call"), task.Cost, result(task))
			if name := taskName(task); name != "" {
				label = printable(name) + " · " + label
			}
			d.Tasks = append(d.Tasks, pageTask{label, task.Line(), task.Steps, stepTable(task)})
		}
	}
	return d
}
