package proxy

import (
	"bytes"
	"io"
	"net/http"

	"jevctl/agent/codex"
)

// Refusal is an answer of the proxy's own, whose words Codex shows to the user. Codex
// shows a 400 at once, renews its login after a 401, and retries a 403 or a 502.
type Refusal struct {
	Status  int
	Problem string
	// Next, if set, is the way out.
	Next string
}

func (r *Refusal) Error() string {
	if r.Next == "" {
		return r.Problem
	}
	return r.Problem + "; " + r.Next
}

func (r *Refusal) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(r.Status)
	_, _ = w.Write(codex.ErrorBody(r.Error()))
}

// Challenged reports whether Cloudflare answered in upstream's place, with a page that only a browser can pass.
func Challenged(resp *http.Response) bool { return resp.Header.Get("Cf-Mitigated") == "challenge" }

// explainChallenge puts words in place of Cloudflare's page. The status stays, since a retry often gets through.
func explainChallenge(resp *http.Response, host string) *Refusal {
	refusal := &Refusal{
		Problem: "Cloudflare answers jevctl's requests to " + host + " with a challenge that only a browser can pass",
		Next:    "if this goes on, run `jevctl service stop` and restart Codex, which then connects by itself",
	}
	body := codex.ErrorBody(refusal.Error())
	_ = resp.Body.Close()
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	resp.Header.Del("Content-Length")
	resp.Header.Del("Content-Encoding")
	resp.Header.Set("Content-Type", "application/json")
	return refusal
}
