//go:build unix

package main

import "golang.org/x/sys/unix"

// stopEcho keeps a terminal from showing what is typed.
func stopEcho(fd int) error {
	settings, err := unix.IoctlGetTermios(fd, getTermios)
	if err != nil {
		return err
	}
	settings.Lflag &^= unix.ECHO
	return unix.IoctlSetTermios(fd, setTermios, settings)
}
