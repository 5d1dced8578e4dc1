package plan

import (
	"fmt"
	"os"
	"path/filepath"

	"ccp/pkg/base/safefile"
	"ccp/pkg/plan/splice"
)

// asideName is the folder, in an agent's own, for what a plan takes out of the way.
const asideName = "ccp-aside"

// AsideDir returns the folder of what plans have set aside for the agent whose own folder is dir.
func AsideDir(dir string) string { return filepath.Join(dir, asideName) }

// losesWork reports whether the step replaces an entry of the user's, or overwrites or removes
// what they wrote in one of the bundle's slots, which a sync does with nobody watching.
func (s Step) losesWork() bool {
	if s.Owner == Settings {
		return s.found != nil
	}
	edited := s.Action == Update && s.Drift != nil || s.Action == Remove && s.State == Modified
	return s.Home != "" && (s.Action == Replace && s.Owner != Hook || s.Owner == Bundle && edited)
}

// setAside keeps each such entry in a private file. That is in the agent's folder,
// as the entry may hold a credential, and is named by its content, so an edit that
// is tried again leaves one copy.
func (e *edit) setAside() error {
	for i, s := range e.steps {
		if !s.losesWork() {
			continue
		}
		text, err := splice.Render(s.File.Format, s.At, s.found)
		if err == nil {
			e.steps[i].Aside = s.asidePath(text)
			err = keep(e.steps[i].Aside, text)
		}
		if err != nil {
			return fmt.Errorf("keep a copy of %s from %s: %w", s.At, s.File.Path, err)
		}
	}
	return nil
}

func (s Slot) asidePath(text string) string {
	name := fmt.Sprintf("%s-%.8s%s", s.At[len(s.At)-1], digest(text), filepath.Ext(s.File.Path))
	return filepath.Join(AsideDir(s.Home), name)
}

// dropRestoredCopies deletes the copy of each entry that is back in the file, also where a killed run put it back.
func (e *edit) dropRestoredCopies() {
	for _, s := range e.steps {
		if isBack := s.Restores() || s.Action == Forget && s.record.isEarlier(s.found); !isBack || s.Home == "" {
			continue
		}
		text := s.record.Earlier.Document
		if path := s.asidePath(text); holds(path, []byte(text)) {
			_ = os.Remove(path) // a copy that stays does no harm
		}
		prune(AsideDir(s.Home), AsideDir(s.Home))
	}
}

func keep(path, text string) error {
	temp := path + ".ccp-new"
	_ = os.Remove(temp) // left by a killed run
	if err := safefile.Stage(temp, path, []byte(text), safefile.Private); err != nil {
		return err
	}
	return safefile.Commit(temp, path)
}
