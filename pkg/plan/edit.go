package plan

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/plan/splice"
)

// An edit is a plan's work on one file.
type edit struct {
	file  File
	items []Item
	stale []Record

	// Set by prepare.
	target        string // file.Path with links followed
	doc           *splice.Doc
	steps         []Step
	changed       bool
	before, after []byte
	mode          fs.FileMode
	scaffold      scaffold

	staged    string // a file that already holds after
	rehearsed bool
	asideMade string // the highest folder that the rehearsal made to set entries aside
	newBackup []byte // what this edit has put in the backup that the agent restores
}

// prepare reads the file and works out its new bytes.
func (e *edit) prepare(l *Ledger) error {
	doc, data, info, err := load(e.file.Path, e.file.Format)
	if err == nil && len(data) == 0 {
		doc, err = splice.Parse(e.file.Format, []byte(e.file.Blank))
	}
	if err != nil {
		return err
	}
	if e.target, err = safefile.Resolve(e.file.Path); err != nil {
		return fault.Usage.Wrap(err)
	}
	e.doc, e.steps, e.before, e.after, e.scaffold = doc, nil, data, nil, l.Files[e.file.Path]
	// The tables and lists that ccp made are its own only while they hold one of its entries.
	present := func(r Record) bool { return r.locate(doc).state != Missing }
	if slices.ContainsFunc(l.recordsIn(e.file.Path), present) {
		doc.Resume(e.scaffold.Undo)
	}
	if err := doc.Batch(e.topKeys(), func(doc *splice.Doc) error { return e.takeSteps(doc, l) }); err != nil {
		return inFile(e.file.Path, err)
	}
	e.changed = slices.ContainsFunc(e.steps, func(s Step) bool { return s.Writes() || s.Action == Remove })
	if !e.changed {
		return nil
	}
	if err := e.checkWritable(l, info); err != nil {
		return err
	}
	e.after, err = doc.Bytes()
	if e.isBlank() { // The file and its folder are ccp's, even if the ledger does not know who made them.
		e.after, e.scaffold.Made = nil, cmp.Or(e.scaffold.Made, filepath.Dir(e.target))
	}
	e.scaffold.Undo = doc.Undo()
	return inFile(e.file.Path, err)
}

// isBlank reports whether a file of ccp's own holds no more than [File.Blank] and empty tables.
func (e *edit) isBlank() bool {
	if e.file.Blank == "" {
		return false
	}
	blank, err := splice.Parse(e.file.Format, []byte(e.file.Blank))
	return err == nil && !slices.ContainsFunc(e.doc.Keys(nil), func(key string) bool {
		value, _ := e.doc.Get(splice.Path{key})
		initial, _ := blank.Get(splice.Path{key})
		return !splice.Equal(value, initial) && !splice.Equal(value, map[string]any{})
	})
}

// topKeys returns the top-level keys under which the edit's slots lie.
func (e *edit) topKeys() []string {
	var keys []string
	for _, r := range e.stale {
		keys = append(keys, r.At[:min(1, len(r.At))]...)
	}
	for _, it := range e.items {
		keys = append(keys, it.At[:min(1, len(it.At))]...)
	}
	return slices.Compact(keys)
}

// takeSteps removes the stale entries from doc, and places the items.
func (e *edit) takeSteps(doc *splice.Doc, l *Ledger) error {
	e.steps = make([]Step, len(e.stale))
	for _, i := range removalOrder(e.stale) {
		step, err := remove(doc, e.stale[i])
		if err != nil {
			return err
		}
		e.steps[i] = step
	}
	for _, it := range e.items {
		step, err := place(doc, it, l)
		if err != nil {
			return err
		}
		e.steps = append(e.steps, step)
	}
	return nil
}

// checkWritable refuses a file that is not ours to change, and picks its mode.
func (e *edit) checkWritable(l *Ledger, info fs.FileInfo) error {
	e.mode = safefile.Private
	switch {
	case e.file.Managed != "":
		return fault.Usage.Errorf("%s is externally managed (%s)", e.file.Path, e.file.Managed).
			Hint("make the change where that file is generated, or stop managing it, then run this again")
	case info == nil:
		e.scaffold.Made = cmp.Or(e.scaffold.Made, toMake(e.target, l.made()))
	case !safefile.Writable(e.target, info):
		return fault.Usage.Errorf("%s is read-only", e.target).
			Hint("make it writable, or if a tool generates it, make the change there; then run this again")
	case !slices.ContainsFunc(e.items, func(it Item) bool { return it.Secret }):
		// Windows reports every writable file as 0666, which would lose a private ACL.
		if private, _ := safefile.IsPrivate(e.target); !private {
			e.mode = info.Mode().Perm()
		}
	}
	return nil
}

// toMake returns the highest folder that ccp creates, or has created, in order to
// have path. Whichever item is removed last then takes it along.
func toMake(path string, made map[string]bool) string {
	for dir := filepath.Dir(path); dir != path; path, dir = dir, filepath.Dir(dir) {
		if _, err := os.Lstat(dir); err == nil {
			break
		}
	}
	for at, dir := path, filepath.Dir(path); dir != at; at, dir = dir, filepath.Dir(dir) {
		if made[dir] {
			path = dir
		}
	}
	return path
}

