package jev_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"jevctl/agent/agenttest"
	"jevctl/agent/jev"
)

func connect(t *testing.T) (*agenttest.Jev, *jev.Client, jev.Request) {
	server := agenttest.NewJev(t)
	request := twoQuestions
	request.Service.BaseURL = server.URL
	return server, jev.NewClient(func() (string, error) { return agenttest.JevKey, nil }), request
}

func TestEachFailureHasItsOwnReasonAndIsNotRetried(t *testing.T) {
	want := map[agenttest.Fault]jev.Failure{
		agenttest.Hang: jev.Timeout, agenttest.Drip: jev.Timeout, agenttest.Redirect: jev.Redirected, agenttest.Huge: jev.Oversized,
		agenttest.Malformed: jev.Malformed, agenttest.OtherModel: jev.WrongModel, agenttest.Reset: jev.Transport,
		"401": jev.Unauthorized, "402": jev.NoCredit, "403-html": jev.Firewall, "422": jev.Rejected, "429": jev.RateLimited, "529": jev.Overloaded,
	}
	for _, fault := range agenttest.JevFaults() {
		server, client, request := connect(t)
		server.Always(agenttest.Review, agenttest.JevReply{Fault: fault})
		patience := agenttest.Patience
		if want[fault] == jev.Timeout {
			patience = 100 * time.Millisecond
		}
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		_, err := client.Ask(ctx, request)
		cancel()
		if !errors.Is(err, want[fault]) || client.Problem() != want[fault] || len(server.Requests()) > 1 {
			t.Errorf("%s: got %v after %d requests, want %v", fault, err, len(server.Requests()), want[fault])
		}
	}
}

func TestQuestionsShareTheWarmedConnection(t *testing.T) {
	server, client, request := connect(t)
	client.Warm(t.Context(), request.Service)
	for range 3 {
		if response, err := client.Ask(t.Context(), request); err != nil || response.Use.JevInputTokens == nil {
			t.Fatalf("got %+v, %v", response, err)
		}
	}
	if r := server.Requests(); r[0].RemoteAddr != r[2].RemoteAddr {
		t.Errorf("the questions came from %s and %s", r[0].RemoteAddr, r[2].RemoteAddr)
	}
}

func TestOutagesOpenTheBreakerAndANewKeyClosesIt(t *testing.T) {
	server, _, request := connect(t)
	key := "a-wrong-key"
	client := jev.NewClient(func() (string, error) { return key, nil })
	for _, want := range []error{jev.Unauthorized, jev.Unauthorized, jev.Unauthorized, jev.CircuitOpen} {
		if _, err := client.Ask(t.Context(), request); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	key = agenttest.JevKey
	if _, err := client.Ask(t.Context(), request); err != nil || len(server.Requests()) != 4 {
		t.Errorf("got %v after %d requests", err, len(server.Requests()))
	}
}

func TestTheFirewallDoesNotOpenTheBreaker(t *testing.T) {
	server, client, request := connect(t)
	server.Always(agenttest.Review, agenttest.JevReply{Fault: "403-html"})
	for range 5 {
		if _, err := client.Ask(t.Context(), request); !errors.Is(err, jev.Firewall) {
			t.Fatalf("got %v", err)
		}
	}
}

func TestWithoutAKeyNothingIsSent(t *testing.T) {
	server, _, request := connect(t)
	client := jev.NewClient(func() (string, error) { return "", errors.New("locked") })
	if _, err := client.Ask(t.Context(), request); !errors.Is(err, jev.NoKey) || len(server.Requests()) > 0 {
		t.Errorf("got %v after %d requests", err, len(server.Requests()))
	}
}

func TestTheConfiguredProxyIsUsed(t *testing.T) {
	server, client, request := connect(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(goodReply)) }))
	defer proxy.Close()
	request.Service.Proxy = proxy.URL
	if _, err := client.Ask(t.Context(), request); err != nil || len(server.Requests()) > 0 {
		t.Errorf("got %v, and %d requests went around the proxy", err, len(server.Requests()))
	}
}
