package plan

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ccp/pkg/bundle"
	"ccp/pkg/frost"
	"ccp/pkg/safefile"
)

// A Tree is whole files that ccp wants in a folder.
type Tree struct {
	Files []frost.Artifact // sorted by path, which is relative to the folder
	Copy  func(ctx context.Context, w io.Writer, file frost.Artifact) error
}

// TextTree returns a tree of plain files, from their content by name.
func TextTree(files map[string]string) *Tree {
	t := &Tree{Copy: func(_ context.Context, w io.Writer, file frost.Artifact) error {
		_, err := io.WriteString(w, files[file.Path])
		return err
	}}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		t.Files = append(t.Files, frost.Artifact{Path: name, Mode: frost.ModePlain, Size: int64(len(files[name])), SHA256: frost.Sum([]byte(files[name]))})
	}
	return t
}

// A folder is a plan's work on a tree.
type folder struct {
	step   Step
	made   string
	diffs  []frost.Finding // between the disk and the wanted files
	strays []frost.Finding // those that are not ccp's to delete
}

// look hashes what is in a slot's folder. In a shared one it sees only the named files.
func look(s Slot, named ...[]frost.Artifact) ([]frost.Observation, error) {
	site := bundle.Site{Dir: s.File.Path}
	if s.Shared {
		site.Dir, _ = safefile.Resolve(site.Dir)
		site.Skip = func(path string) bool {
			return !slices.ContainsFunc(slices.Concat(named...), func(a frost.Artifact) bool { return a.Path == path })
		}
	}
	return bundle.Observe(context.Background(), site)
}

func treeState(diffs []frost.Finding, found []frost.Observation) State {
	switch {
	case len(diffs) == 0:
		return Intact
	case len(found) == 0:
		return Missing
	}
	return Modified
}

// planFolder compares a folder with an item, which has no tree for a removal.
func (l *Ledger) planFolder(it Item) (*folder, error) {
	var had, want []frost.Artifact
	f := &folder{step: Step{Slot: it.Slot, Action: Remove, item: it}, made: l.Files[it.File.Path].Made}
	i := l.find(it.Slot)
	if i >= 0 {
		had = l.Records[i].Files
	}
	if it.Tree != nil {
		want, f.step.Action = it.Tree.Files, Update
	}
	f.step.record = Record{Slot: it.Slot, Files: want}
	found, err := look(it.Slot, had, want)
	if err != nil {
		return nil, err
	}
	f.diffs = bundle.Compare(want, found)
	drift := bundle.Compare(had, found)
	f.step.State = treeState(drift, found)
	// What already is as wanted is no drift: a killed run may have put it there.
	differs := map[string]bool{}
	for _, d := range f.diffs {
		differs[d.Path] = true
	}
	f.strays = slices.DeleteFunc(drift, func(d frost.Finding) bool { return !differs[d.Path] })
	if i >= 0 {
		f.step.Drift = f.strays
	}
	info, _ := os.Lstat(it.File.Path)
	switch {
	case it.Tree == nil && len(found) == 0:
		f.step.Action = Forget
	case it.Tree == nil:
	case len(f.diffs) == 0:
		f.step.Action = Keep
	case i < 0 && !it.Named && info != nil && (len(found) > 0 || !info.IsDir()):
		f.step.State, f.step.Action = Foreign, Yield
	case len(found) == 0:
		f.step.State, f.step.Action = Missing, Add
	}
	if info == nil && f.made == "" {
		f.made = highestMissing(it.File.Path)
	}
	return f, nil
}

// applyFolders saves the ledger twice however many folders there are: ahead, to
// own the new ones, and after, to record what they all hold.
func (p *Plan) applyFolders(ctx context.Context) error {
	l, claimed, changed := p.ledger, false, false
	for _, f := range p.folders {
		if s := f.step; s.Action != Yield && !s.drops() && l.find(s.Slot) < 0 {
			l.put(Record{Slot: s.Slot})
			l.Files[s.File.Path], claimed = scaffold{Made: f.made}, true
		}
	}
	if claimed {
		if err := l.save(); err != nil {
			return err
		}
	}
	var errs []error
	for _, f := range p.folders {
		s := &f.step
		if s.Action == Yield {
			continue
		}
		if err := f.apply(ctx); err != nil {
			errs = append(errs, err)
		} else if s.drops() {
			l.drop(s.Slot)
			changed = true
		} else if !slices.Equal(l.Records[l.find(s.Slot)].Files, s.record.Files) {
			l.put(s.record)
			changed = true
		}
	}
	// Only now can a parent that was made for one folder be empty of the others.
	for _, f := range p.folders {
		if f.step.drops() {
			prune(filepath.Dir(f.step.File.Path), f.made)
		}
	}
	if changed {
		errs = append(errs, l.save())
	}
	return errors.Join(errs...)
}

func (f *folder) apply(ctx context.Context) error {
	dir := f.step.File.Path
	if f.step.Action == Keep {
		return nil
	}
	var staged *safefile.Batch
	if f.step.Writes() {
		var err error
		if staged, err = f.stage(ctx); err != nil {
			return err
		}
		defer staged.Discard()
	}
	if err := f.clear(); err != nil {
		return err
	}
	if staged == nil {
		return nil
	}
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return staged.Commit(dir)
	}
	if err := staged.Sync(); err != nil {
		return err
	}
	for _, d := range f.diffs {
		if d.Code == frost.Unexpected {
			continue
		}
		to := filepath.Join(dir, d.Path)
		if err := os.MkdirAll(filepath.Dir(to), 0o700); err != nil {
			return err
		}
		if err := safefile.Commit(filepath.Join(staged.Dir(), d.Path), to); err != nil {
			return err
		}
	}
	return nil
}

// stage writes the files that differ, out of sight.
func (f *folder) stage(ctx context.Context) (*safefile.Batch, error) {
	batch, err := safefile.NewBatch(filepath.Dir(f.step.File.Path))
	if err != nil {
		return nil, err
	}
	tree := f.step.item.Tree
	for _, d := range f.diffs {
		i, wanted := slices.BinarySearchFunc(tree.Files, d.Path, func(a frost.Artifact, path string) int { return strings.Compare(a.Path, path) })
		if !wanted {
			continue
		}
		file := tree.Files[i]
		if err := batch.Add(file.Path, fs.FileMode(file.Mode), func(w io.Writer) error { return tree.Copy(ctx, w, file) }); err != nil {
			batch.Discard()
			return nil, err
		}
	}
	return batch, nil
}

// clear sets aside what someone else wrote, and deletes ccp's own unwanted files.
func (f *folder) clear() error {
	dir := f.step.File.Path
	// Two folders up: on the same disk, and where the agent does not look.
	aside := bundle.NewAside(filepath.Join(filepath.Dir(filepath.Dir(dir)), "ccp-aside", filepath.Base(dir)), frost.At(time.Now()))
	defer func() { f.step.Aside = aside.Used() }()
	if info, _ := os.Lstat(dir); info != nil && !info.IsDir() && !f.step.Shared {
		if f.step.drops() {
			return nil
		}
		return aside.Take(filepath.Split(dir))
	}
	if err := aside.TakeStrays(dir, f.strays); err != nil {
		return err
	}
	if f.step.drops() && !f.step.Shared {
		return os.RemoveAll(dir) // all that is left is ccp's, or litter
	}
	for _, d := range f.diffs {
		if path := filepath.Join(dir, d.Path); d.Code == frost.Unexpected {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			prune(filepath.Dir(path), dir+string(filepath.Separator))
		}
	}
	if f.step.drops() {
		prune(dir, f.made)
	}
	return nil
}
