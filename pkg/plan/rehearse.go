package plan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
)

const stagedSuffix = ".ccp-staged"

// StagedPath returns where a rehearsal stages the new content of f.
func (f File) StagedPath() (string, error) {
	target, err := safefile.Resolve(f.Path)
	return target + stagedSuffix, err
}

// Rehearse does all of Apply but the renames: it takes and releases each lock,
// sets entries aside and writes each new file beside the old one. The caller then calls Discard, or
// Fill and Apply. An Apply that fails leaves the staged files.
func (p *Plan) Rehearse(ctx context.Context) error {
	for _, e := range p.edits {
		if len(e.items) == 0 {
			continue
		}
		if err := e.rehearse(ctx, p.ledger); err != nil {
			p.Discard()
			return fault.Usage.Errorf("%s cannot be written: %w", e.file.Path, err)
		}
	}
	return nil
}

func (e *edit) rehearse(ctx context.Context, l *Ledger) error {
	staged := e.beside(stagedSuffix)
	_ = os.Remove(staged)
	unlock, err := e.file.lock(ctx)
	if err != nil {
		return err
	}
	unlock()
	if err := safefile.CheckNotInUse(e.target); err != nil {
		return err
	}
	if err := safefile.CheckMounted(e.target, staged, e.mode); err != nil {
		return fmt.Errorf("it is mounted from elsewhere and cannot be made private: %w", err)
	}
	if i := slices.IndexFunc(e.steps, Step.losesWork); i >= 0 {
		e.asideMade = toMake(AsideDir(e.steps[i].Home), l.made())
	}
	if err := e.setAside(); err != nil {
		return err
	}
	if err := safefile.Stage(staged, e.target, e.after, e.mode); err != nil {
		return err
	}
	e.staged, e.rehearsed = staged, true
	return nil
}

// Discard removes what Rehearse wrote.
func (p *Plan) Discard() {
	for _, e := range p.edits {
		if len(e.items) > 0 {
			_ = os.Remove(e.beside(stagedSuffix))
			e.staged = ""
		}
		for _, s := range e.steps {
			if s.Aside != "" { // the entry is still in the config
				_ = os.Remove(s.Aside)
				prune(filepath.Dir(s.Aside), e.asideMade)
			}
		}
		prune(filepath.Dir(e.target), e.scaffold.Made)
	}
}

// Fill swaps the rehearsed items for real ones, which differ only in their marks,
// and those only in letters and digits. It overwrites the marks in place in the
// staged files, so a disk that has filled up meanwhile cannot lose them.
func (p *Plan) Fill(items []Item) error {
	var errs []error
	for _, e := range p.edits {
		errs = append(errs, e.fill(items))
	}
	return errors.Join(errs...)
}

func (e *edit) fill(items []Item) error {
	var err error
	from, to := len(e.after), 0
	for i, dummy := range e.items {
		j := slices.IndexFunc(items, func(it Item) bool { return dummy.is(it.Slot) })
		if j < 0 {
			continue
		}
		it := items[j]
		e.items[i] = it
		e.steps[len(e.stale)+i].setItem(it)
		at := bytes.Index(e.after, []byte(dummy.Mark))
		if at < 0 || len(dummy.Mark) != len(it.Mark) {
			e.before = []byte{0} // no file holds this, so Apply starts over from the real items
			err = errors.New("the staged file has no place for " + it.At.String())
			continue
		}
		from, to = min(from, at), max(to, at+copy(e.after[at:], it.Mark))
	}
	if err != nil || to == 0 {
		return err
	}
	// One write, so that a kill cannot save one mark without the other.
	if err = overwrite(e.staged, e.after[from:to], from); err != nil {
		e.staged = "" // Apply writes the file afresh
	}
	return err
}

func overwrite(path string, data []byte, offset int) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(data, int64(offset))
	return errors.Join(err, f.Sync(), f.Close())
}
