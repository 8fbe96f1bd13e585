// Package process asks the system about other processes, and detaches and ends them.
package process

// Process is a running process. One that has exited gives the zero value.
type Process struct {
	ID, Parent int
	Name       string
}

// Ancestors returns a process's parent and the two above it, which allows for a launcher and a shell.
func Ancestors(pid int) (ids []int) {
	find := finder()
	for range 3 {
		if pid = find(pid).Parent; pid != 0 {
			ids = append(ids, pid)
		}
	}
	return ids
}
