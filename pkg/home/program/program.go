// Package program knows the copy of ccp that agents run, and tells ccp from other programs.
package program

import (
	"bytes"
	"debug/buildinfo"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
)

// A release that knows only format 1 leaves the copy alone, so it cannot downgrade it.
const stampFormat = 2

// Path returns where the copy is in a CCP_HOME.
func Path(ccpHome, goos string) string {
	if goos == "windows" {
		return home.Programs.In(ccpHome, "ccp.exe")
	}
	return home.Programs.In(ccpHome, "ccp")
}

// A Stamp ties the copy to the program that it was made from. Sizes and times
// stand in for digests, which would cost more than a whole attestation.
type Stamp struct {
	Source string   `json:"source"`
	From   FileInfo `json:"from"`
	Copy   FileInfo `json:"copy"`
	// Before is the copy that Copy replaces. The stamp is saved first, so either may be there.
	Before  FileInfo `json:"before,omitzero"`
	Version string   `json:"version,omitempty"`
}

// A FileInfo is enough to notice that a file has changed.
type FileInfo struct {
	Size     int64       `json:"size"`
	Mode     fs.FileMode `json:"mode"`
	Modified time.Time   `json:"modified"`
}

// Stat describes a file. A missing one is the zero value.
func Stat(path string) FileInfo {
	info, err := os.Stat(path)
	if err != nil {
		return FileInfo{}
	}
	return FileInfo{info.Size(), info.Mode(), info.ModTime().UTC()}
}

// StampPath returns where the stamp is in a CCP_HOME.
func StampPath(ccpHome string) string { return home.Programs.In(ccpHome, "stamp.json") }

// ReadStamp returns the stamp, and whether the copy is still as it was made.
func ReadStamp(ccpHome, goos string) (s Stamp, sound bool) {
	found := Stat(Path(ccpHome, goos)) // before the stamp is read, which is then at least as new
	err := safefile.LoadState(StampPath(ccpHome), stampFormat, &s)
	return s, err == nil && found.Size > 0 && (found == s.Copy || found == s.Before)
}

// Save stores s in a CCP_HOME.
func (s Stamp) Save(ccpHome string) error {
	return safefile.SaveState(StampPath(ccpHome), stampFormat, s)
}

// IsCCP reports whether the file at path is the running ccp, or has the same bytes. The
// copy and the program that it follows count too, since they differ just after an upgrade.
func IsCCP(ccpHome, goos, path string) bool {
	self, _ := os.Executable() // with none, only the stamp counts
	if SameFile(path, self) {
		return true
	}
	s, sound := ReadStamp(ccpHome, goos)
	if sound && (SameFile(path, Path(ccpHome, goos)) || SameFile(path, s.Source)) {
		return true
	}
	return sameBytes(path, self)
}

// IsAnyRelease reports whether the file at path is ccp, of this release or another. It runs nothing.
func IsAnyRelease(path string) bool {
	theirs, err := buildinfo.ReadFile(path)
	ours, ok := debug.ReadBuildInfo()
	return err == nil && ok && theirs.Path == ours.Path
}

// SameFile reports whether two paths lead to one file or folder.
func SameFile(a, b string) bool {
	x, _ := os.Stat(a)
	y, _ := os.Stat(b)
	return os.SameFile(x, y)
}

func sameBytes(a, b string) bool {
	if size := Stat(a).Size; size == 0 || size != Stat(b).Size {
		return false
	}
	x, errA := os.ReadFile(a)
	y, errB := os.ReadFile(b)
	return errA == nil && errB == nil && bytes.Equal(x, y)
}
