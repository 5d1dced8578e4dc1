package safefile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// batchOpenFlags spares the four fcntl calls that package os otherwise spends on
// each file. It changes nothing for a regular file.
const batchOpenFlags = unix.O_NONBLOCK

// fewNames is how many names are synced one by one. syncfs is one call for any
// number, but it also waits for what other programs have written.
const fewNames = 32

func syncBatchFile(*os.File) error { return nil }

func (b *Batch) flush() error {
	if len(b.files)+len(b.dirs) > fewNames {
		return b.withFile(".", func(f *os.File) error {
			return os.NewSyscallError("syncfs", unix.Syncfs(int(f.Fd())))
		})
	}
	for _, name := range b.files {
		if err := b.withFile(name, (*os.File).Sync); err != nil {
			return err
		}
	}
	return b.syncDirs()
}

func (b *Batch) withFile(name string, do func(*os.File) error) error {
	f, err := b.root.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(do(f), f.Close())
}
