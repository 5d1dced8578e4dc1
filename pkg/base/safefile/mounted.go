package safefile

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// CommitText is [Commit] for text in a format that allows blank lines at its end. A target that
// is a mount point, as a container's bind-mounted config is, cannot be renamed over, so it is
// overwritten. temp goes only once that is durable: after a power cut, one of the two is whole.
func CommitText(temp, target string) error {
	if err := Commit(temp, target); !errors.Is(err, syscall.EBUSY) {
		return err
	}
	data, err := os.ReadFile(temp)
	if err != nil {
		return err
	}
	info, err := os.Stat(temp)
	if err != nil {
		return err
	}
	if err := overwriteText(target, data, info.Mode().Perm()); err != nil {
		return err
	}
	return os.Remove(temp)
}

// RemoveText deletes a file, or empties it if it is a mount point.
func RemoveText(path string) error {
	if err := remove(path); !errors.Is(err, syscall.EBUSY) {
		return err
	}
	return os.Truncate(path, 0)
}

// overwriteText pads the shorter of the two texts with line breaks. So a full disk is met before
// any old byte changes, and the file is valid before and after each step.
func overwriteText(path string, data []byte, mode fs.FileMode) (err error) {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	old, err := f.Stat()
	if err != nil {
		return err
	}
	if old.Mode().Perm() != mode {
		if err := f.Chmod(mode); err != nil {
			return err
		}
	}
	size := int64(len(data))
	padding := func(n int64) []byte { return bytes.Repeat([]byte{'\n'}, int(max(n, 0))) }
	if _, err := f.WriteAt(padding(size-old.Size()), old.Size()); err != nil {
		return errors.Join(err, f.Truncate(old.Size()))
	}
	if _, err := f.WriteAt(append(data, padding(old.Size()-size)...), 0); err != nil {
		return err
	}
	return errors.Join(f.Truncate(size), f.Sync())
}

// CheckMounted says why [CommitText] could not give target this mode: it is a mount point, and
// another user's. It leaves target as it is. spare is a free name beside it.
func CheckMounted(target, spare string, mode fs.FileMode) error {
	info, _ := os.Stat(target)
	if info == nil || info.Mode().Perm() == mode {
		return nil
	}
	// No link can be made across mounts.
	if err := os.Link(target, spare); !errors.Is(err, syscall.EXDEV) {
		_ = os.Remove(spare)
		return nil
	}
	return os.Chmod(target, info.Mode())
}
