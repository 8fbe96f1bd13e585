//go:build !linux

package view

import "os/exec"

func (*View) overlay([]string) bool { return false }

func (*View) hide(string) error { return nil }

// Wrap has nothing to do for a copy.
func (*View) Wrap(*exec.Cmd) {}

// Enter has nothing to do for a copy.
func Enter() error { return nil }
