package report

import (
	"math"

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

type groupedThread struct {
	Group
	side      record.Group
	sparedUSD float64
	regrouped bool
}

// compareGroups returns nil if no task was in a group.
func compareGroups(tasks []*Task) *Control {
	var threads []*groupedThread
	byID, unpriced := map[string]*groupedThread{}, false
	for _, task := range tasks {
		thread := byID[task.ThreadID]
		if thread == nil && task.Group != "" {
			thread = &groupedThread{Group: Group{Threads: 1}, side: task.Group}
			byID[task.ThreadID], threads = thread, append(threads, thread)
		}
		if thread != nil {
			thread.regrouped = thread.regrouped || task.Group != "" && task.Group != thread.side
			thread.add(Group{Cost: task.Cost, MS: task.MS, Turns: 1})
			thread.sparedUSD += task.sparedUSD
			unpriced = unpriced || task.unpriced
		}
	}
	if len(threads) == 0 {
		return nil
	}
	c := &Control{Evidence: Controlled}
	var routed, control []*groupedThread
	var sparedUSD float64
	for _, thread := range threads {
		switch {
		case thread.regrouped:
			c.Regrouped++
		case thread.side == record.GroupControl:
			control = append(control, thread)
			c.Control.add(thread.Group)
		default:
			routed, sparedUSD = append(routed, thread), sparedUSD+thread.sparedUSD
			c.Routed.add(thread.Group)
		}
	}
	change := func(amount func(*groupedThread) float64) (usual, strict *stats.Interval) {
		amounts := func(side []*groupedThread) (list []float64) {
			for _, thread := range side {
				list = append(list, amount(thread))
			}
			return list
		}
		return stats.ChangeInterval(amounts(routed), amounts(control))
	}
	c.TimeChange, _ = change(func(t *groupedThread) float64 { return t.MS })
	c.TurnsChange, _ = change(func(t *groupedThread) float64 { return float64(t.Turns) })
	// Calls with no price or usage look free, and the side that has more of them would win.
	if unpriced || c.Routed.Cost.USD == 0 || math.Abs(unknownShare(c.Routed.Cost)-unknownShare(c.Control.Cost)) > maxUnknownGap {
		return c
	}
	// The interval is exact only if routing scales every thread alike, yet it may cut the dear
	// ones alone. So a second one is taken with what the lower prices spared spread evenly over
	// the routed threads. Each is too narrow in cases where the other is not.
	paidShare := c.Routed.Cost.USD / (c.Routed.Cost.USD + sparedUSD)
	asPaid, asPaidStrict := change(func(t *groupedThread) float64 { return t.Cost.USD })
	even, evenStrict := change(func(t *groupedThread) float64 {
		if t.side == record.GroupControl {
			return t.Cost.USD
		}
		return (t.Cost.USD + t.sparedUSD) * paidShare
	})
	c.CostChange, c.Settled = asPaid.Union(even), asPaidStrict.Union(evenStrict).ExcludesZero()
	return c
}

// maxUnknownGap is how far the groups' shares of calls without usage may differ. Both have some, from interrupts.
const maxUnknownGap = 0.1

func unknownShare(c cost.Cost) float64 { return known(stats.Ratio(c.NoUsage, c.NoUsage+c.Priced)) }
