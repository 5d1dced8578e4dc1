//go:build unix

package safefile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func create(path string, mode fs.FileMode) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return nil, err
	}
	if err := f.Chmod(mode); err != nil {
		return nil, errors.Join(err, f.Close(), os.Remove(path))
	}
	return f, nil
}

// inheritOwner keeps a user's file theirs when root replaces it.
func inheritOwner(f *os.File, target string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	if info, _ := os.Stat(target); info != nil {
		old := info.Sys().(*syscall.Stat_t)
		return f.Chown(int(old.Uid), int(old.Gid))
	}
	return nil
}

// SyncDir makes the names in dir durable.
func SyncDir(dir string) error {
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}

// IsPrivate reports whether only its owner can read or write the file at path.
func IsPrivate(path string) (bool, error) {
	info, err := os.Stat(path)
	return err == nil && info.Mode().Perm()&0o077 == 0, err
}

// MkdirPrivate makes a new folder whose files, whatever creates them, only the user can reach.
func MkdirPrivate(path string) error { return os.Mkdir(path, 0o700) }

// MakePrivate takes the file at path away from everyone but its owner.
func MakePrivate(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return os.Chmod(path, info.Mode().Perm()&0o700)
}

// Writable reports whether this user may change the existing file at path. A
// file that nobody may write counts as read-only for root too.
func Writable(path string, info fs.FileInfo) bool {
	return info.Mode().Perm()&0o222 != 0 && unix.Access(path, unix.W_OK) == nil
}

// Alive reports whether a process with this id exists.
func Alive(pid int) bool {
	return pid > 0 && !errors.Is(unix.Kill(pid, 0), unix.ESRCH)
}

func mayBeInUse(error) bool { return false }

func openAlone(string) error { return nil }
