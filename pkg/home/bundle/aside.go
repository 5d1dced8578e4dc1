package bundle

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/home"
)

// grace is how long a replaced version stays for those who are still reading it.
const grace = 10 * time.Minute

// An Aside is one run's folder for files that are not ccp's to delete. It is
// made when the first one arrives.
type Aside struct {
	dir   string
	taken bool
}

// NewAside names a folder in parent.
func NewAside(parent string, now frost.Time) Aside {
	return Aside{dir: filepath.Join(parent, now.Time().Format("20060102-150405-")+rand.Text()[:4])}
}

// NoteAside adds to a failure, if there is one, where something was set aside before it, if anything was.
func NoteAside(err error, path string) error {
	if err == nil || path == "" {
		return err
	}
	return fault.CodeOf(err).Wrap(err).Hint("what was not ccp's is set aside in %s", path)
}

func (s Store) newAside(now frost.Time) Aside { return NewAside(home.Aside.In(s.home), now) }

// Used returns the folder, or "" if nothing was put in it.
func (a *Aside) Used() string {
	if !a.taken {
		return ""
	}
	return a.dir
}

// TakeStrays moves the modified and unexpected files of diffs out of root.
func (a *Aside) TakeStrays(root string, diffs []frost.Finding) error {
	for _, d := range diffs {
		if d.Code != frost.Modified && d.Code != frost.Unexpected {
			continue
		}
		if err := a.Take(root, d.Path); err != nil {
			return err
		}
		removeEmptyParents(root, d.Path)
	}
	return nil
}

// Take moves whatever is at a bundle path under root, if anything. A link is
// moved, not followed.
func (a *Aside) Take(root, path string) error {
	from, to := filepath.Join(root, filepath.FromSlash(path)), filepath.Join(a.dir, filepath.FromSlash(path))
	info, err := os.Lstat(from)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// Two versions may each have left something under this name.
	if _, err := os.Lstat(to); !errors.Is(err, fs.ErrNotExist) {
		to = filepath.Join(a.dir, rand.Text()[:8], filepath.FromSlash(path))
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
		return err
	}
	if err = os.Rename(from, to); errors.Is(err, fs.ErrPermission) {
		_ = os.Chmod(filepath.Dir(from), 0o700)
		if info != nil && info.IsDir() {
			_ = os.Chmod(from, 0o700)
		}
		err = safefile.Rename(from, to)
	}
	a.taken = a.taken || err == nil
	return err
}

// sweep removes what killed runs left, and the folders that r no longer needs.
// What it cannot remove waits for the next run.
func (s Store) sweep(ctx context.Context, r *record, now frost.Time, to *Aside) {
	entries, _ := os.ReadDir(s.versions())
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), safefile.BatchPrefix) {
			_ = os.RemoveAll(s.versions(e.Name()))
		}
	}
	maps.DeleteFunc(r.Retired, func(_ string, since frost.Time) bool {
		return now.Time().Sub(since.Time()).Abs() > grace
	})
	names, _ := s.folders()
	for _, name := range names {
		if _, kept := r.Retired[name]; !kept && name != r.Folder {
			_ = s.remove(ctx, name, to)
		}
	}
}

// remove deletes a version's folder, after setting aside every file that its
// manifest does not list. That needs no valid signature.
func (s Store) remove(ctx context.Context, name string, to *Aside) error {
	root := s.versions(name, rootName)
	if !isReadableFolder(root) {
		if err := to.Take(s.versions(name), rootName); err != nil {
			return err
		}
	}
	m, _ := decodeKept(s.versions(name))
	found, err := Observe(ctx, Site{Dir: root, Place: frost.PlaceBundle})
	if err != nil {
		return err
	}
	if err := to.TakeStrays(root, Compare(m.Artifacts, found)); err != nil {
		return err
	}
	work := WorkDir(root)
	if found, err = Observe(ctx, Site{Dir: work, Place: frost.PlaceBundle, Skip: isLinked}); err != nil {
		return err
	}
	if err := to.TakeStrays(work, Compare(m.Artifacts, found)); err != nil {
		return err
	}
	// Renamed first, so that a kill leaves no half version to be examined.
	trash := s.versions(safefile.BatchPrefix + name)
	if err := safefile.Rename(s.versions(name), trash); err != nil {
		return err
	}
	if os.RemoveAll(trash) == nil {
		return nil
	}
	_ = filepath.WalkDir(trash, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(trash)
}

// RemoveBundles removes every bundle and floor, in any state, and sets edits aside. Files
// that were ever set aside stay, in the folder that it returns; it is "" if there
// are none. The caller holds [Store.Lock].
func (s Store) RemoveBundles(ctx context.Context, now frost.Time) (kept string, err error) {
	if err := os.RemoveAll(s.recordPath()); err != nil {
		return "", err
	}
	names, _ := s.folders() // if it cannot be listed, removing it fails below
	to := s.newAside(now)
	for _, name := range names {
		if err := s.remove(ctx, name, &to); err != nil {
			return "", err
		}
	}
	err = os.RemoveAll(s.versions())
	if entries, _ := os.ReadDir(filepath.Dir(to.dir)); len(entries) > 0 {
		kept = filepath.Dir(to.dir)
	}
	return kept, err
}
