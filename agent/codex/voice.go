package codex

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Codex starts a voice session in one of two ways, and picks by the base URL and not by
// the login: ChatGPT's way if the URL holds "/backend-api", and the API's otherwise. The
// proxy's URL always holds it, so for any other upstream the request is turned into the API's.

// VoiceCallPath is where ChatGPT's backend takes a WebRTC offer.
const VoiceCallPath = "/realtime/calls"

// TakesAPIVoice reports whether Codex would have started voice in the API's way at that base URL.
func TakesAPIVoice(base *url.URL) bool { return !strings.Contains(base.Path, "/backend-api") }

// liveVoice reports whether the session speaks the newest protocol, which has endpoints of its own.
func liveVoice(header http.Header) bool { return header.Get("Openai-Alpha") == "quicksilver=v2" }

// APIVoiceSocket returns the path of a voice WebSocket. Codex adds to a base URL only if it is the API's usual one.
func APIVoiceSocket(basePath string, header http.Header) string {
	base := strings.TrimSuffix(basePath, "/")
	switch {
	case liveVoice(header) && (base == "" || base == "/v1"):
		return "/v1/live"
	case base == "":
		return "/v1/realtime"
	case !liveVoice(header) && strings.HasSuffix(base, "/v1"):
		return base + "/realtime"
	}
	return basePath
}

// ConvertVoiceCall gives an offer that was made for ChatGPT's backend the body that the API takes,
// and returns its path and query there. Any other request stays as it is.
func ConvertVoiceCall(r *http.Request) (path, query string) {
	const maxOffer = 4 << 20
	const boundary = "codex-realtime-call-boundary"
	const part = "--" + boundary + "\r\nContent-Disposition: form-data; name=%q\r\nContent-Type: %s\r\n\r\n%s\r\n"
	body, _ := io.ReadAll(io.LimitReader(r.Body, maxOffer)) // a failed read fails again on the way upstream
	sdp, session := unquote(member(body, "sdp")), member(body, "session")
	if sdp == nil || session == nil || len(body) == maxOffer {
		r.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), r.Body)) // the server closes its own
		return VoiceCallPath, r.URL.RawQuery
	}
	form := fmt.Appendf(nil, part+part+"--"+boundary+"--\r\n", "sdp", "application/sdp", sdp, "session", "application/json", session)
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(form)), int64(len(form)), nil
	r.Header.Set("Content-Type", "multipart/form-data; boundary="+boundary)
	if !liveVoice(r.Header) {
		return VoiceCallPath, r.URL.RawQuery
	}
	backendOnly := func(p string) bool { return p == "intent=quicksilver" || p == "architecture=avas" }
	return "/live", strings.Join(slices.DeleteFunc(strings.Split(r.URL.RawQuery, "&"), backendOnly), "&")
}
