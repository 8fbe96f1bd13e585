// Package compare runs the user's tasks with real Codex, once on the baseline and once
// routed. What it shows is measured, and holds only for those tasks.
package compare
