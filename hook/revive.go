package hook

import (
	"context"
	"errors"
	"net/url"
	"os"
	"strings"

	"jevctl/agent/control"
	"jevctl/agent/store/home"
	"jevctl/agent/util/hint"
	"jevctl/hook/verify"
)

func (h Handler) startSession(ctx context.Context, e event) (reply, error) {
	_ = os.Remove(h.blockedAt(e)) // a thread that is resumed has read the URL anew
	problem, _ := h.revive(ctx)
	verify.PruneCaches(h.Home)
	return reply{Message: problem}, nil
}

// submitPrompt stops a prompt that would go to another program on our port.
func (h Handler) submitPrompt(ctx context.Context, e event) (reply, error) {
	block := func(why string) reply { return reply{Decision: "block", Reason: why + ". This prompt was not sent."} }
	address := func() string {
		m, _ := h.Home.ReadManifest() // without one there is no port
		return m.Address()
	}
	// An open thread keeps its URL, so moving the agent to a free port does not help it.
	if old, _ := os.ReadFile(h.blockedAt(e)); len(old) > 0 && string(old) != address() {
		return block("jevctl: the agent has moved, and this thread still calls the old port; restart Codex and resume it"), nil
	}
	problem, stranger := h.revive(ctx)
	if stranger && !e.thread().OnOtherProvider() {
		return block(problem), home.WriteFile(h.blockedAt(e), []byte(address()))
	}
	return reply{Message: problem}, h.begin(ctx, e)
}

// blockedAt is the file that holds the address for which a prompt of the thread was stopped.
func (h Handler) blockedAt(e event) string {
	return h.Home.Path("notices", url.QueryEscape(e.SessionID)+".blocked")
}

// revive runs whatever the settings say, because a dead port hangs Codex. It words what
// keeps Codex from the agent, and reports whether another program would get its calls.
func (h Handler) revive(ctx context.Context) (problem string, stranger bool) {
	ctx, cancel := context.WithTimeout(ctx, reviveDeadline)
	defer cancel()
	err := h.Revive(ctx, h.Home)
	if err == nil {
		return "", false
	}
	return strings.TrimSuffix("jevctl: "+err.Error()+"; "+hint.Next(err), "; "), errors.Is(err, control.ErrPortTaken)
}
