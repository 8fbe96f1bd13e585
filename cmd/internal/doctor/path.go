package doctor

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"jevctl/agent/control"
	"jevctl/agent/store/home"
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
	if err := status.AgentProblem(c.agent, c.agentErr, c.manifest); err != nil {
		return Broken.because(err)
	}
	s := service.New(c.home, c.manifest)
	for _, unit := range s.Files() {
		if current, _ := plan.Read(unit.Path); !bytes.Equal(current, unit.Data) {
			return Warning.finding(reinstall, "%s is missing or changed, so the agent may not start again", unit.Path)
		}
	}
	return ok("process %d answers (%s)", c.agent.PID, s.Kind().Describe())
}

func (c *checker) sameVersion(context.Context) Finding {
	if _, err := os.Stat(c.home.Binary()); err != nil {
		return Broken.finding(reinstall, "%s, which the service and the hooks run, is missing", c.home.Binary())
	}
	if c.agent.Role != control.RoleAgent {
		return Unchecked.finding("", needs, "agent")
	}
	if err := status.VersionProblem(c.agent); err != nil {
		return Warning.because(err)
	}
	if !c.sameBuild {
		return Warning.finding(reinstall, "the service and the hooks run another build than this command")
	}
	return ok("this command and the agent are both %s", c.agent.Version)
}

// isInstalledBuild compares the files, because builds from source may share a version.
func isInstalledBuild(h home.Home) bool {
	self, _ := os.Executable()
	own, _ := plan.Read(self)
	installed, _ := plan.Read(h.Binary())
	return own == nil || bytes.Equal(own, installed)
}

func (c *checker) proxy(context.Context) Finding {
	if c.proxyErr != nil {
		return Broken.finding(reinstall, "%v", c.proxyErr)
	}
	return ok("answers at Codex's URL on %s", c.manifest.Address())
}

// upstream sends a request through the proxy as Codex would, but with no
// credentials. Any answer that is not the proxy's own proves the way.
func (c *checker) upstream(ctx context.Context) Finding {
	earlier := installer.UpstreamProblem(ctx, c.manifest)
	chatGPT := http.Header{"Chatgpt-Account-Id": {"none"}}
	logins := map[string][]http.Header{"apiKey": {{}}, "chatgpt": {chatGPT}}[c.view.account.Type]
	if logins == nil { // Codex does not say which login it has
		logins = []http.Header{{}, chatGPT}
	}
	for _, login := range logins {
		if err := c.reach(ctx, login); err != nil {
			return Broken.because(err)
		}
	}
	if earlier != nil {
		return Warning.finding(hint.Next(earlier), "it answers now, but at Codex's latest call: %v", earlier)
	}
	return ok("a request through the proxy reached it")
}

func (c *checker) reach(ctx context.Context, login http.Header) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.manifest.BaseURL()+"/models", nil)
	if err != nil {
		return err
	}
	request.Header = login
	const fix = "check your network; if it needs proxy or CA variables, " + reinstall + " in a shell that has them"
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return hint.With(fmt.Errorf("no answer through the proxy: %w", err), fix)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16)) // upstream's may be anything
	refusal, ours := strings.CutPrefix(gjson.GetBytes(body, "error.message").Str, "jevctl: ")
	if !ours {
		return nil
	}
	if known := installer.UpstreamProblem(ctx, c.manifest); known != nil && strings.HasPrefix(refusal, known.Error()) {
		return known
	}
	return hint.With(errors.New(refusal), fix)
}
