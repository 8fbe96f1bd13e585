//go:build unix

package view

import "os"

func link(in *os.Root, target, name string) error { return in.Symlink(target, name) }
