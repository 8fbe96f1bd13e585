// Package routing weighs routing against the fixed baseline, in two ways.
//
// [Replay] re-prices the history that Codex has kept. It runs no model, and what
// it says of routing is an estimate. [Comparison] runs the user's tasks both ways
// with real Codex. Only that can show a saving, and only for those tasks.
package routing
