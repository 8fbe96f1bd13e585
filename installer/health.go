package installer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/store/home"
	"jevctl/agent/store/usercodex"
	"jevctl/agent/util/hint"
	"jevctl/installer/plan"
)

// askHealth asks the proxy that base leads to for an answer of its own, and returns that answer's header.
func askHealth(ctx context.Context, base string, wait time.Duration) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(base, "/")+codex.HealthPath, nil)
	if err != nil {
		return nil, err
	}
	// A bare transport follows no redirect and uses no outbound proxy.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return nil, errors.New(request.URL.Host + " answers " + response.Status)
	}
	return response.Header, nil
}

// CheckHealth asks the proxy at Codex's URL for an answer of its own. Nothing
// goes upstream.
func CheckHealth(ctx context.Context, m home.Manifest) error {
	_, err := askHealth(ctx, m.BaseURL(), 10*time.Second)
	return hint.With(err, "see `jevctl service logs`")
}

func healthCheck(m home.Manifest) plan.Action {
	return plan.Action{
		Title: "check that the proxy answers on " + m.Address(),
		Run:   func(ctx context.Context) error { return CheckHealth(ctx, m) },
	}
}

// UpstreamProblem is what the proxy last met on its way upstream, such as a loop, unless a call has got through since.
func UpstreamProblem(ctx context.Context, m home.Manifest) error {
	header, _ := askHealth(ctx, m.BaseURL(), 2*time.Second) // a proxy that is silent is another check's finding
	if problem := header.Get(codex.ProblemHeader); problem != "" {
		return hint.With(errors.New(problem), "%s", header.Get(codex.NextStepHeader))
	}
	return nil
}

// leadsBack reports whether base belongs to another tool on this machine that forwards to our proxy.
func leadsBack(base string, m home.Manifest) bool {
	u, err := url.Parse(base)
	if err != nil || m.Port == 0 || isOurs(base) || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback() {
		return false
	}
	// While the agent is down, answer in its place.
	if listener, err := net.Listen("tcp", m.Address()); err == nil {
		standIn := &http.Server{ReadHeaderTimeout: time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, codex.HealthPath) {
				panic(http.ErrAbortHandler)
			}
			w.WriteHeader(http.StatusNoContent)
		})}
		go func() { _ = standIn.Serve(listener) }()
		defer listener.Close()
		defer standIn.Close()
	}
	_, err = askHealth(context.Background(), base, 2*time.Second)
	return err == nil
}

// CheckConnection returns nil if a Codex with that config calls our proxy.
func CheckConnection(config usercodex.Config, m home.Manifest) error {
	switch {
	case m.Stopped:
		return hint.With(errors.New("the service is stopped, and Codex goes straight upstream"), "run `jevctl service start`")
	case config.BaseURL != m.BaseURL() && !leadsBack(config.BaseURL, m):
		return hint.With(errors.New("the "+baseURLName+" in Codex's config is not this proxy's"), "run `jevctl install --apply`")
	}
	return checkProvider(config)
}

func checkProvider(config usercodex.Config) error {
	if config.Provider != "" && config.Provider != "openai" {
		return hint.With(fmt.Errorf("with model_provider = %q in Codex's config, the proxy will not see those calls", config.Provider),
			"jevctl can route and report only the calls of Codex's own provider")
	}
	return nil
}
