package codex

import (
	"testing"
	"time"
)

func TestAWindowIsDescribedInLocalTime(t *testing.T) {
	now := time.Date(2027, 1, 4, 22, 0, 0, 0, time.FixedZone("", 3600))
	for want, w := range map[string]Window{
		"5-hour limit 42% used, resets 23:30":           {42, 299, now.Add(90 * time.Minute).UTC()},
		"weekly limit 0% used, resets Jan 5 00:30":      {0, 10080, now.Add(150 * time.Minute).UTC()},
		"30-day limit was 97% used, and reset at 21:00": {97, 43200, now.Add(-time.Hour)},
		"15-minute limit 5% used":                       {5, 15, time.Time{}},
		"usage limit 5% used":                           {5, 0, time.Time{}},
	} {
		if got := w.Describe(now); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
