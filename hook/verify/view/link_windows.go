package view

import (
	"encoding/binary"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

// link makes a symbolic link or, for a user who may not, a junction, as npm does. That
// can only lead to a folder.
func link(in *os.Root, target, linkName string) error {
	if in.Symlink(target, linkName) == nil {
		return nil
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(in.Name(), target)
	}
	path := filepath.Join(in.Name(), linkName)
	name, err := windows.UTF16FromString(`\??\` + target)
	if err == nil {
		err = os.Mkdir(path, 0o700)
	}
	if err != nil {
		return err
	}
	folder, err := os.OpenFile(path, os.O_WRONLY|windows.O_FILE_FLAG_BACKUP_SEMANTICS|windows.O_FILE_FLAG_OPEN_REPARSE_POINT, 0)
	if err != nil {
		return err
	}
	defer folder.Close()
	// A REPARSE_DATA_BUFFER: the tag, the data's length, where the two names lie, and the names. The second is empty.
	size := uint16(2 * len(name))
	data := binary.LittleEndian.AppendUint32(nil, windows.IO_REPARSE_TAG_MOUNT_POINT)
	for _, word := range append(append([]uint16{size + 10, 0, 0, size - 2, size, 0}, name...), 0) {
		data = binary.LittleEndian.AppendUint16(data, word)
	}
	return windows.DeviceIoControl(windows.Handle(folder.Fd()), windows.FSCTL_SET_REPARSE_POINT, &data[0], uint32(len(data)), nil, 0, new(uint32), nil)
}
