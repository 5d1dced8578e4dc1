package plan

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ccp/pkg/base/safefile"
)

// A stagingArea holds the new files of trees out of sight, in one batch per
// parent folder, so that hundreds of trees cost one sync.
type stagingArea map[string]*safefile.Batch

// fill stages every file that differs, and returns why some folders could not be.
func (area stagingArea) fill(ctx context.Context, folders []*folder) map[*folder]error {
	siblings := map[string][]*folder{}
	for _, f := range folders {
		parent := filepath.Dir(f.step.File.Path)
		siblings[parent] = append(siblings[parent], f)
	}
	failed := map[*folder]error{}
	for parent, folders := range siblings {
		sweep(parent)
		folders = slices.DeleteFunc(folders, func(f *folder) bool { return !f.step.Writes() })
		if len(folders) == 0 {
			continue
		}
		batch, err := safefile.NewBatch(parent)
		if err == nil {
			area[parent] = batch
			for _, f := range folders {
				failed[f] = f.stage(ctx, batch)
			}
			err = batch.Sync()
		}
		for _, f := range folders {
			if err != nil {
				failed[f] = err
			}
		}
	}
	return failed
}

func (area stagingArea) dirOf(f *folder) string {
	return filepath.Join(area[filepath.Dir(f.step.File.Path)].Dir(), filepath.Base(f.step.File.Path))
}

func (area stagingArea) discard() {
	for _, batch := range area {
		batch.Discard()
	}
}

// sweep removes the batches that killed runs left. It matches their whole name, to spare a user's folder.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, e := range entries {
		random, ok := strings.CutPrefix(e.Name(), safefile.BatchPrefix)
		if ok && len(random) == 10 && strings.Trim(random, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == "" {
			_ = os.RemoveAll(filepath.Join(parent, e.Name()))
		}
	}
}

func (f *folder) stage(ctx context.Context, batch *safefile.Batch) error {
	tree := f.step.item.Tree
	for _, file := range f.repair.Needed() {
		name := path.Join(filepath.Base(f.step.File.Path), file.Path)
		fill := func(w io.Writer) error { return tree.Copy(ctx, w, file) }
		if err := batch.Add(name, fs.FileMode(file.Mode), fill); err != nil {
			return err
		}
	}
	return nil
}
