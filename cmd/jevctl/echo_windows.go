package main

import "golang.org/x/sys/windows"

// stopEcho keeps a terminal from showing what is typed.
func stopEcho(fd int) error {
	return windows.SetConsoleMode(windows.Handle(fd), windows.ENABLE_LINE_INPUT|windows.ENABLE_PROCESSED_INPUT)
}
