package approval

import (
	"context"
	"time"

	"jevctl/agent/codex/rollout"
	"jevctl/agent/preflight"
	"jevctl/agent/store/record"
)

// pairingWindow is how long a native deferral waits for its Guardian request to come through the proxy.
const pairingWindow = 5 * time.Second

// Serve is the socket's review operation. The native module checks freshness
// again after it, and takes an error as a deferral.
func (s *Service) Serve(ctx context.Context, line []byte) (any, error) {
	env, err := preflight.Parse(line)
	if err != nil {
		return nil, err
	}
	settings := s.Settings.Current()
	r := env.Review()
	r.ReadParent = rollout.ParentQuery{CodexHome: s.Home.Codex, ThreadID: env.ThreadID, TurnID: env.TaskID, Arrived: time.Now()}.Read
	c := s.engine.Open(r, &settings.Settings)
	// An envelope that claims to be the proxy's would escape the checks that only the proxy makes.
	if env.Source != preflight.SourceNative || preflight.SourceOf(&settings.Settings) != preflight.SourceNative {
		c.DeferFor(preflight.OtherSource, "")
		return c.Deferral(), nil
	}
	if !preflight.Active(&settings.Settings) {
		return c.Deferral(), nil
	}
	if _, first := s.watch(env.Source, env.RequestID); !first {
		c.DeferFor(preflight.FollowUp, "")
		return c.Deferral(), nil
	}

	j, cancel := s.newJob(ctx, settings, env.ThreadID, record.Review{
		TaskID: id(env.TaskID), ThreadID: id(env.ThreadID), ReviewID: env.RequestID, Source: env.Source,
	})
	defer cancel()
	fallback := c.Deferral()
	fallback.DeferFor(preflight.InternalError, "")
	offer := make(chan *job)
	j.start(func() {
		s.offers.Add([2]string{env.ThreadID, c.Deferral().ActionHash}, offer)
		j.decide(c)
	}, func() {
		defer close(offer)
		if j.committed {
			return
		}
		// Whoever takes the job writes its record.
		select {
		case offer <- j:
			return
		case <-time.After(pairingWindow):
		case <-s.life.Done():
		}
		select {
		case offer <- j: // a request was waiting for it when the service closed
		default:
			j.write(nil)
		}
	})
	return j.wait(fallback), nil
}
