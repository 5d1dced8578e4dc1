package safefile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

// BatchPrefix starts the name of a batch's folder until it is committed, so that
// its owner can clear away what a killed process left.
const BatchPrefix = ".batch-"

// A Batch builds a private folder out of sight, makes it durable with few syncs,
// and shows it with one rename. It is not safe for concurrent use.
type Batch struct {
	dir   string
	root  *os.Root
	files []string
	dirs  map[string]bool

	// The folder last written to stays open, as files mostly come in path order.
	open     *os.Root
	openName string
}

// NewBatch starts a batch inside parent, which it makes if need be. The caller
// defers [Batch.Discard].
func NewBatch(parent string) (*Batch, error) {
	dir := filepath.Join(parent, BatchPrefix+rand.Text()[:10])
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &Batch{dir: dir, root: root, dirs: map[string]bool{".": true}}, nil
}

// Dir returns the folder that holds the files so far.
func (b *Batch) Dir() string { return b.dir }

// Mkdir adds a folder and its parents. Names are slash-separated.
func (b *Batch) Mkdir(name string) error {
	if b.dirs[name] {
		return nil
	}
	if !fs.ValidPath(name) {
		return &fs.PathError{Op: "mkdir", Path: name, Err: fs.ErrInvalid}
	}
	if err := b.Mkdir(path.Dir(name)); err != nil {
		return err
	}
	if err := b.root.Mkdir(name, 0o700); err != nil {
		return err
	}
	b.dirs[name] = true
	return nil
}

// Add makes a file with what fill writes and exactly the permissions of mode,
// whatever the umask. A name that is taken or leaves the folder is an error. A
// failed Add leaves no file, so it can be tried again.
func (b *Batch) Add(name string, mode fs.FileMode, fill func(io.Writer) error) error {
	if !fs.ValidPath(name) {
		return &fs.PathError{Op: "create", Path: name, Err: fs.ErrInvalid}
	}
	if err := b.enter(path.Dir(name)); err != nil {
		return err
	}
	f, err := b.create(name, mode)
	if err != nil {
		return err
	}
	if err = fill(f); err == nil {
		err = errors.Join(f.Chmod(mode.Perm()), syncBatchFile(f))
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		_ = b.open.Remove(path.Base(name))
		return err
	}
	b.files = append(b.files, name)
	return nil
}

// create makes a file in the open folder. A private one needs an ACL on Windows, which os.Root cannot give.
func (b *Batch) create(name string, mode fs.FileMode) (*os.File, error) {
	if mode == Private && filepath.IsLocal(name) {
		return CreatePrivate(filepath.Join(b.dir, name))
	}
	return b.open.OpenFile(path.Base(name), os.O_WRONLY|os.O_CREATE|os.O_EXCL|batchOpenFlags, Private)
}

func (b *Batch) enter(dir string) error {
	if b.open != nil && b.openName == dir {
		return nil
	}
	b.leave()
	err := b.Mkdir(dir)
	if err == nil {
		b.open, err = b.root.OpenRoot(dir)
		b.openName = dir
	}
	return err
}

func (b *Batch) leave() {
	if b.open != nil {
		_ = b.open.Close()
		b.open = nil
	}
}

// Sync makes everything added so far durable, for a caller that moves files out
// of [Batch.Dir] one by one.
func (b *Batch) Sync() error {
	b.leave()
	return b.flush()
}

func (b *Batch) syncDirs() error {
	for dir := range b.dirs {
		if err := SyncDir(filepath.Join(b.dir, dir)); err != nil {
			return err
		}
	}
	return nil
}

// Commit makes the folder durable and renames it to target, which must not exist.
func (b *Batch) Commit(target string) error {
	// Windows cannot rename a folder that is open.
	if err := errors.Join(b.Sync(), b.root.Close()); err != nil {
		return err
	}
	return Commit(b.dir, target)
}

// Discard removes what was not committed.
func (b *Batch) Discard() {
	b.leave()
	_ = b.root.Close()
	_ = os.RemoveAll(b.dir)
}
