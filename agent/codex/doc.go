// Package codex is what jevctl knows of Codex's model calls: how to tell them
// apart, read them, change their model and follow their replies.
//
// It reads bodies in place and changes them by splicing, so every byte that it was
// not asked to change stays as Codex wrote it. What it cannot read without doubt it
// refuses, and the caller forwards that untouched.
package codex
