// Package replay prices the history that Codex has kept, and puts it through the live
// router's code. It runs no model, so what it says of routing is an estimate.
package replay
