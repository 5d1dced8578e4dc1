package site

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// discardTypeAhead drops what was typed before a question appeared.
func discardTypeAhead(terminal io.Reader) {
	if f, ok := terminal.(*os.File); ok {
		_ = unix.IoctlSetPointerInt(int(f.Fd()), unix.TIOCFLUSH, unix.TCIFLUSH)
	}
}
