// Package humanize words numbers for people. A figure that is not known is a dash,
// and rounding never turns some into none, or most into all.
package humanize

import (
	"fmt"
	"strconv"
	"time"
)

// Unknown stands for a figure that nothing was observed for.
const Unknown = "-"

// Percent words a share of 1.
func Percent(share *float64) string {
	switch {
	case share == nil:
		return Unknown
	case *share > 0 && *share < 0.001:
		return "<0.1%"
	case *share > 0.999 && *share < 1:
		return ">99.9%"
	case *share > 0 && *share < 0.1, *share > 0.99 && *share < 1:
		return fmt.Sprintf("%.1f%%", 100**share)
	}
	return fmt.Sprintf("%.0f%%", 100**share)
}

// Count gives every digit, in groups of three.
func Count(n int) string {
	text := strconv.Itoa(n)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Plural counts things: "1 call", "1,200 calls". The noun must take an s.
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Tokens abbreviates from a thousand up: "950", "1.2k", "34.5M".
func Tokens[N int64 | float64](n N) string {
	value, unit := float64(n), ""
	for _, next := range []string{"k", "M", "G"} {
		if value < 999.5 {
			break
		}
		value, unit = value/1000, next
	}
	if unit == "" || value >= 99.95 {
		return fmt.Sprintf("%.0f%s", value, unit)
	}
	return fmt.Sprintf("%.1f%s", value, unit)
}

// Millis words a time given in milliseconds.
func Millis(ms float64) string {
	switch {
	case ms < 0:
		return "-" + Millis(-ms)
	case ms > 0 && ms < 1:
		return "<1ms"
	case ms < 999.5:
		return fmt.Sprintf("%.0fms", ms)
	case ms < 60_000:
		return fmt.Sprintf("%.1fs", ms/1000)
	case ms >= 3_600_000:
		return fmt.Sprintf("%.1fh", ms/3_600_000)
	}
	return time.Duration(ms * float64(time.Millisecond)).Round(time.Second).String()
}
