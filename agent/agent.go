// Package agent wires the proxy, the gateway and the control socket into one process,
// and owns its life cycle.
//
// Only a missing install manifest or a port that stays taken keeps it from starting.
// Without settings, a key or a writable disk it still forwards every call.
package agent

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"jevctl/agent/codex"
	"jevctl/agent/control"
	"jevctl/agent/cost"
	"jevctl/agent/internal/approval"
	"jevctl/agent/internal/codexinfo"
	"jevctl/agent/internal/gateway"
	"jevctl/agent/internal/task"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/config"
	"jevctl/agent/store/home"
	"jevctl/agent/store/keystore"
	"jevctl/agent/store/record"
	"jevctl/agent/util/version"
)

// agent is the parts of a running agent.
type agent struct {
	settings config.Source
	key      *keystore.Source
	jev      *jev.Client
	host     *codexinfo.Host
	tasks    *task.Store
	records  *record.Log
	identity control.Status
}

// Run serves Codex until ctx ends, and then lets the calls in flight finish for a moment.
func Run(ctx context.Context, h home.Home, log *slog.Logger) error {
	m, err := h.ReadManifest()
	if err != nil {
		return err
	}
	return serve(ctx, h, m, log, func(life context.Context) parts {
		a := &agent{
			key: keystore.Watch(life, h.Dir), host: codexinfo.New(life, h, log),
			tasks: task.NewStore(), records: record.NewLog(h.Records()), identity: identity(control.RoleAgent, h, m),
		}
		a.jev = jev.NewClient(a.key.Key)
		a.settings = config.Watch(life, h.Config(), func(s *config.Snapshot) { a.settingsChanged(s, log) })
		reviews := approval.New(approval.Options{
			Home: h, Settings: a.settings, Jev: a.jev, Records: a.records,
			Unmanaged: a.host.Unmanaged, UserMessages: a.tasks.UserMessages, CountReview: a.tasks.CountReview,
		})
		balances := router.OpenBalances(h)
		calls := gateway.New(life, gateway.Options{
			Router:   router.New(router.Options{Jev: a.jev, Prices: pricesOf(h), Balances: balances, Home: h}),
			Settings: a.settings, Tasks: a.tasks, Host: a.host, Warm: a.jev.KeepWarm, Records: a.records, Log: log,
			Reviewer: reviews,
		})
		return parts{
			interceptor: calls,
			operations:  map[string]control.Handler{control.OpStatus: a.status, control.OpTask: a.task, control.OpReview: reviews.Serve},
			drain: func(ctx context.Context) {
				calls.Drain(ctx)
				reviews.Close(ctx)
				_ = balances.Close()  // what the file holds already errs on the safe side
				_ = a.records.Flush() // the last try for what a full disk refused
			},
		}
	})
}

// Forward is a bare forwarder for Codex threads that still hold the proxy's URL. It has
// no key, asks nothing, records nothing, and needs no file once it has started.
func Forward(ctx context.Context, h home.Home, m home.Manifest) error {
	return serve(ctx, h, m, slog.New(slog.DiscardHandler), func(context.Context) parts {
		status := identity(control.RoleForwarder, h, m)
		return parts{operations: map[string]control.Handler{control.OpStatus: status.Serve}, drain: func(context.Context) {}}
	})
}

// pricesOf gives the built-in prices while the user's own cannot be read, which `jevctl status` reports.
func pricesOf(h home.Home) func() cost.Table {
	builtin := sync.OnceValue(cost.Builtin) // each turn's first call waits for this
	return func() cost.Table {
		if _, err := os.Stat(cost.File(h)); err != nil {
			return builtin()
		}
		if prices, err := cost.Load(h); err == nil {
			return prices
		}
		return builtin()
	}
}

func identity(role control.Role, h home.Home, m home.Manifest) control.Status {
	return control.Status{
		Role: role, PID: os.Getpid(), Parent: os.Getppid(), Version: version.String(), Home: h.Dir, Port: m.Port, Started: time.Now(),
	}
}

func (a *agent) settingsChanged(s *config.Snapshot, log *slog.Logger) {
	if s.Problem != nil {
		log.Warn("only forwarding: the settings cannot be used; `jevctl status` says why")
		return
	}
	log.Info("settings loaded", "enabled", s.Enabled, "router", s.Router.Mode, "send", s.Router.Send, "preflight", s.Preflight.Mode)
	if router.Skip(&s.Settings, codex.KindMain) == "" {
		a.host.Learn()
	}
}

func (a *agent) status(context.Context, []byte) (any, error) {
	text := func(err error) string {
		if err == nil {
			return ""
		}
		return err.Error()
	}
	status, settings := a.identity, a.settings.Reread()
	_, keyProblem := a.key.Key()
	status.Enabled, status.ConfigProblem = settings.Enabled, text(settings.Problem)
	status.KeyProblem, status.RecordProblem, status.JevProblem = text(keyProblem), text(a.records.Flush()), string(a.jev.Problem())
	tiers := router.ResolveTiers(settings.Router.Tiers, a.host.Known())
	status.Models = map[string]string{}
	for _, name := range config.TierNames() {
		status.Models[name] = tiers.Named(name).Model
	}
	return status, nil
}

func (a *agent) task(_ context.Context, request []byte) (any, error) {
	var id string
	if err := json.Unmarshal(request, &id); err != nil {
		return nil, err
	}
	return a.tasks.Peek(id).Summary(), nil
}
