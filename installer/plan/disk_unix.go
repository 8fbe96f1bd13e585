//go:build unix

package plan

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func canCreateIn(folder string) error { return unix.Access(folder, unix.W_OK|unix.X_OK) }

func hardLinked(path string) bool {
	var st unix.Stat_t
	return unix.Stat(path, &st) == nil && st.Nlink > 1
}

// copyOwner gives to the owner and group of from, if from exists and they differ.
func copyOwner(from, to string) error {
	var want, got unix.Stat_t
	if unix.Stat(from, &want) == nil && unix.Stat(to, &got) == nil && (want.Uid != got.Uid || want.Gid != got.Gid) {
		return os.Chown(to, int(want.Uid), int(want.Gid))
	}
	return nil
}

// A program that is running can be replaced and deleted here, so none is set aside.
func setAside(string) string { return "" }
func removeSetAside(string)  {}

func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	// Some file systems cannot sync a folder, and the rename has happened anyway.
	if dir, err := os.Open(filepath.Dir(to)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
	return nil
}
