package bundle

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

// workName is the copy of a version's root in which its hooks run. What they write
// there is theirs, and is not graded.
const workName = "work"

// isLinked reports whether a bundle path is a folder that may be too large to copy.
func isLinked(path string) bool { return slices.Contains(linkedFolders(), path) }

func linkedFolders() []string { return []string{"docs", "skills"} }

// WorkDir returns where the hooks of the bundle at root run.
func WorkDir(root string) string { return filepath.Join(filepath.Dir(root), workName) }

// Mirror makes dir a copy of the bundle at root. It restores each hook and policy
// among files whose copy differs, links the other folders that hooks name, and leaves
// all else alone.
func Mirror(ctx context.Context, root, dir string, files []frost.Artifact) error {
	for _, file := range files {
		isCopied := file.Kind == frost.KindHook || file.Kind == frost.KindPolicy
		if !isCopied || (Active{Root: dir}).Copy(ctx, io.Discard, file) == nil {
			continue
		}
		if err := restore(ctx, root, dir, file); err != nil {
			return err
		}
	}
	return nil
}

func restore(ctx context.Context, root, dir string, file frost.Artifact) error {
	var data bytes.Buffer
	if _, err := copyChecked(ctx, &data, filepath.Join(root, file.Path), file); err != nil {
		return err
	}
	for _, name := range linkedFolders() {
		if file.Kind != frost.KindHook || !bytes.Contains(data.Bytes(), []byte(name)) {
			continue
		}
		if err := linkFolder(root, dir, name); err != nil {
			return err
		}
	}
	// A child forked now would hold the file open for writing, and it could not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return safefile.Write(filepath.Join(dir, file.Path), data.Bytes(), fs.FileMode(file.Mode))
}

func linkFolder(root, dir, name string) error {
	from, to := filepath.Join(root, name), filepath.Join(dir, name)
	if _, err := os.Stat(from); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	target := from
	if dir == WorkDir(root) { // the two are moved together
		target = filepath.Join("..", filepath.Base(root), name)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	err := os.Symlink(target, to)
	if err != nil && !errors.Is(err, fs.ErrExist) { // Windows lets few users make links
		err = os.CopyFS(to, os.DirFS(from))
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
