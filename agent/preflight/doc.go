// Package preflight decides whether an approval is clear enough to skip Guardian.
//
// A review passes through stages: the guards, the fixed rules, the
// privacy checks, Jev's ten answers, the thresholds and the settings that enforce.
// Each stage can only defer a review, so every doubt and every failure ends
// in a deferral, and a decision lists every reason. The package knows no
// HTTP and writes nothing; package approval connects it to Codex.
package preflight
