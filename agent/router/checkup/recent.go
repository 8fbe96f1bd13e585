package checkup

import (
	"os"
	"slices"
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/jev"
	"jevctl/agent/router"
	"jevctl/agent/store/home"
	"jevctl/agent/store/record"
)

const (
	// lookBack spans a weekend.
	lookBack = 3 * 24 * time.Hour
	// lastingTasks is how many tasks in a row must fail alike before a fault that may pass counts as lasting.
	lastingTasks = 3
)

// recentFault returns why the latest tasks could not be routed, if that looks set to go on.
// Only calls since the settings or the key last changed count, so a repair clears it at once.
func recentFault(h home.Home, now time.Time) error {
	since := now.Add(-lookBack)
	for _, path := range []string{h.Config(), h.Path("key"), h.Manifest()} {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(since) {
			since = info.ModTime()
		}
	}
	var (
		fault   error
		tasks   []string
		certain bool
	)
	// Records that cannot be read show no fault here; `jevctl status` reports those by itself.
	_ = record.ReadKind(h.Records(), record.Period{Since: since}, func(call *record.Call) {
		switch err := faultOf(call.FallbackReason); {
		case call.CallKind != codex.KindMain:
		case err != nil:
			if fault == nil || fault.Error() != err.Error() {
				tasks = nil
			}
			// After these the next call is bound to fail too.
			certain = slices.Contains([]jev.Failure{jev.NoKey, jev.Unauthorized, jev.NoCredit}, jev.Failure(call.FallbackReason))
			if fault = err; len(tasks) < lastingTasks && !slices.Contains(tasks, call.TaskID) {
				tasks = append(tasks, call.TaskID)
			}
		case call.JevChoice != "":
			fault, tasks = nil, nil
		}
	})
	if !certain && len(tasks) < lastingTasks {
		return nil
	}
	return fault
}

// faultOf words a call's fallback reason, or returns nil if that is no fault.
func faultOf(reason string) error {
	const doctor = "run `jevctl doctor`"
	switch reason {
	case string(jev.NoKey):
		return problem("run `jevctl key set`", "the agent has no TypeSafe key, or its keyring is locked")
	case string(jev.Unauthorized):
		return problem("run `jevctl key set`", "TypeSafe refuses your key")
	case string(jev.NoCredit):
		return problem("add credit to your TypeSafe account", "your TypeSafe key has no credit left")
	case string(jev.Timeout), string(jev.CircuitOpen), string(jev.Transport), string(jev.Redirected), string(jev.Firewall),
		string(jev.RateLimited), string(jev.Overloaded), string(jev.ServerError):
		return problem(doctor, "Jev does not answer in time")
	case string(jev.WrongModel), string(jev.Rejected), string(jev.Malformed):
		return problem(doctor, "TypeSafe does not answer as the version that jev.model names")
	case router.ReasonNoCatalogue:
		return problem(doctor, "the agent cannot get the list of models from Codex")
	case router.ReasonRejected:
		return problem("run `jevctl router probe` to see which", "OpenAI refuses a model that calls are routed to")
	case router.ReasonNoAlternative:
		return problem("try a new thread at the standard speed; `jevctl doctor` names any rule of an administrator's",
			"no lighter model can take your latest calls")
	case router.ReasonNoPrice:
		return problem("upgrade jevctl, or add the price to prices.toml in its home", "a model has no known price, so a switch could not be kept from losing")
	case router.ReasonBalanceLow:
		return problem("it resumes as you work; `jevctl report` shows why", "switching models has cost more than it saved, and reached its limit")
	case router.ReasonBalanceUnsaved:
		return problem("free some disk space", "the agent cannot write in jevctl's home")
	}
	return nil
}
