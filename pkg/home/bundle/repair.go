package bundle

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

// A Repair brings a folder to the wanted files where it is, in one atomic step for
// each file. The caller stages [Repair.Needed], then calls Clear and PutBack.
type Repair struct {
	Dir    string
	Want   []frost.Artifact // sorted by path
	Diffs  []frost.Finding  // how the folder differs from Want
	Strays []frost.Finding  // the differences that someone other than ccp made
	Shared bool             // the folder is not ccp's own, so its mode stays as it is
}

func (r Repair) wanted(path string) frost.Artifact {
	i, _ := slices.BinarySearchFunc(r.Want, path, func(a frost.Artifact, path string) int {
		return strings.Compare(a.Path, path)
	})
	return r.Want[i]
}

// Needed returns the files whose content has to be written.
func (r Repair) Needed() []frost.Artifact {
	var files []frost.Artifact
	for _, d := range r.Diffs {
		if d.Code == frost.Missing || d.Code == frost.Modified {
			files = append(files, r.wanted(d.Path))
		}
	}
	return files
}

// Clear sets aside what someone else wrote, and deletes ccp's own files that are no longer wanted.
func (r Repair) Clear(aside *Aside) error {
	if err := aside.TakeStrays(r.Dir, r.Strays); err != nil {
		return err
	}
	for _, d := range r.Diffs {
		if d.Code != frost.Unexpected {
			continue
		}
		if err := os.Remove(filepath.Join(r.Dir, d.Path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		removeEmptyParents(r.Dir, d.Path)
	}
	return nil
}

// removeEmptyParents removes the folders between root and path that hold nothing.
// Where case is ignored, an emptied "Hooks" would otherwise stand in for "hooks".
func removeEmptyParents(root, path string) {
	dir := filepath.Dir(filepath.FromSlash(path))
	for dir != "." && syscall.Rmdir(filepath.Join(root, dir)) == nil {
		dir = filepath.Dir(dir)
	}
}

// PutBack sets the modes, moves the needed files in from the folder staged, and makes that durable.
func (r Repair) PutBack(staged string, aside *Aside) error {
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	touched := map[string]bool{}
	for _, d := range r.Diffs {
		name := filepath.FromSlash(d.Path)
		switch d.Code {
		case frost.ModeMismatch:
			err = root.Chmod(name, fs.FileMode(r.wanted(d.Path).Mode))
		case frost.Missing, frost.Modified:
			// Only an older file of ccp's is overwritten. A folder may have taken the name.
			if d.Code == frost.Missing {
				err = aside.Take(r.Dir, d.Path)
			}
			if err == nil {
				err = r.makeWritable(root, filepath.Dir(name), touched)
			}
			if err == nil {
				err = safefile.Rename(filepath.Join(staged, name), filepath.Join(r.Dir, name))
			}
		}
		if err != nil {
			return err
		}
	}
	for dir := range touched {
		if err := safefile.SyncDir(filepath.Join(r.Dir, dir)); err != nil {
			return err
		}
	}
	return nil
}

// makeWritable makes dir and its parents exist and take new names.
func (r Repair) makeWritable(root *os.Root, dir string, done map[string]bool) error {
	if done[dir] {
		return nil
	}
	if dir != "." {
		if err := r.makeWritable(root, filepath.Dir(dir), done); err != nil {
			return err
		}
	}
	done[dir] = true
	if err := root.Mkdir(dir, 0o700); !errors.Is(err, fs.ErrExist) {
		return err
	}
	if r.Shared {
		return nil
	}
	return root.Chmod(dir, 0o700)
}
