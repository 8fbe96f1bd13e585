//go:build !linux

package view

import "os/exec"

// Overlay leaves the view a copy.
func (*View) Overlay([]string) {}

func (*View) hide(string) error { return nil }

// Wrap has nothing to do for a copy.
func (*View) Wrap(*exec.Cmd) {}

// Enter has nothing to do for a copy.
func Enter() error { return nil }
