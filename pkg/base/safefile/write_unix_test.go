//go:build unix

package safefile

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWriteLeavesAPipeInPlace(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	err := Write(path, []byte("report"), Private)
	if info, _ := os.Stat(path); err == nil || info.Mode().Type() != fs.ModeNamedPipe {
		t.Errorf("the pipe is now %v: %v", info.Mode(), err)
	}
}
