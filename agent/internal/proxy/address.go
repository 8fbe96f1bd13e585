package proxy

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"

	"jevctl/agent/codex"
)

// address returns the URL that Codex would have called, and makes r the request that it would have sent there.
func (p *Proxy) address(r *http.Request, path string) (*url.URL, error) {
	target, query := *p.apiKey, r.URL.RawQuery
	if codex.LoginOf(r.Header) == codex.LoginChatGPT {
		target = *p.chatGPT
	}
	if codex.Resident(path) && codex.AccountID(r.Header) != "" {
		residency, err := p.Residency(r.Context(), r.Header, p.upstream)
		if err == nil {
			err = residency.Apply(&target, r.Header)
		}
		if err != nil {
			return nil, err
		}
	}
	base := strings.TrimSuffix(target.EscapedPath(), "/")
	switch {
	case !codex.TakesAPIVoice(&target):
	case path == "" && isUpgrade(r):
		base = codex.APIVoiceSocket(base, r.Header)
	case path == codex.VoiceCallPath && r.Method == http.MethodPost:
		path, query = convertVoiceCall(r)
	}
	target.RawPath = base + path
	target.Path, _ = url.PathUnescape(target.RawPath) // both halves came out of a parsed URL
	if target.RawQuery != "" && query != "" {
		target.RawQuery += "&"
	}
	target.RawQuery += query
	return &target, nil
}

// convertVoiceCall gives r the body that the API takes. One that is no offer for ChatGPT's backend stays as it is.
func convertVoiceCall(r *http.Request) (path, query string) {
	const maxOffer = 4 << 20
	body, _ := io.ReadAll(io.LimitReader(r.Body, maxOffer)) // a failed read fails again on the way upstream
	call, ok := codex.APIVoiceCall(r.URL.RawQuery, r.Header, body)
	if !ok || len(body) == maxOffer {
		r.Body = readCloser{io.MultiReader(bytes.NewReader(body), r.Body), r.Body}
		return codex.VoiceCallPath, r.URL.RawQuery
	}
	r.Body, r.ContentLength, r.TransferEncoding = io.NopCloser(bytes.NewReader(call.Body)), int64(len(call.Body)), nil
	r.Header.Set("Content-Type", call.ContentType)
	return call.Path, call.Query
}
