package view

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"jevctl/agent/util/realpath"
)

// enterFlag starts the arguments of the process that mounts a view: the folder of
// its layers, the folders to overlay, "--", and the command to run there, if any.
const enterFlag = "--enter-view"

// Overlay makes the view an overlay if the system allows it. Where it can, it also makes private
// those of the other folders that do not overlap the project.
func (v *View) Overlay(others []string) {
	own, _ := realpath.Resolve(v.Dir)
	var top unix.Stat_t
	// A user namespace knows one user and one group, and cannot copy the files of any other.
	if realpath.Within(own, v.project) || unix.Stat(v.project, &top) != nil || int(top.Uid) != os.Geteuid() || int(top.Gid) != os.Getegid() {
		return
	}
	v.overlaid = []string{v.project}
	for _, dir := range others {
		dir, _ = realpath.Resolve(dir)
		overlaps := func(taken string) bool { return realpath.Within(dir, taken) || realpath.Within(taken, dir) }
		if info, err := os.Stat(dir); err == nil && info.IsDir() && !overlaps(own) && !slices.ContainsFunc(v.overlaid, overlaps) {
			v.overlaid = append(v.overlaid, dir)
		}
	}
	trial := &exec.Cmd{}
	v.Wrap(trial)
	if v.clearLayers() == nil && trial.Run() == nil {
		v.Root, v.written = v.project, layer(v.layers(), 0)
	} else if v.overlaid = nil; others != nil {
		v.Overlay(nil)
	}
}

// Wrap makes an unstarted command run in the view. Its folder must be outside the project.
func (v *View) Wrap(cmd *exec.Cmd) {
	if !v.InPlace() {
		return
	}
	if cmd.Path != "" {
		cmd.Args[0] = cmd.Path
	}
	cmd.Path, cmd.Args = "/proc/self/exe", slices.Concat([]string{"jevctl", enterFlag, v.layers()}, v.overlaid, []string{"--"}, cmd.Args)
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	attr := cmd.SysProcAttr
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS
	attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: os.Geteuid(), HostID: os.Geteuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: os.Getegid(), HostID: os.Getegid(), Size: 1}}
	// These hold only in the new namespace, over the user's own files. The overlay goes on using them.
	attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_DAC_OVERRIDE, unix.CAP_FOWNER, unix.CAP_CHOWN}
}

// Enter does nothing and returns nil unless this process was started by [View.Wrap].
// Then it mounts the view and becomes the wrapped command. Call it first in main.
func Enter() error {
	end := slices.Index(os.Args, "--")
	if end < 3 || os.Args[1] != enterFlag {
		return nil
	}
	for i, dir := range os.Args[3:end] {
		if err := mount(dir, layer(os.Args[2], i)); err != nil {
			return fmt.Errorf("mount a private view of %s: %w", dir, err)
		}
	}
	argv := os.Args[end+1:]
	if len(argv) == 0 {
		argv = []string{"/bin/sh", "-c", ":"}
	}
	runtime.LockOSThread() // capabilities belong to a thread
	if err := unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0); err != nil {
		return err
	}
	return unix.Exec(argv[0], argv, os.Environ())
}

func mount(dir, upper string) error {
	// "volatile" spares a sync of the whole disk at the end, and wants a new work folder each time.
	work, err := os.MkdirTemp(filepath.Dir(upper), "work")
	// By its descriptor, a path needs no escapes.
	open := func(path string) string {
		fd, openErr := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
		err = errors.Join(err, openErr)
		return fmt.Sprint("/proc/self/fd/", fd)
	}
	options := "userxattr,volatile,lowerdir=" + open(dir) + ",upperdir=" + open(upper) + ",workdir=" + open(work)
	if err != nil {
		return err
	}
	return unix.Mount("overlay", dir, "overlay", 0, options)
}

// hide keeps the project's own file from showing through the overlay.
func (v *View) hide(path string) error {
	if !v.InPlace() {
		return nil
	}
	return unix.Mknod(filepath.Join(v.written, path), unix.S_IFCHR, 0)
}
