package config_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"jevctl/agent/store/config"
	"jevctl/agent/util/hint"
)

func TestAFileAsEditorsSaveItReadsLikeACleanOne(t *testing.T) {
	want := config.Default()
	want.Router.Timeout.Duration, want.Router.MinProbability = 2*time.Second, 1
	want.Router.Tiers.Sol.Efforts = []string{"low", "max"}
	for _, text := range []string{
		"[router]\ntimeout = \"2s\"\nmin_probability = 1.0\ntiers.sol.efforts = [\"low\", \"max\"]\n",
		"\ufeff[router]\r\ntimeout='2 s' # slow line\r\nmin_probability=1\r\n[router.tiers.sol]\r\nefforts=['low','max',]",
	} {
		if got, err := config.Parse([]byte(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
}

func TestABadFileNamesItsCauseAndEnablesNothing(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "empty",
		"\ufeff\n":                            "empty",
		"\xff\xfee\x00n\x00":                  "UTF-8",
		"\nenabled = yes":                     "line 2",
		"[router]\nmdoe = 'active'":           "did you mean router.mode?",
		"[router]\nenabled = false":           "did you mean enabled?",
		"[rooter]\nmode = 'active'":           "did you mean router?",
		"router.mode = 'on'":                  "one of off, shadow, active",
		"router.min_probability = nan":        "from 0 to 1",
		"router.timeout = '800'":              "with a unit",
		"router.timeout = 800":                "with a unit",
		"router.tiers.terra.efforts = []":     "baseline",
		"router.tiers.sol.efforts=['ultra']":  "router.tiers.sol.efforts",
		"router.baseline = 'gpt-6-sol'":       "MODEL:EFFORT",
		"router.baseline = 'gpt-6-sol:ultra'": "MODEL:EFFORT",
		"router.baseline = ':low'":            "MODEL:EFFORT",
		"router.control_share = 10":           "from 0 to 1",
		"privacy.exclude = ['work']":          "absolute",
		"jev.base_url = 'http://jev.example'": "https",
		"verify.projects.'~'.checks = [' ']":  `verify.projects."~" has a blank check`,
	} {
		got, err := config.Parse([]byte(text))
		if err == nil || got.Enabled || !strings.Contains(err.Error()+hint.Next(err), want) {
			t.Errorf("%q: got %v (%s), want %q", text, err, hint.Next(err), want)
		}
	}
}

func TestTheDefaultsSendNothingAndChangeNothing(t *testing.T) {
	s, err := config.Parse([]byte("# nothing set\n"))
	if err != nil || s.Router.Send != config.SendNothing || s.Preflight.AllowRemoteContext ||
		s.Router.Mode != config.ModeShadow || s.Preflight.Mode != config.ModeShadow {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestAHomeThatTheFirstReleaseEnabledKeepsItsDefaults(t *testing.T) {
	for text, want := range map[string]string{
		"router.mode = 'active'":                                    "call 0.6 [max]",
		"router.mode = 'active'\nrouter.scope = 'turn'":             "turn 0.6 [max]",
		"router.mode = 'active'\nrouter.baseline = 'gpt-6-sol:low'": "turn 0.75 [medium]",
		"router.mode = 'shadow'":                                    "turn 0.75 [medium]",
	} {
		s, err := config.Parse([]byte(text))
		if got := fmt.Sprintf("%s %v %v", s.Router.Scope, s.Router.MinProbability, s.Router.Tiers.Luna.Efforts); err != nil || got != want {
			t.Errorf("%q: got %s, %v, want %s", text, got, err, want)
		}
	}
}
