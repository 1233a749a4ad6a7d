package confine

import (
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

// CanHold reports whether a file can be kept open without hindering its writer.
// os.Root shares reading, writing and deleting, but any open handle still stops
// a writer that wants the file to itself, and keeps a deleted name taken.
const CanHold = false

// SeesEveryWrite reports whether a Stat changes even if the writer keeps the
// file's size and modification time.
const SeesEveryWrite = false

const (
	readFlags = os.O_RDONLY
	listFlags = os.O_RDONLY
)

func (*Stat) addSystem(fs.FileInfo) {}

// An NTFS file index holds a count of reuses. The creation time would not help:
// a new file inherits it from one of the same name that has just gone.
func identify(f *os.File) (id ID, links uint64, err error) {
	var info windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(windows.Handle(f.Fd()), &info); err != nil {
		return ID{}, 0, err
	}
	id = ID{Inode: uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow), Device: uint64(info.VolumeSerialNumber)}
	return id, uint64(info.NumberOfLinks), nil
}
