package report

import (
	"time"

	"jevctl/agent/codex"
	"jevctl/agent/store/record"
)

// Limit is one of a ChatGPT plan's usage limits, as upstream last reported it.
type Limit struct {
	codex.Window
	SeenAt time.Time `json:"seen_at"`
	// Readings are the highest figure of each hour with a call, until the window reset.
	Readings []Reading `json:"readings"`
}

// Reading is how full a window was at one time.
type Reading struct {
	Time        time.Time `json:"time"`
	UsedPercent float64   `json:"used_percent"`
	ResetsAt    time.Time `json:"resets_at,omitzero"`
}

// limitTally knows a window by its length, since a change of plan can change which comes first.
type limitTally struct {
	latest   codex.Limits
	seenAt   time.Time
	readings map[int64][]Reading
}

func (t *limitTally) add(c *record.Call) {
	// A long call is written after later ones, but its figures date from its start.
	if c.Limits.IsZero() || c.Time.Before(t.seenAt) {
		return
	}
	t.latest, t.seenAt = c.Limits, c.Time
	for _, w := range c.Limits.Windows() {
		list := t.readings[w.Minutes]
		if last := len(list) - 1; last >= 0 && w.UsedPercent >= list[last].UsedPercent && list[last].Time.Truncate(time.Hour).Equal(c.Time.Truncate(time.Hour)) {
			list = list[:last]
		}
		t.readings[w.Minutes] = append(list, Reading{c.Time, w.UsedPercent, w.ResetsAt})
	}
}

func (t *limitTally) finish() (limits []Limit) {
	for _, w := range t.latest.Windows() {
		limits = append(limits, Limit{w, t.seenAt, t.readings[w.Minutes]})
	}
	return limits
}
