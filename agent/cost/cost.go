package cost

import (
	"fmt"
	"math"
)

// Cost is what some requests cost, as far as that is known.
type Cost struct {
	// USD is the cost of the Priced requests alone.
	USD    float64 `json:"known_usd"`
	Priced int     `json:"priced"`
	// Assumed counts those of the Priced requests whose price is an assumed one.
	Assumed int `json:"assumed_price"`
	// Free counts those of the Priced requests that the login is not charged for.
	Free int `json:"free,omitzero"`
	// Credits is what those made with a ChatGPT login come to at its rates.
	Credits float64 `json:"known_credits,omitzero"`
	// NoUsage and NoPrice count the requests that USD leaves out.
	NoUsage int `json:"unknown_usage"`
	NoPrice int `json:"unknown_price"`
}

// Add adds other to c.
func (c *Cost) Add(other Cost) {
	c.USD += other.USD
	c.Priced += other.Priced
	c.Assumed += other.Assumed
	c.Free += other.Free
	c.Credits += other.Credits
	c.NoUsage += other.NoUsage
	c.NoPrice += other.NoPrice
}

// Unknown counts the requests whose cost is unknown.
func (c Cost) Unknown() int { return c.NoUsage + c.NoPrice }

// AssumedMark goes before an amount that rests on an assumed price.
const AssumedMark = "~"

// String gives "$1.25", or "~$1.25" if a price was assumed, or "$1.25+" if some
// requests could not be priced, or "unknown" if none could.
func (c Cost) String() string { return c.Format(Dollars) }

// Format is String with another way to write the amount.
func (c Cost) Format(amount func(usd float64) string) string {
	if c.Priced == 0 && c.Unknown() > 0 {
		return "unknown"
	}
	if c.Free > 0 && c.Free == c.Priced && c.Unknown() == 0 {
		return "free"
	}
	text := amount(c.USD)
	if c.Assumed > 0 {
		text = AssumedMark + text
	}
	if c.Unknown() > 0 {
		text += "+"
	}
	return text
}

// Dollars gives cents, and two significant digits of an amount under ten cents.
func Dollars(usd float64) string {
	if usd < 0 {
		return "-" + Dollars(-usd)
	}
	decimals := 2
	if usd > 0 && usd < 0.1 {
		decimals = min(8, 1-int(math.Floor(math.Log10(usd))))
	}
	return fmt.Sprintf("$%.*f", decimals, usd)
}
