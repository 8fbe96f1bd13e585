// Package hook answers Codex's hook events: it marks where tasks begin and end,
// has them verified, and tells the user the result.
//
// No failure here reaches Codex as a refusal. The hook never answers an
// approval, and the only thing it blocks is a Stop, a bounded number of times.
package hook
