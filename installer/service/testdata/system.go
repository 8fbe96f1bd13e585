package service

import "os"

func system() string { return os.Getenv("JEVCTL_TEST_SYSTEM") }

func inAccountHome() bool { return true }
