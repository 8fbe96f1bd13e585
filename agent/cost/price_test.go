package cost

import (
	"math"
	"os"
	"strings"
	"testing"

	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
)

func usage(input, cached, written, output int64) record.Usage {
	return record.Usage{Input: &input, Cached: &cached, CacheWrite: &written, Output: &output}
}

func TestCosts(t *testing.T) {
	table := Builtin()
	noWrites, noCached := usage(1000, 400, 0, 100), usage(1000, 0, 0, 100)
	noWrites.CacheWrite, noCached.Cached = nil, nil
	for name, c := range map[string]struct{ got, want Cost }{
		"every kind of token": {table.Call("gpt-6.1-terra", usage(100_000, 80_000, 16_000, 2000)), Cost{USD: 0.004 + 0.004 + 0.02 + 0.01, Priced: 1}},
		"at the long limit":   {table.Call("gpt-6.1-terra", usage(272_000, 0, 0, 1000)), Cost{USD: 0.277, Priced: 1}},
		"long context":        {table.Call("gpt-6.1-terra", usage(300_000, 0, 0, 1000)), Cost{USD: 0.6075, Priced: 1}},
		"dated snapshot":      {table.Call("GPT-6-luna-2026-09-01", usage(100_000, 0, 0, 0)), Cost{USD: 0.01, Priced: 1}},
		"no writes reported":  {table.Call("gpt-6.1-terra", noWrites), Cost{USD: 0.00112, Priced: 1}},
		"no cached share":     {table.Call("gpt-6.1-terra", noCached), Cost{NoUsage: 1}},
		"no usage":            {table.Call("gpt-6.1-terra", record.Usage{}), Cost{NoUsage: 1}},
		"no price":            {table.Call("gpt-6.1-terra-pro", usage(1, 0, 0, 1)), Cost{NoPrice: 1}},
		"assumed price":       {table.Call("gpt-6.3-astra", usage(100_000, 0, 0, 0)), Cost{USD: 0.8, Priced: 1, Assumed: 1}},
		"an older model":      {table.Call("gpt-5.5", usage(100_000, 50_000, 0, 1000)), Cost{USD: 0.305, Priced: 1}},
		"Jev":                 {table.Jev("jev-1.14.0", record.JevUse{JevInputTokens: new(int64(1e6))}), Cost{USD: 0.042, Priced: 1}},
		"Jev not asked":       {table.Jev("jev-1.14.0", record.JevUse{}), Cost{}},
		"Jev timed out":       {table.Jev("jev-1.14.0", record.JevUse{JevLatencyMS: new(800.0)}), Cost{NoUsage: 1}},
		"another Jev":         {table.Jev("openjev", record.JevUse{JevInputTokens: new(int64(9))}), Cost{NoPrice: 1}},
	} {
		c.got.USD, c.want.USD = math.Round(c.got.USD*1e9), math.Round(c.want.USD*1e9)
		if c.got != c.want {
			t.Errorf("%s: got %#v, want %#v", name, c.got, c.want)
		}
	}
}

func TestCostSaysWhatIsUnknown(t *testing.T) {
	for want, cost := range map[string]Cost{
		"$0.00":     {},
		"$12.35":    {USD: 12.349, Priced: 1},
		"$0.000021": {USD: 0.000021, Priced: 1},
		"$0.50+":    {USD: 0.5, Priced: 1, NoPrice: 1},
		"~$0.50":    {USD: 0.5, Priced: 1, Assumed: 1},
		"unknown":   {NoUsage: 2},
	} {
		if got := cost.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func load(t *testing.T, text string) (Table, error) {
	t.Helper()
	h := home.Home{Dir: t.TempDir()}
	if err := os.WriteFile(File(h), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(h)
}

func TestOverrides(t *testing.T) {
	table, err := load(t, "\ufeff[\"GPT-6.3-Astra\"]\r\ninput = 8\r\ncached = 0.4\r\noutput = 40\r\n[gpt-6-luna]\r\noutput = 1\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for model, want := range map[string]Rate{
		"gpt-6.3-astra": {8, 0.4, 8, 40},
		"gpt-6-luna":    {0.10, 0.01, 0.125, 1},
		"gpt-6-sol":     {2, 0.20, 2.50, 10},
	} {
		if got := table.Price(model).Rate; got != want {
			t.Errorf("%s: got %v, want %v", model, got, want)
		}
	}
	if !strings.Contains(table.String(), "2 set by you") {
		t.Errorf("the table describes itself as %q", table)
	}
}

func TestBadOverridesNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"[gpt-6.3-astra]\ninput = 1":       `line 1: unknown key "gpt-6.3-astra"`,
		"[gpt-6-luna]\ninptu = 1":          "line 2: unknown key",
		"[gpt-6-luna]\n\ninput = 1,5":      "line 3",
		"[gpt-6-luna]\ninput = \"$1\"":     "line 2: this key takes no string",
		"[gpt-6-luna]\ninput =\u00a01":     "no-break space",
		"[“gpt-6-luna”]":                   "curly quotes",
		"[gpt-6-luna]\rinput = 1":          "lone CR",
		"[gpt-6-luna]\ninput = -1":         "not from 0",
		"[gpt-6-luna]\ninput = nan":        "not from 0",
		"[\"gpt-7-astra\"]\ninput = 1":     "needs input, cached and output",
		"[new]\ninput = 1":                 "needs input, cached and output",
		"[gpt-6-luna]\n[GPT-6-luna]":       "given twice",
		"\xff\xfe[\x00a\x00]\x00\n\x00":    "UTF-8",
		"[gpt-6-luna]\ninput=1\ninput = 2": "line 3",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestAModelWithNoPriceCostsWhatTheNewestOfItsLineDoes(t *testing.T) {
	table, err := load(t, "[\"gpt-6.10-luna\"]\ninput = 1\ncached = 1\noutput = 1\n[\"gpt-6.9-luna\"]\ninput = 2\ncached = 2\noutput = 2\n")
	if err != nil {
		t.Fatal(err)
	}
	for model, want := range map[string]string{
		"gpt-6.3-astra":            "gpt-6.2-astra",
		"GPT-6.3-Astra-2026-12-01": "gpt-6.2-astra",
		"gpt-6-terra":              "gpt-6.1-terra",
		"gpt-7-luna":               "gpt-6.10-luna",
		"gpt-6.2-astra":            "",
		"gpt-6.2-astra-2026-12-01": "",
		"gpt-7-nova":               "",
		"codex-auto-review":        "",
		"":                         "",
	} {
		if got := table.Price(model).AssumedFrom; got != want {
			t.Errorf("%s is priced as %q, want %q", model, got, want)
		}
		if rate := table.Price(model).Rate; want != "" && rate != table.Models[want] {
			t.Errorf("%s costs %v, want the price of %s", model, rate, want)
		}
	}
}
