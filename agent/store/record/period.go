package record

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Period is the time from Since up to, but not including, Until. A zero end is open.
type Period struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// ParsePeriod reads two ends as users type them: an age such as 12h, 7d or 4w,
// "today", "yesterday", a date in now's zone, or an RFC 3339 time. An empty end,
// or "all", is open. A day given as the last is included.
func ParsePeriod(since, until string, now time.Time) (Period, error) {
	first, _, err := parseMoment(since, now)
	if err != nil {
		return Period{}, err
	}
	last, wholeDay, err := parseMoment(until, now)
	if err != nil {
		return Period{}, err
	}
	if wholeDay {
		last = last.AddDate(0, 0, 1)
	}
	if !last.IsZero() && !first.Before(last) {
		return Period{}, fmt.Errorf("the period starts (%s) after it ends (%s)", since, until)
	}
	return Period{first, last}, nil
}

func parseMoment(text string, now time.Time) (moment time.Time, wholeDay bool, err error) {
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, now.Location())
	word := strings.ToLower(strings.TrimSpace(text))
	switch word {
	case "", "all":
		return time.Time{}, false, nil
	case "today":
		return today, true, nil
	case "yesterday":
		return today.AddDate(0, 0, -1), true, nil
	}
	if day, err := time.ParseInLocation("2006-1-2", word, now.Location()); err == nil {
		return day, true, nil
	}
	if moment, err := time.Parse(time.RFC3339, strings.ToUpper(word)); err == nil {
		return moment, false, nil
	}
	// There is no "m", which would be minutes to some and months to others.
	if n, err := strconv.ParseUint(word[:len(word)-1], 10, 16); err == nil {
		switch word[len(word)-1] {
		case 'h':
			return now.Add(-time.Duration(n) * time.Hour), false, nil
		case 'd':
			return now.AddDate(0, 0, -int(n)), false, nil
		case 'w':
			return now.AddDate(0, 0, -7*int(n)), false, nil
		}
	}
	return time.Time{}, false, fmt.Errorf("%q is not an age such as 12h, 7d or 4w, nor a date such as %s", text, today.Format(time.DateOnly))
}

// Contains reports whether t is in the period.
func (p Period) Contains(t time.Time) bool {
	return !t.Before(p.Since) && (p.Until.IsZero() || t.Before(p.Until))
}

// mayHold reports whether a file of that name can hold records of the period.
func (p Period) mayHold(name string) bool {
	day, err := time.Parse(time.DateOnly+".jsonl", name)
	if err != nil {
		return strings.HasSuffix(name, ".jsonl")
	}
	return day.AddDate(0, 0, 1).After(p.Since) && (p.Until.IsZero() || day.Before(p.Until))
}
