package bundle

import (
	"io/fs"
	"os"

	"ccp/pkg/frost"
)

// A folder is an open directory whose entries are opened without following links.
type folder struct{ root *os.Root }

func want(kind fs.FileMode, lstat func(string) (fs.FileInfo, error), name string) (fs.FileInfo, error) {
	info, err := lstat(name)
	if err == nil && info.Mode().Type() != kind {
		err = &fs.PathError{Op: "open", Path: name, Err: errWrongType}
	}
	return info, err
}

func openFolder(path string) (folder, error) {
	if _, err := want(fs.ModeDir, os.Lstat, path); err != nil {
		return folder{}, err
	}
	root, err := os.OpenRoot(path)
	return folder{root}, err
}

func (d folder) sub(name string) (folder, error) {
	if _, err := want(fs.ModeDir, d.root.Lstat, name); err != nil {
		return folder{}, err
	}
	root, err := d.root.OpenRoot(name)
	return folder{root}, err
}

func (d folder) list() ([]fs.DirEntry, error) { return fs.ReadDir(d.root.FS(), ".") }

func (d folder) close() { _ = d.root.Close() }

// open opens a regular file, and fails with errWrongType for anything else.
func (d folder) open(name string) (*openFile, error) {
	return openWith(d.root.Lstat, d.root.Open, name)
}

// openRegular is [folder.open] for a whole path.
func openRegular(path string) (*openFile, error) { return openWith(os.Lstat, os.Open, path) }

func openWith(
	lstat func(string) (fs.FileInfo, error), open func(string) (*os.File, error), name string,
) (*openFile, error) {
	info, err := want(0, lstat, name)
	if err != nil {
		return nil, err
	}
	f, err := open(name)
	if err != nil {
		return nil, err
	}
	return &openFile{f: f, size: info.Size()}, nil
}

type openFile struct {
	f    *os.File
	mode frost.Mode // always zero: Windows has no modes
	size int64
}

func (f *openFile) Read(p []byte) (int, error) { return f.f.Read(p) }

func (f *openFile) close() { _ = f.f.Close() }
