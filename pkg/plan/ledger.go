package plan

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
	"ccp/pkg/plan/splice"
)

// Format 2 adds Slot.Name. It also keeps a release that knows only format 1 from moving the hook back.
const ledgerFormat = 2

// A Ledger records what ccp owns outside CCP_HOME.
type Ledger struct {
	// Damaged is set if the stored ledger was unreadable. This one then starts
	// empty, and items are recognised by their marks.
	Damaged bool
	// Moved is set if the ledger was written in another home, of which this is a copy or the new name.
	Moved bool
	// Copied says that the other home is still there.
	Copied bool

	path    string
	unlock  func()
	unsaved bool             // it has adopted an item since it was saved
	byPath  map[string][]int // indexes of Records; nil until it is needed
	// savedApart are the records that are in the file of earlier values.
	savedApart     []Record
	earlierDamaged bool
	stored
}

type stored struct {
	Records []Record            `json:"records"`
	Files   map[string]scaffold `json:"files"`
	// Partial says that the ledger began empty, and [Ledger.Recover] has not run since.
	Partial bool `json:"partial,omitempty"`
}

// A scaffold is what ccp made in order to put its items in a file.
type scaffold struct {
	Undo splice.Undo `json:"undo,omitzero"`
	// Made is the file, or the highest folder above it, that ccp created.
	Made string `json:"made,omitempty"`
}

