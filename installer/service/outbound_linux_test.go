package service_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"jevctl/agent/control"
	"jevctl/installer/service"
)

const (
	hiddenHost    = "upstream.invalid" // only the proxy knows it
	proxyPassword = "made-up-proxy-password"
)

// The service is started without the shell's variables, and must still use the
// proxy and the CA that the user had at install.
func behindACorporateProxy(m machine) {
	upstream, err := url.Parse(m.OpenAI.URL)
	m.check(err)
	ca := filepath.Join(m.Dir, "ca.pem")
	proxy := m.startConnectProxy(m.startTLSFront(upstream.Host, ca))
	m.SetCodexConfig("openai_base_url", strconv.Quote("https://"+hiddenHost+upstream.Path))

	plain := m.Env
	m.Env = slices.Concat(plain, []string{
		"HTTPS_PROXY=http://user:" + proxyPassword + "@" + proxy, "SSL_CERT_FILE=" + ca, "TYPESAFE_API_KEY=made-up-shell-key",
	})
	agent := m.install()
	m.Env = plain

	visible := m.ReadFile(fmt.Sprintf("/proc/%d/environ", agent)) + m.ReadFile(fmt.Sprintf("/proc/%d/cmdline", agent))
	units, _ := filepath.Glob(filepath.Join(m.Home, ".config", "systemd", "user", "jevctl.*"))
	if (len(units) == 2) != (m.kind == service.Systemd) {
		m.t.Errorf("the units are %q", units)
	}
	for _, unit := range units {
		visible += m.ReadFile(unit)
	}
	for _, secret := range []string{proxyPassword, "made-up-shell-key", m.manifest().Token} {
		if strings.Contains(visible, secret) {
			m.t.Errorf("%q is in a unit, an argument or the service's environment", secret)
		}
	}
	if info, err := os.Stat(m.Paths.Manifest()); err != nil || info.Mode().Perm() != 0o600 {
		m.t.Errorf("the manifest is not private: %v, %v", info, err)
	}

	m.Jevctl("service", "restart")
	finish := m.openTask()
	m.Jevctl("service", "stop")
	m.running(control.RoleForwarder)
	finish()
}

// startTLSFront serves backend as hiddenHost, under a certificate that it writes to caFile.
func (m machine) startTLSFront(backend, caFile string) (address string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	m.check(err)
	template := &x509.Certificate{DNSNames: []string{hiddenHost}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	m.check(err)
	m.WriteFile(caFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})))

	front := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: backend})
	}})
	front.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}}
	front.StartTLS()
	m.t.Cleanup(front.Close)
	return front.Listener.Addr().String()
}

// startConnectProxy tunnels hiddenHost to target, for those who know the password.
func (m machine) startConnectProxy(target string) (address string) {
	login := "Basic " + base64.StdEncoding.EncodeToString([]byte("user:"+proxyPassword))
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != hiddenHost+":443" || r.Header.Get("Proxy-Authorization") != login {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		far, err := net.Dial("tcp", target)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near) }()
		_, _ = io.Copy(near, far)
	}))
	m.t.Cleanup(proxy.Close)
	return proxy.Listener.Addr().String()
}
