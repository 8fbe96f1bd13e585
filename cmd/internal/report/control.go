package report

import (
	"math"
	"slices"

	"jevctl/agent/cost"
	"jevctl/agent/store/record"
	"jevctl/cmd/internal/stats"
)

// Control compares the routed threads with those that a hash of their id left on the user's
// own model. A thread counts from its first task in a group on, whatever ran after that, so
// corrections and a switch by hand are charged to the side that led to them.
type Control struct {
	Evidence Evidence `json:"evidence"`
	Routed   Group    `json:"routed"`
	Control  Group    `json:"control"`
	// Regrouped counts the threads that a change of router.control_share put in both groups. They are left out.
	Regrouped int `json:"regrouped_threads"`
	// The changes are those of the routed group's mean for a thread, as a share of the
	// control group's. Each is nil while there are too few threads.
	CostChange  *stats.Interval `json:"cost_change"`
	TimeChange  *stats.Interval `json:"time_change"`
	TurnsChange *stats.Interval `json:"turns_change"`
	// Settled means that the cost's 99% interval excludes zero too. People read the report again
	// and again, and at one look or another a 95% interval excludes zero by chance.
	Settled bool `json:"settled"`
}

// Group is the threads of one side, added up.
type Group struct {
	Threads int       `json:"threads"`
	Cost    cost.Cost `json:"cost"`
	// MS is the time from each prompt to the end of its turn.
	MS    float64 `json:"total_ms"`
	Turns int     `json:"turns"`
}

func (g *Group) add(other Group) {
	g.Threads += other.Threads
	g.Cost.Add(other.Cost)
	g.MS += other.MS
	g.Turns += other.Turns
}

// compareGroups returns nil if no task was in a group.
func compareGroups(all []*Task) *Control {
	var tasks []*Task
	joined := map[string]bool{}
	for _, task := range all {
		if task.Group != "" || joined[task.ThreadID] {
			joined[task.ThreadID], tasks = true, append(tasks, task)
		}
	}
	if tasks == nil {
		return nil
	}
	c := &Control{Evidence: Controlled}
	var routed, control []totals
	var sparedUSD float64
	for _, thread := range groupBy(tasks, threadID) {
		side, s := thread[0].Group, sum(thread)
		s.Threads = 1
		switch {
		case slices.ContainsFunc(thread, func(t *Task) bool { return t.Group != "" && t.Group != side }):
			c.Regrouped++
		case side == record.GroupControl:
			control = append(control, s)
			c.Control.add(s.Group)
		default:
			routed, sparedUSD = append(routed, s), sparedUSD+s.sparedUSD
			c.Routed.add(s.Group)
		}
	}
	ms := func(s totals) float64 { return s.MS }
	turns := func(s totals) float64 { return float64(s.Turns) }
	usd := func(s totals) float64 { return s.Cost.USD }
	c.TimeChange, _ = stats.ChangeInterval(amounts(routed, ms), amounts(control, ms))
	c.TurnsChange, _ = stats.ChangeInterval(amounts(routed, turns), amounts(control, turns))
	// Calls with no price or usage look free, and the side that has more of them would win.
	unpriced := slices.ContainsFunc(tasks, func(t *Task) bool { return t.unpriced })
	if unpriced || c.Routed.Cost.USD == 0 || math.Abs(unknownShare(c.Routed.Cost)-unknownShare(c.Control.Cost)) > maxUnknownGap {
		return c
	}
	// The interval is exact only if routing scales every thread alike, yet it may cut the dear
	// ones alone. So a second one is taken with what the lower prices spared spread evenly over
	// the routed threads. Each is too narrow in cases where the other is not.
	paidShare := c.Routed.Cost.USD / (c.Routed.Cost.USD + sparedUSD)
	evenUSD := func(s totals) float64 { return (s.Cost.USD + s.sparedUSD) * paidShare }
	asPaid, asPaidStrict := stats.ChangeInterval(amounts(routed, usd), amounts(control, usd))
	even, evenStrict := stats.ChangeInterval(amounts(routed, evenUSD), amounts(control, usd))
	c.CostChange, c.Settled = asPaid.Union(even), asPaidStrict.Union(evenStrict).ExcludesZero()
	return c
}

func amounts(threads []totals, amount func(totals) float64) (list []float64) {
	for _, thread := range threads {
		list = append(list, amount(thread))
	}
	return list
}

// maxUnknownGap is how far the groups' shares of calls without usage may differ. Both have some, from interrupts.
const maxUnknownGap = 0.1

func unknownShare(c cost.Cost) float64 { return known(stats.Ratio(c.NoUsage, c.NoUsage+c.Priced)) }
