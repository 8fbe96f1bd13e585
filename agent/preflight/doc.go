// Package preflight decides whether an approval is clear enough to skip Guardian.
//
// A review passes through stages: the host's guards, the fixed rules, the
// privacy checks, Jev's ten answers, the thresholds and the rollout controls.
// Each stage can only hold a review back, so every doubt and every failure ends
// in a deferral, and a decision lists all that held it. The package knows no
// HTTP and writes nothing; package approval connects it to Codex.
package preflight
