package plan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home/bundle"
)

// attempts bounds how often an edit starts over because someone else wrote first.
const attempts = 8

const newSuffix = ".ccp-new"

// Apply makes the edits. Each file changes under its agent's lock, and atomically unless
// it is a mount point. A change that someone made since the plan was drawn up is kept.
func (p *Plan) Apply(ctx context.Context) error {
	if p.ledger.unlock == nil {
		return errors.New("the ledger is not open for writing")
	}
	// Folders first: a config that enables a plugin takes effect at once.
	errs := []error{p.applyFolders(ctx)}
	for _, e := range p.edits {
		errs = append(errs, e.apply(ctx, p.ledger))
	}
	if p.ledger.unsaved {
		errs = append(errs, p.ledger.save())
	}
	err := errors.Join(errs...)
	if err == nil {
		return nil
	}
	for _, s := range p.Steps() { // callers show the steps only of a plan that succeeded
		err = bundle.NoteAside(err, s.Aside)
	}
	return err
}

func (e *edit) apply(ctx context.Context, l *Ledger) error {
	_ = os.Remove(e.beside(newSuffix)) // left by a killed run
	if e.changed {
		if err := e.preventRestore(); err != nil {
			return err
		}
		if err := e.write(ctx, l); err != nil {
			return err
		}
		// The document has the dummy marks of a rehearsal, unless they were filled in its own bytes.
		if written, _ := e.doc.Bytes(); bytes.Equal(written, e.after) {
			remember(e.file.Path, e.after, e.doc)
		}
	}
	if err := e.cleanCopies(); err != nil {
		return err
	}
	e.dropRestoredCopies()
	e.doc, e.before, e.after = nil, nil, nil // a config may be large
	return e.record(l, true)
}

func (e *edit) write(ctx context.Context, l *Ledger) error {
	unlock, err := e.file.lock(ctx)
	if err != nil {
		return err
	}
	for n := 1; ; n++ {
		if err = e.commit(l); !errors.Is(err, errChangedMeanwhile) || n == attempts {
			break
		}
		if err = e.redo(l); err != nil {
			break
		}
		if err = e.preventRestore(); err != nil {
			break
		}
	}
	unlock()
	if err != nil {
		return err
	}
	if e.rehearsed {
		_ = os.Remove(e.beside(stagedSuffix)) // still there only if the edit started over
	}
	if e.deletesFile() {
		if e.file.Lock == FileLock {
			_ = os.Remove(e.file.lockPath()) // made with the file
		}
		prune(filepath.Dir(e.target), e.scaffold.Made)
	}
	return nil
}

var errChangedMeanwhile = errors.New("another program keeps changing it")

// commit puts the new bytes in place, unless the file has changed since it was read.
func (e *edit) commit(l *Ledger) error {
	if err := e.setAside(); err != nil {
		return err
	}
	// The ledger goes first: after a crash, a record without its entry is harmless,
	// and an entry without its record would never be removed.
	if err := e.record(l, false); err != nil {
		return err
	}
	temp := e.staged
	if temp == "" && !e.deletesFile() {
		temp = e.beside(newSuffix)
		if err := safefile.Stage(temp, e.target, e.after, e.mode); err != nil {
			return fmt.Errorf("write %s: %w", e.file.Path, err)
		}
		defer func() { _ = os.Remove(temp) }()
	}
	switch target, _ := safefile.Resolve(e.file.Path); {
	case target != e.target || !holds(e.target, e.before):
		return fmt.Errorf("write %s: %w", e.file.Path, errChangedMeanwhile)
	case e.deletesFile():
		return safefile.RemoveText(e.target)
	}
	return safefile.CommitText(temp, e.target)
}

func (e *edit) beside(suffix string) string { return e.target + suffix }

// deletesFile reports whether the edit empties a file that ccp created.
func (e *edit) deletesFile() bool { return e.changed && len(e.after) == 0 && e.scaffold.Made != "" }

// redo plans the edit again on the file as it is now.
func (e *edit) redo(l *Ledger) error {
	agreed := e.steps
	e.staged = ""
	if err := e.prepare(l); err != nil {
		return err
	}
	if !e.changed {
		e.after = e.before
	}
	for i, s := range e.steps {
		if s.Action == Replace && agreed[i].Action != Replace {
			return fault.Failed.Errorf("%s appeared in %s meanwhile, and ccp did not write it", s.At, e.file.Path).
				Hint("run this again to decide whether to replace it")
		}
	}
	return nil
}

// record notes the edit in the ledger: what it writes and, once it is done, what
// it removed.
func (e *edit) record(l *Ledger, done bool) error {
	records, was := l.recordsIn(e.file.Path), l.Files[e.file.Path]
	var dropped []Slot
	if e.changed && (done || slices.ContainsFunc(e.steps, Step.Writes)) {
		l.Files[e.file.Path] = e.scaffold
	}
	for _, s := range e.steps {
		i := l.find(s.Slot)
		switch {
		case s.Action == Yield:
		case s.drops():
			if done {
				dropped = append(dropped, s.Slot)
			}
		case i >= 0:
			r := s.record
			r.Marks = slices.Compact(slices.Concat(r.Marks, l.Records[i].Marks))
			r.Marks = r.Marks[:min(len(r.Marks), 2*len(s.record.Marks))]
			l.put(r)
		case s.Writes() || s.item.Mark != "" || s.item.Named: // an equal entry with no mark is the user's
			l.put(s.record)
		}
	}
	l.drop(dropped...)
	if reflect.DeepEqual(records, l.recordsIn(e.file.Path)) && reflect.DeepEqual(was, l.Files[e.file.Path]) {
		return nil
	}
	return l.save()
}

// prune removes dir and its parents up to made, while they are empty.
func prune(dir, made string) {
	// Not os.Remove, which would also take a link that the user has put there.
	for made != "" && strings.HasPrefix(dir, made) && syscall.Rmdir(dir) == nil {
		dir = filepath.Dir(dir)
	}
}
