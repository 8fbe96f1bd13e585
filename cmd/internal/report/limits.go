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

// addLimits knows a window by its length, since a change of plan can change which comes first.
func (r *Report) addLimits(c *record.Call) {
	// A long call is written after later ones, but its figures date from its start.
	if c.Limits.IsZero() || len(r.Limits) > 0 && c.Time.Before(r.Limits[0].SeenAt) {
		return
	}
	r.Limits = r.Limits[:0]
	for _, w := range c.Limits.Windows() {
		list := r.readings[w.Minutes]
		if last := len(list) - 1; last >= 0 && w.UsedPercent >= list[last].UsedPercent && hour(list[last].Time) == hour(c.Time) {
			list = list[:last]
		}
		list = append(list, Reading{c.Time, w.UsedPercent, w.ResetsAt})
		r.readings[w.Minutes], r.Limits = list, append(r.Limits, Limit{w, c.Time, list})
	}
}

func hour(t time.Time) int64 { return t.Unix() / 3600 }
