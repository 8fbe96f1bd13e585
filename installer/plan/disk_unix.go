//go:build unix

package plan

import (
	"os"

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
