// Package replay prices the history that Codex has kept. It runs no model, so what it
// says of routing is an estimate.
package replay
