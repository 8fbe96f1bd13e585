package humanize

import "testing"

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{Percent(nil), "-"},
		{Percent(new(0.0)), "0%"},
		{Percent(new(0.00001)), "<0.1%"},
		{Percent(new(0.042)), "4.2%"},
		{Percent(new(0.5)), "50%"},
		{Percent(new(0.996)), "99.6%"},
		{Percent(new(0.99999)), ">99.9%"},
		{Percent(new(1.0)), "100%"},
		{Count(-123456), "-123,456"},
		{Plural(1, "call"), "1 call"},
		{Plural(1234567, "call"), "1,234,567 calls"},
		{Tokens(int64(999)), "999"},
		{Tokens(1234.0), "1.2k"},
		{Tokens(int64(999_900)), "1.0M"},
		{Tokens(int64(272_000)), "272k"},
		{Millis(0.2), "<1ms"},
		{Millis(999.7), "1.0s"},
		{Millis(-250), "-250ms"},
		{Millis(125_000), "2m5s"},
		{Millis(5_400_000), "1.5h"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
