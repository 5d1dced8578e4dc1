package safefile

import (
	"os"

	"golang.org/x/sys/unix"
)

const batchOpenFlags = 0

// syncBatchFile only hands the data to the drive. File.Sync would also empty the
// drive's cache, which the folder syncs in flush do for all files at once.
func syncBatchFile(f *os.File) error { return os.NewSyscallError("fsync", unix.Fsync(int(f.Fd()))) }

func (b *Batch) flush() error { return b.syncDirs() }
