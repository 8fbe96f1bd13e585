package doctor

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"jevctl/agent/control"
	"jevctl/agent/util/hint"
	"jevctl/cmd/internal/status"
	"jevctl/installer"
	"jevctl/installer/plan"
	"jevctl/installer/service"
)

func (c *checker) loopback(context.Context) Finding {
	if err := installer.CheckLoopback(c.home); err != nil {
		return Broken.because(err)
	}
	return ok("no outbound proxy stands between Codex and 127.0.0.1")
}

func (c *checker) running(context.Context) Finding {
	agent, silence := c.agent()
	if err := status.AgentProblem(agent, silence, c.manifest); err != nil {
		return Broken.because(err)
	}
	s := service.New(c.home, c.manifest)
	for _, unit := range s.Files() {
		if current, _ := plan.Read(unit.Path); !bytes.Equal(current, unit.Data) {
			return Warning.finding(reinstall, "%s is missing or changed, so the agent may not start again", unit.Path)
		}
	}
	return ok("process %d answers (%s)", agent.PID, s.Kind().Describe())
}

func (c *checker) sameVersion(context.Context) Finding {
	if _, err := os.Stat(c.home.Binary()); err != nil {
		return Broken.finding(reinstall, "%s, which the service and the hooks run, is missing", c.home.Binary())
	}
	agent, err := c.agent()
	if err != nil || agent.Role != control.RoleAgent {
		return after("agent")
	}
	if err := status.VersionProblem(agent); err != nil {
		return Warning.because(err)
	}
	if !c.sameBuild() {
		return Warning.finding(reinstall, "the service and the hooks run another build than this command")
	}
	return ok("this command and the agent are both %s", agent.Version)
}

// compareBuilds compares the files, because builds from source may share a version.
func (c *checker) compareBuilds() bool {
	self, _ := os.Executable()
	own, _ := plan.Read(self)
	installed, _ := plan.Read(c.home.Binary())
	return own == nil || bytes.Equal(own, installed)
}

func (c *checker) proxy(ctx context.Context) Finding {
	if _, err := c.agent(); err != nil {
		return after("agent")
	}
	if err := installer.CheckHealth(ctx, c.manifest); err != nil {
		return Broken.finding(reinstall, "%v", err)
	}
	return ok("answers at Codex's URL on %s", c.manifest.Address())
}

// upstream sends a request through the proxy as Codex would, but with no
// credentials. Any answer that is not the proxy's own proves the way.
func (c *checker) upstream(ctx context.Context) Finding {
	if c.proxy(ctx).Verdict != OK {
		return after("proxy")
	}
	earlier := installer.UpstreamProblem(ctx, c.manifest)
	view, _ := c.view() // when Codex does not say which login it has, both upstreams are tried
	chatGPT := http.Header{"Chatgpt-Account-Id": {"none"}}
	logins := map[string][]http.Header{"apiKey": {{}}, "chatgpt": {chatGPT}}[view.account.Type]
	if logins == nil {
		logins = []http.Header{{}, chatGPT}
	}
	for _, login := range logins {
		if found := c.reach(ctx, login); found.Verdict != OK {
			return found
		}
	}
	if earlier != nil {
		return Warning.finding(hint.Next(earlier), "it answers now, but at Codex's latest call: %v", earlier)
	}
	return ok("a request through the proxy reached it")
}

func (c *checker) reach(ctx context.Context, login http.Header) Finding {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.manifest.BaseURL()+"/models", nil)
	if err != nil {
		return Unchecked.because(err)
	}
	request.Header = login
	const fix = "check your network; if it needs proxy or CA variables, " + reinstall + " in a shell that has them"
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return Broken.finding(fix, "no answer through the proxy: %v", err)
	}
	defer response.Body.Close()
	var body struct{ Error struct{ Message string } }
	_ = json.UnmarshalRead(io.LimitReader(response.Body, 1<<16), &body, json.MatchCaseInsensitiveNames(true)) // upstream's may be anything
	if refusal, ours := strings.CutPrefix(body.Error.Message, "jevctl: "); ours {
		if known := installer.UpstreamProblem(ctx, c.manifest); known != nil && strings.HasPrefix(refusal, known.Error()) {
			return Broken.because(known)
		}
		return Broken.finding(fix, "%s", refusal)
	}
	return ok("reached")
}
