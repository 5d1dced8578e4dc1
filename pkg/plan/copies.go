package plan

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"

	"ccp/pkg/base/safefile"
)

// Backups returns the agent's copies of the file that exist now.
func (f File) Backups() []string {
	var paths []string
	for _, glob := range f.Copies {
		paths = append(paths, expand(glob, 0)...)
	}
	return paths
}

// expand returns the entries of one type that match glob. Only the name is a
// pattern, or a folder named "*": any other may have brackets in its own name.
func expand(glob string, kind fs.FileMode) (paths []string) {
	dirs := []string{filepath.Dir(glob)}
	if filepath.Base(dirs[0]) == "*" {
		dirs = expand(dirs[0], fs.ModeDir)
	}
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if ok, _ := filepath.Match(filepath.Base(glob), entry.Name()); ok && entry.Type() == kind {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}

// preventRestore runs before a removal. An agent that finds its config halved
// takes it for damaged and restores its backup, which is older and would lose the
// user's latest changes. So the backup becomes the new config first.
func (e *edit) preventRestore() error {
	if e.file.Restore == "" || len(e.stale) == 0 || len(e.after) == 0 {
		return nil
	}
	largest := int64(len(e.before))
	for _, path := range e.file.Backups() {
		if info, err := os.Stat(path); err == nil {
			largest = max(largest, info.Size())
		}
	}
	if int64(len(e.after)) >= largest/2 {
		return nil
	}
	if err := e.clean(e.file.Restore); err != nil {
		return err
	}
	older, _ := ReadFile(e.file.Restore)
	if older == nil || bytes.Equal(older, e.after) {
		return nil
	}
	if !bytes.Equal(older, e.newBackup) {
		if err := safefile.Write(e.file.Restore+".before-ccp", older, safefile.Private); err != nil {
			return err
		}
	}
	e.newBackup = e.after
	return safefile.Write(e.file.Restore, e.after, safefile.Private)
}

// cleanCopies takes the removed entries out of the agent's backups.
func (e *edit) cleanCopies() error {
	if len(e.stale) == 0 {
		return nil
	}
	for _, path := range e.file.Backups() {
		if err := e.clean(path); err != nil {
			return err
		}
	}
	return nil
}

func (e *edit) clean(path string) error {
	doc, _ := Load(path, e.file.Format)
	if doc == nil {
		return nil // the agent cannot restore from it either
	}
	doc.Resume(e.scaffold.Undo)
	changed := false
	for _, r := range e.stale {
		step, err := remove(doc, r)
		if err != nil {
			return inFile(path, err)
		}
		changed = changed || step.Action == Remove
	}
	if !changed {
		return nil
	}
	after, err := doc.Bytes()
	if err != nil {
		return inFile(path, err)
	}
	return safefile.Write(path, after, safefile.Private)
}