// Read loads the ledger of a CCP_HOME for plans that will not be applied.
func Read(ccpHome string) (*Ledger, error) {
	l := &Ledger{path: home.Ledger.In(ccpHome)}
	err := safefile.LoadState(l.path, ledgerFormat, &l.stored)
	l.Damaged = errors.Is(err, safefile.ErrCorrupt)
	if l.Damaged {
		l.stored = stored{}
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	l.Partial = l.Partial || err != nil
	if l.Files == nil {
		l.Files = map[string]scaffold{}
	}
	if err := l.loadEarlier(); err != nil {
		return nil, err
	}
	l.followHome(ccpHome)
	return l, nil
}

// Open loads the ledger and keeps other ccp processes from it until Close.
func Open(ctx context.Context, ccpHome string) (*Ledger, error) {
	unlock, err := safefile.Lock(ctx, home.LedgerLock.In(ccpHome))
	if err != nil {
		return nil, err
	}
	l, err := Read(ccpHome)
	if err != nil {
		unlock()
		return nil, err
	}
	l.unlock = unlock
	return l, nil
}

// Upgrade stores a sound ledger in the current format, which earlier releases refuse.
func Upgrade(ctx context.Context, ccpHome string) error {
	l, err := Open(ctx, ccpHome)
	if err != nil {
		return err
	}
	defer l.Close()
	if len(l.Records) == 0 || l.Moved {
		return nil
	}
	return l.save()
}

// Close releases the ledger. It may be called twice.
func (l *Ledger) Close() {
	if l.unlock != nil {
		l.unlock()
		l.unlock = nil
	}
}

// Owned returns the records in scope.
func (l *Ledger) Owned(scope Scope) []Record {
	var owned []Record
	for i := range l.Records {
		if scope(l.Records[i].Slot) {
			owned = append(owned, l.Records[i])
		}
	}
	return owned
}

// Adopt records an item found on disk, in place of a record that was lost.
func (l *Ledger) Adopt(it Item) {
	l.put(it.record())
	l.unsaved = true
}

// Disown forgets the records in scope, and leaves their entries where they are.
func (l *Ledger) Disown(scope Scope) error {
	var slots []Slot
	for _, r := range l.Owned(scope) {
		slots = append(slots, r.Slot)
	}
	l.drop(slots...)
	return l.save()
}

// Reclaim adopts an item that has no record, if its slot holds it, and reports
// whether it did. A folder that does not bear ccp's name must hold it exactly.
func (l *Ledger) Reclaim(it Item) bool {
	if l.find(it.Slot) >= 0 {
		return false
	}
	state := it.state()
	held := state == Intact || state == Modified && (it.Named || it.Mark != "")
	if held {
		l.Adopt(it)
	}
	return held
}

// Follow records an item that another ledger's plan has written, if its slot holds it
// exactly. The record of another owner stays.
func (l *Ledger) Follow(it Item) {
	r := it.record()
	if i := l.find(it.Slot); i >= 0 {
		if old := l.Records[i]; old.Owner != r.Owner || old.Digest == r.Digest {
			return
		}
		r.Earlier = l.Records[i].Earlier
	}
	if it.state() == Intact {
		l.put(r)
		l.unsaved = true
	}
}

// state says what the item's slot holds, whatever a ledger has recorded.
func (it Item) state() State {
	return (&Ledger{stored: stored{Records: []Record{it.record()}}}).Survey(Of(""))[0].State
}

// Recover rebuilds a Partial ledger, by reclaiming those of the candidates that are on disk.
func (l *Ledger) Recover(candidates []Item) error {
	l.Partial = false
	_, err := os.Stat(l.path)
	save := err == nil
	for _, it := range candidates {
		save = l.Reclaim(it) || save
	}
	if !save {
		return nil
	}
	return l.save()
}

// WasDamaged reports whether this ledger is, or has replaced, a damaged one.
func (l *Ledger) WasDamaged() bool {
	_, err := os.Stat(l.damagedPath())
	return l.Damaged || l.earlierDamaged || err == nil
}

// in returns the indexes of the records of one file or folder.
func (l *Ledger) in(path string) []int {
	if l.byPath == nil {
		l.byPath = make(map[string][]int, len(l.Records))
		for i := range l.Records {
			at := l.Records[i].File.Path
			l.byPath[at] = append(l.byPath[at], i)
		}
	}
	return l.byPath[path]
}

// recordsIn returns a copy of the records of one file or folder.
func (l *Ledger) recordsIn(path string) []Record {
	var records []Record
	for _, i := range l.in(path) {
		records = append(records, l.Records[i])
	}
	return records
}

func (l *Ledger) find(s Slot) int {
	for _, i := range l.in(s.File.Path) {
		if l.Records[i].is(s) {
			return i
		}
	}
	return -1
}

func (l *Ledger) put(r Record) {
	if i := l.find(r.Slot); i >= 0 {
		l.Records[i] = r
		return
	}
	l.byPath[r.File.Path] = append(l.byPath[r.File.Path], len(l.Records))
	l.Records = append(l.Records, r)
}

// drop takes one pass over the records, however many slots it is given.
func (l *Ledger) drop(slots ...Slot) {
	if len(slots) == 0 {
		return
	}
	dropped := map[int]bool{}
	for _, s := range slots {
		dropped[l.find(s)] = true
	}
	kept := l.Records[:0]
	for i, r := range l.Records {
		if !dropped[i] {
			kept = append(kept, r)
		}
	}
	l.Records, l.byPath = kept, nil
	for _, s := range slots {
		if len(l.in(s.File.Path)) == 0 {
			delete(l.Files, s.File.Path)
		}
	}
}

func (l *Ledger) save() error {
	if l.path == "" { // a scratch ledger
		return nil
	}
	if l.Damaged {
		if err := safefile.Rename(l.path, l.damagedPath()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		l.Damaged = false
	}
	l.unsaved = false
	public := l.stored
	if slices.ContainsFunc(l.Records, isStoredApart) {
		public.Records = slices.DeleteFunc(slices.Clone(l.Records), isStoredApart)
	}
	if err := safefile.SaveState(l.path, ledgerFormat, public); err != nil {
		return err
	}
	return l.saveEarlier()
}

// damagedPath names where a ledger that could not be read is kept.
func (l *Ledger) damagedPath() string { return home.DamagedLedger.In(filepath.Dir(l.path)) }
