//go:build unix

package gate

import (
	"io"
	"io/fs"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// Tune sets up a process that is nothing but a gate, and returns what to read in
// place of stdin. Much of a small call's cost is threads waking one another, so
// it has one thread wait for client and server alike.
func Tune(stdin io.Reader) (in io.Reader, undo func()) {
	file, ok := stdin.(*os.File)
	if !ok {
		return stdin, func() {}
	}
	// The mode would also apply to a terminal's shell, or to one socket's other direction.
	info, err := file.Stat()
	out, _ := os.Stdout.Stat()
	if err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 || os.SameFile(info, out) {
		return stdin, func() {}
	}
	fd, err := unix.FcntlInt(file.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return stdin, func() {}
	}
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err != nil || unix.SetNonblock(fd, true) != nil {
		_ = unix.Close(fd)
		return stdin, func() {}
	}
	runtime.GOMAXPROCS(1)
	polled := os.NewFile(uintptr(fd), file.Name())
	return polled, func() {
		_ = polled.Close()
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETFL, flags)
	}
}
