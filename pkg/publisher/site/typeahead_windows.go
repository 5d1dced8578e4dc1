package site

import (
	"io"
	"os"

	"golang.org/x/sys/windows"
)

// discardTypeAhead drops what was typed before a question appeared.
func discardTypeAhead(terminal io.Reader) {
	if f, ok := terminal.(*os.File); ok {
		_ = windows.FlushConsoleInputBuffer(windows.Handle(f.Fd()))
	}
}
