//go:build unix

package bundle

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"ccp/pkg/frost"
)

// A folder is an open directory whose entries are opened without following
// links or waiting on a FIFO. It makes the system calls itself, four to a small
// file, where package os would make about ten.
type folder struct {
	dir *os.File
	fd  int
}

func openAt(dir int, name string, flags int) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		switch {
		case err == nil:
			return fd, nil
		case errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.ENXIO):
			return 0, &fs.PathError{Op: "open", Path: name, Err: errWrongType}
		case !errors.Is(err, unix.EINTR):
			return 0, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

func openFolder(path string) (folder, error) { return folder{fd: unix.AT_FDCWD}.sub(path) }

func (d folder) sub(name string) (folder, error) {
	fd, err := openAt(d.fd, name, unix.O_DIRECTORY)
	if err != nil {
		return folder{}, err
	}
	return folder{os.NewFile(uintptr(fd), name), fd}, nil
}

func (d folder) list() ([]fs.DirEntry, error) { return d.dir.ReadDir(-1) }

func (d folder) close() { _ = d.dir.Close() }

// open opens a regular file, and fails with errWrongType for anything else.
func (d folder) open(name string) (*openFile, error) {
	fd, err := openAt(d.fd, name, unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	var st syscall.Stat_t
	if err = syscall.Fstat(fd, &st); err == nil && st.Mode&unix.S_IFMT != unix.S_IFREG {
		err = errWrongType
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return &openFile{fd: fd, mode: frost.Mode(st.Mode & 0o7777), size: st.Size}, nil
}

type openFile struct {
	fd         int
	mode       frost.Mode // with the setuid, setgid and sticky bits
	size, read int64
}

func (f *openFile) Read(p []byte) (int, error) {
	n, err := unix.Read(f.fd, p)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Read(f.fd, p)
	}
	if err != nil {
		return 0, os.NewSyscallError("read", err)
	}
	// A short read that ends at the file's size needs no second call to prove it.
	f.read += int64(n)
	if n < len(p) && (n == 0 || f.read == f.size) {
		return n, io.EOF
	}
	return n, nil
}

func (f *openFile) close() { _ = unix.Close(f.fd) }

// openRegular is [folder.open] for a whole path.
func openRegular(path string) (*openFile, error) { return folder{fd: unix.AT_FDCWD}.open(path) }
