package codex

import "strings"

// Pair is a model at a reasoning effort.
type Pair struct {
	Model  string
	Effort string
}

// String returns "model:effort".
func (p Pair) String() string { return p.Model + ":" + p.Effort }

// SameModel reports whether the name that upstream gave is that of model, or of a dated snapshot of it.
func SameModel(served, model string) bool {
	return strings.EqualFold(served, model) || strings.HasPrefix(served, model+"-20")
}