// made returns the files and folders that ccp created.
func (l *Ledger) made() map[string]bool {
	made := map[string]bool{}
	for _, s := range l.Files {
		made[s.Made] = true
	}
	return made
}

func remove(doc *splice.Doc, r Record) (Step, error) {
	if isSetting(r) {
		return giveBack(doc, r)
	}
	at := r.locate(doc)
	step := Step{Slot: r.Slot, State: at.state, Action: Remove, Line: doc.Line(r.At), found: at.value, record: r}
	_, replaced := r.earlierValue()
	switch {
	case at.state == Missing || at.state == Foreign:
		step.Action = Forget
		return step, nil
	case replaced && r.holdsOwn(at):
		return step, r.putBack(doc)
	case replaced:
		step.State, step.Action = Foreign, Forget
		return step, nil
	case r.withoutOurs(at.value) != nil:
		return step, doc.Replace(r.At, at.index, r.withoutOurs(at.value))
	case r.Filler != nil && at.index < at.length-1:
		return step, doc.Replace(r.At, at.index, r.Filler)
	case r.Member:
		return step, doc.Remove(r.At, at.index)
	}
	return step, doc.Delete(r.At)
}

func place(doc *splice.Doc, it Item, l *Ledger) (Step, error) {
	if it.Owner == Settings {
		return placeSetting(doc, it, l)
	}
	want := it.record()
	old, known := want, false
	if i := l.find(it.Slot); i >= 0 {
		old, known = l.Records[i], true
		old.Marks = slices.Concat(old.Marks, want.Marks)
	}
	at := old.locate(doc)
	anotherOwners := old.Owner != it.Owner && old.holdsOwn(at)
	want.Earlier = old.Earlier
	if at.state == Modified && !known && it.Mark == "" && !it.Named || at.state != Missing && old.Owner != it.Owner {
		at.state = Foreign
	}
	step := Step{Slot: it.Slot, State: at.state, Action: Update, item: it, found: at.value, record: want}
	if at.state != Missing {
		step.Line = doc.Line(it.At)
	}
	// Consent to replace the user's entry does not reach another owner's.
	if old.Owner != it.Owner && (it.Yields || it.Owner == Bundle) {
		step.Action, step.Holder = Yield, old.Owner
		return step, nil
	} else if it.Yields && at.state == Foreign {
		step.Action = Yield
		return step, nil
	}
	if known && at.state != Intact && want.digestOf(at.value) != want.Digest {
		step.Drift = []frost.Finding{{Code: frost.Modified}}
		if at.state == Missing {
			step.Drift[0].Code = frost.Missing
		}
	}
	switch {
	case at.state == Missing && it.Member:
		step.Action = Add
		return step, doc.Append(it.At, it.Value)
	case at.state == Missing:
		step.Action = Add
		return step, doc.Set(it.At, it.Value)
	case old.withoutOurs(at.value) != nil && want.digestOf(at.value) != want.Digest:
		return step, cmp.Or(doc.Replace(it.At, at.index, old.withoutOurs(at.value)), doc.Append(it.At, it.Value))
	case at.state == Foreign:
		step.Action = Replace
		if !anotherOwners {
			if err := step.keepReplaced(doc); err != nil {
				return step, err
			}
		}
	case want.digestOf(at.value) == want.Digest && (at.state == Modified || old.Digest == want.Digest):
		step.Action = Keep
		return step, nil
	case it.Tolerates != nil:
		return step, restore(doc, it, old, at.value)
	case it.Keeps != nil:
		err := step.renew(doc, old)
		return step, err
	case len(want.Leaves) > 0 && len(leaves(at.value, nil)) > 0:
		return step, merge(doc, it, old, at.value)
	}
	if it.Member {
		return step, doc.Replace(it.At, at.index, it.Value)
	}
	return step, doc.Set(it.At, it.Value)
}

// withoutOurs returns a member with ccp's element taken out of its inner list. It
// returns nil if the user has added nothing to that list.
func (r Record) withoutOurs(member any) map[string]any {
	object, _ := member.(map[string]any)
	list, _ := object[r.Within].([]any)
	list = slices.DeleteFunc(slices.Clone(list), r.marked)
	if r.Within == "" || len(list) == 0 {
		return nil
	}
	object = maps.Clone(object)
	object[r.Within] = list
	return object
}

// merge updates our keys of an entry one by one, and leaves the user's.
func merge(doc *splice.Doc, it Item, old Record, current any) error {
	value := splice.Plain(it.Value)
	for _, leaf := range old.Leaves {
		if leaf.In(value) == nil {
			if err := doc.Delete(slices.Concat(it.At, leaf)); err != nil {
				return err
			}
		}
	}
	for _, leaf := range leaves(value, nil) {
		if want := leaf.In(value); !splice.Equal(want, leaf.In(current)) {
			if err := doc.Set(slices.Concat(it.At, leaf), want); err != nil {
				return err
			}
		}
	}
	return nil
}
