package hook

import (
	"os"
	"testing"

	"jevctl/agent/store/notice"
)

func TestANoticeWaitsForAClientThatShowsIt(t *testing.T) {
	w := newWorld(t)
	w.check(notice.Post(w.handler.Home, notice.Notice{Topic: "test", Text: "it broke", Fix: "run `mend`"}))
	for _, step := range []struct{ source, want string }{{"exec", ""}, {"cli", "jevctl: it broke; run `mend`"}, {"cli", ""}} {
		w.check(os.WriteFile(w.event.Transcript, []byte(`{"type":"session_meta","payload":{"source":"`+step.source+`"}}`), 0o600))
		if got := w.fire(eventUserPromptSubmit).Message; got != step.want {
			t.Errorf("in %s: got %q, want %q", step.source, got, step.want)
		}
	}
}
