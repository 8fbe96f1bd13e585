package codex

import (
	"fmt"
	"slices"
	"time"
)

// Windows lists the windows that upstream reported.
func (l Limits) Windows() []Window {
	return slices.DeleteFunc([]Window{l.Primary, l.Secondary}, Window.IsZero)
}

// Name gives "5-hour limit" or "weekly limit".
func (w Window) Name() string {
	const hour, day = 60, 24 * 60
	switch hours := (w.Minutes + hour/2) / hour; {
	case w.Minutes == 0:
		return "usage limit"
	case hours == 0:
		return fmt.Sprintf("%d-minute limit", w.Minutes)
	case hours*hour == 7*day:
		return "weekly limit"
	case hours*hour%day == 0:
		return fmt.Sprintf("%d-day limit", hours*hour/day)
	default:
		return fmt.Sprintf("%d-hour limit", hours)
	}
}

// HasReset reports whether the window has begun anew, so that its figure no longer holds.
func (w Window) HasReset(now time.Time) bool { return !w.ResetsAt.IsZero() && !w.ResetsAt.After(now) }

// Describe says how full the window is and when it resets, in now's zone.
func (w Window) Describe(now time.Time) string {
	layout, resets := "Jan 2 15:04", w.ResetsAt.In(now.Location())
	if resets.Format(time.DateOnly) == now.Format(time.DateOnly) {
		layout = "15:04"
	}
	switch {
	case w.ResetsAt.IsZero():
		return fmt.Sprintf("%s %.0f%% used", w.Name(), w.UsedPercent)
	case w.HasReset(now):
		return fmt.Sprintf("%s was %.0f%% used, and reset at %s", w.Name(), w.UsedPercent, resets.Format(layout))
	}
	return fmt.Sprintf("%s %.0f%% used, resets %s", w.Name(), w.UsedPercent, resets.Format(layout))
}
