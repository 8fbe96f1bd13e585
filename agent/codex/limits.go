package codex

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// Limits is how much of a ChatGPT plan's usage limits is spent. Upstream may leave out either window.
type Limits struct {
	Primary   Window `json:"primary,omitzero"`
	Secondary Window `json:"secondary,omitzero"`
}

// Window is one usage limit, such as that for five hours or for a week. The zero value means unknown.
type Window struct {
	// UsedPercent moves in whole percents, and counts the account's work on other machines too.
	UsedPercent float64   `json:"used_percent"`
	Minutes     int64     `json:"window_minutes,omitzero"`
	ResetsAt    time.Time `json:"resets_at,omitzero"`
}

// IsZero reports whether upstream said nothing of this window.
func (w Window) IsZero() bool { return w.UsedPercent == 0 && w.Minutes == 0 && w.ResetsAt.IsZero() }

// IsZero reports whether upstream said nothing of either window.
func (l Limits) IsZero() bool { return l.Primary.IsZero() && l.Secondary.IsZero() }

// plansMeter reports whether a limit's name is that of the whole plan. Some models have a meter of their own.
func plansMeter(name string) bool { return name == "" || name == "codex" || name == "premium" }

func limitsInHeader(header http.Header) Limits {
	if !plansMeter(header.Get("X-Codex-Active-Limit")) {
		return Limits{}
	}
	read := func(prefix string) Window {
		return readWindow(header.Get(prefix+"Used-Percent"), header.Get(prefix+"Window-Minutes"), header.Get(prefix+"Reset-At"))
	}
	return Limits{read("X-Codex-Primary-"), read("X-Codex-Secondary-")}
}

// limitsInEvent reads a codex.rate_limits event.
func limitsInEvent(event []byte) Limits {
	if !plansMeter(stringAt(event, "metered_limit_name")) || !plansMeter(stringAt(event, "limit_name")) {
		return Limits{}
	}
	read := func(name string) Window {
		w := member(event, "rate_limits", name)
		return readWindow(string(member(w, "used_percent")), string(member(w, "window_minutes")), string(member(w, "reset_at")))
	}
	return Limits{read("primary"), read("secondary")}
}

// headerIn returns the HTTP header that a WebSocket's error event carries.
func headerIn(event []byte) http.Header {
	header := http.Header{}
	for name, value := range fields(member(event, "headers")) {
		header.Set(name, cmp.Or(stringAt(value), string(value)))
	}
	return header
}

func readWindow(usedPercent, minutes, resetAt string) Window {
	used, err := strconv.ParseFloat(usedPercent, 64)
	if err != nil || used < 0 || math.IsNaN(used) || math.IsInf(used, 0) {
		return Window{}
	}
	w := Window{UsedPercent: used}
	if n, err := strconv.ParseInt(minutes, 10, 32); err == nil && n > 0 {
		w.Minutes = n
	}
	const lastSecond = 253402300799 // of the year 9999, past which a record could not be written
	if n, err := strconv.ParseInt(resetAt, 10, 64); err == nil && n > 0 && n <= lastSecond {
		w.ResetsAt = time.Unix(n, 0).UTC()
	}
	return w
}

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
