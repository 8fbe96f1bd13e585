package checkup

import (
	"cmp"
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
	// maxRecords keeps the end of a turn quick, however long the log is.
	maxRecords = 2000
)

// recent is what the latest main calls say about routing.
type recent struct {
	// latest is nil if there is no such call.
	latest *record.Call
	// fault is why the latest tasks could not be routed, if that looks set to go on.
	fault error
}

// readRecent counts only calls since the settings or the key last changed, so a repair clears
// a fault at once. It reads backward, and no further than Jev's latest answer.
func readRecent(h home.Home) (r recent) {
	since := time.Now().Add(-lookBack)
	for _, path := range []string{h.Config(), h.Path("key"), h.Manifest()} {
		if changed := modified(path); changed.After(since) {
			since = changed
		}
	}
	var fault error
	tasks, read := map[string]bool{}, 0
	// Records that cannot be read show no fault here; `jevctl status` reports those by itself.
	_ = record.ReadBackward(h.Records(), func(entry record.Record) bool {
		read++
		call, ok := entry.(*record.Call)
		if !ok || call.CallKind != codex.KindMain || call.Time.Before(since) {
			return read < maxRecords
		}
		r.latest = cmp.Or(r.latest, call)
		err := faultOf(call.FallbackReason)
		if err == nil {
			return call.JevChoice == "" && read < maxRecords
		}
		if fault = cmp.Or(fault, err); fault.Error() != err.Error() {
			return false
		}
		// After these the next call is bound to fail too.
		certain := slices.Contains([]jev.Failure{jev.NoKey, jev.Unauthorized, jev.NoCredit}, jev.Failure(call.FallbackReason))
		if tasks[call.TaskID] = true; certain || len(tasks) == lastingTasks {
			r.fault = fault
		}
		return r.fault == nil && read < maxRecords
	})
	return r
}

// modified is zero for a file that is not there.
func modified(path string) time.Time {
	if info, err := os.Stat(path); err == nil {
		return info.ModTime()
	}
	return time.Time{}
}

// AskDoctor is the next step for a fault whose cause the records do not show.
const AskDoctor = "run `jevctl doctor`"

// faultOf words a call's fallback reason, or returns nil if that is no fault.
func faultOf(reason string) error {
	switch reason {
	case string(jev.NoKey):
		return problem("run `jevctl key set`", "the agent has no TypeSafe key, or its keyring is locked")
	case string(jev.Unauthorized):
		return problem("run `jevctl key set`", "TypeSafe refuses your key")
	case string(jev.NoCredit):
		return problem("add credit to your TypeSafe account", "your TypeSafe key has no credit left")
	case string(jev.Timeout), string(jev.CircuitOpen), string(jev.Transport), string(jev.Redirected), string(jev.Firewall),
		string(jev.RateLimited), string(jev.Overloaded), string(jev.ServerError):
		return problem(AskDoctor, "Jev does not answer in time")
	case string(jev.WrongModel), string(jev.Rejected), string(jev.Malformed):
		return problem(AskDoctor, "TypeSafe does not answer as the version that jev.model names")
	case router.ReasonNoCatalogue:
		return problem(AskDoctor, "the agent cannot get the list of models from Codex")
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
