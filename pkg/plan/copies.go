package plan

import (
	"bytes"
	"os"
	"path/filepath"

	"ccp/pkg/safefile"
)

// Backups returns the agent's copies of the file that exist now.
func (f File) Backups() []string {
	var paths []string
	for _, glob := range f.Copies {
		// Only the name is a pattern: a folder may have brackets in its own.
		dir, pattern := filepath.Split(glob)
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if ok, _ := filepath.Match(pattern, entry.Name()); ok && entry.Type().IsRegular() {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// tendCopies keeps the agent's backups from undoing a removal.
func (e *edit) tendCopies() error {
	if len(e.stale) == 0 {
		return nil
	}
	largest := int64(len(e.before))
	for _, path := range e.file.Backups() {
		size, err := e.clean(path)
		if err != nil {
			return err
		}
		largest = max(largest, size)
	}
	if e.file.Restore == "" || len(e.after) == 0 || int64(len(e.after)) >= largest/2 {
		return nil
	}
	// The agent will take the shrunken file for a damaged one. Its backup is older,
	// so restoring it would lose the user's latest changes.
	older, _ := os.ReadFile(e.file.Restore)
	if older == nil || bytes.Equal(older, e.after) {
		return nil
	}
	if err := safefile.Write(e.file.Restore+".before-ccp", older, safefile.Private); err != nil {
		return err
	}
	return safefile.Write(e.file.Restore, e.after, safefile.Private)
}

// clean takes the removed entries out of one backup, and returns its former size.
func (e *edit) clean(path string) (int64, error) {
	doc, before, _, _ := load(path, e.file.Format)
	size := int64(len(before))
	if doc == nil {
		return size, nil // the agent cannot restore from it either
	}
	doc.Resume(e.scaffold.Undo)
	changed := false
	for _, r := range e.stale {
		step, err := remove(doc, r)
		if err != nil {
			return 0, inFile(path, err)
		}
		changed = changed || step.Action == Remove
	}
	if !changed {
		return size, nil
	}
	after, err := doc.Bytes()
	if err != nil {
		return 0, inFile(path, err)
	}
	return size, safefile.Write(path, after, safefile.Private)
}
