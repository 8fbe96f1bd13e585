package report

import (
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
	regrouped bool
}

// compareGroups returns nil if no task was in a group.
func compareGroups(tasks []*Task) *Control {
	var threads []*groupedThread
	byID := map[string]*groupedThread{}
	for _, task := range tasks {
		thread := byID[task.ThreadID]
		if thread == nil && task.Group != "" {
			thread = &groupedThread{Group: Group{Threads: 1}, side: task.Group}
			byID[task.ThreadID], threads = thread, append(threads, thread)
		}
		if thread != nil {
			thread.regrouped = thread.regrouped || task.Group != "" && task.Group != thread.side
			thread.add(Group{Cost: task.Cost, MS: task.MS, Turns: 1})
		}
	}
	if len(threads) == 0 {
		return nil
	}
	c := &Control{Evidence: Controlled, Regrouped: len(threads)}
	threads = slices.DeleteFunc(threads, func(t *groupedThread) bool { return t.regrouped })
	c.Regrouped -= len(threads)
	for _, thread := range threads {
		if thread.side == record.GroupControl {
			c.Control.add(thread.Group)
		} else {
			c.Routed.add(thread.Group)
		}
	}
	change := func(amount func(Group) float64) *stats.Interval {
		sides := map[record.Group][]float64{}
		for _, thread := range threads {
			sides[thread.side] = append(sides[thread.side], amount(thread.Group))
		}
		return stats.ChangeInterval(sides[record.GroupRouted], sides[record.GroupControl])
	}
	c.TimeChange = change(func(g Group) float64 { return g.MS })
	c.TurnsChange = change(func(g Group) float64 { return float64(g.Turns) })
	// A model with no price would look free, and the side that used it more would win.
	if !slices.ContainsFunc(tasks, func(t *Task) bool { return t.unpricedWork && byID[t.ThreadID] != nil }) {
		c.CostChange = change(func(g Group) float64 { return g.Cost.USD })
	}
	return c
}
