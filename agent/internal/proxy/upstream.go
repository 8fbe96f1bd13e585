package proxy

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpproxy"

	"jevctl/agent/codex"
)

// upstream is the way out: the user's outbound proxy and CAs, as Codex would use
// them, and the routing cookies that Codex would keep but takes from no loopback address.
type upstream struct {
	transport *http.Transport
	cookies   *cookiejar.Jar
	// trouble is what last kept a call from upstream, until one gets through.
	trouble atomic.Pointer[Refusal]
}

func newUpstream(log *slog.Logger) *upstream {
	outbound := httpproxy.FromEnvironment()
	all := cmp.Or(os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"))
	outbound.HTTPProxy, outbound.HTTPSProxy = cmp.Or(outbound.HTTPProxy, all), cmp.Or(outbound.HTTPSProxy, all)
	proxyFor := outbound.ProxyFunc()
	cookies, _ := cookiejar.New(nil) // it has no way to fail
	return &upstream{cookies: cookies, transport: &http.Transport{
		Proxy:               func(req *http.Request) (*url.URL, error) { return proxyFor(req.URL) },
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{RootCAs: trustedRoots(log)},
		TLSHandshakeTimeout: 30 * time.Second,
		ForceAttemptHTTP2:   true,
		// One dead HTTP/2 connection, as after a change of network, would swallow every call.
		HTTP2:               &http.HTTP2Config{SendPingTimeout: 20 * time.Second},
		MaxIdleConnsPerHost: 128,
		IdleConnTimeout:     90 * time.Second,
		DisableCompression:  true,
	}}
}

// trustedRoots adds the user's CA to the system's. Nil means the system's alone.
func trustedRoots(log *slog.Logger) *x509.CertPool {
	path := cmp.Or(os.Getenv("CODEX_CA_CERTIFICATE"), os.Getenv("SSL_CERT_FILE"))
	if path == "" {
		return nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	if pem, err := os.ReadFile(path); err != nil || !roots.AppendCertsFromPEM(pem) {
		log.Warn("the file named by CODEX_CA_CERTIFICATE or SSL_CERT_FILE is missing or holds no certificate")
	}
	return roots
}

func (u *upstream) RoundTrip(req *http.Request) (*http.Response, error) {
	if kept := u.cookies.Cookies(req.URL); len(kept) > 0 {
		req = req.Clone(req.Context())
		for _, cookie := range kept {
			if _, err := req.Cookie(cookie.Name); err != nil {
				req.AddCookie(cookie)
			}
		}
	}
	resp, err := u.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	u.cookies.SetCookies(req.URL, slices.DeleteFunc(resp.Cookies(), func(c *http.Cookie) bool { return !codex.RoutingCookie(c.Name) }))
	if Challenged(resp) {
		u.trouble.Store(explainChallenge(resp, req.URL.Host))
	} else if resp.StatusCode < http.StatusBadRequest || resp.StatusCode == http.StatusUnauthorized {
		u.trouble.Store(nil)
	}
	return resp, nil
}
