package plan

import (
	"os"

	"golang.org/x/sys/windows"
)

// canCreateIn has no cheap answer under access control lists. A refusal shows
// at the write, which undoes the plan.
func canCreateIn(string) error { return nil }

func hardLinked(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	var info windows.ByHandleFileInformation
	return windows.GetFileInformationByHandle(windows.Handle(f.Fd()), &info) == nil && info.NumberOfLinks > 1
}

// copyOwner has nothing to do: a new file inherits its folder's access rules.
func copyOwner(_, _ string) error { return nil }
