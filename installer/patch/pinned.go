package patch

import (
	"context"

	"jevctl/patches"
)

// OpenPinned is Open with the given pins in place of the shipped ones.
func OpenPinned(ctx context.Context, dir string, pins []patches.Pin) (*Checkout, error) {
	return open(ctx, dir, pins)
}
