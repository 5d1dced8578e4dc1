package plan

import (
	"slices"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/home/bundle"
	"ccp/pkg/plan/splice"
)

// A State says what a slot holds.
type State string

// The states of a slot.
const (
	Intact     State = "ok"         // what ccp wrote
	Missing    State = "missing"    // nothing
	Modified   State = "modified"   // ccp's entry, edited
	Foreign    State = "foreign"    // an entry that ccp did not write
	Unreadable State = "unreadable" // the file cannot be read or parsed
)

// An Action is what applying a plan does to a slot.
type Action string

// The actions.
const (
	Keep    Action = "keep"
	Add     Action = "add"
	Update  Action = "update"
	Replace Action = "replace" // overwrites a foreign entry: get consent first
	Remove  Action = "remove"
	Forget  Action = "forget" // the entry is gone or no longer ours: only its record goes
	Yield   Action = "yield"  // someone else has a folder or entry of that name, which stays
)

// A Step is one slot of a plan.
type Step struct {
	Slot
	State  State
	Action Action
	Line   int // where the slot's key is now, or 0
	// Drift is how the slot differs from what ccp had written, with paths inside a tree.
	Drift []frost.Finding
	// Hashed is what the plan found in a folder of ccp's own that it leaves as it is.
	Hashed []frost.Observation
	Holder Owner  // of a slot that is yielded to another part of ccp
	Aside  string // the file or folder that now holds what the user had written there
	// Kept and Reset are the keys that differed from an item with [Item.Keeps], by what became of them.
	Kept, Reset []string

	item   Item
	found  any    // the slot's value before the step
	record Record // as it will be; for a removal, as it was
}

// Text returns the entry that the step writes, as [Item.Text] does.
func (s Step) Text() (string, error) { return s.item.Text() }

// Text returns the item in its file's format. It holds no line that ccp did not
// write, but it does hold the item's secrets.
func (it Item) Text() (string, error) {
	switch {
	case it.IsTree():
		return "", nil
	case it.Member:
		return splice.Render(it.File.Format, it.At, []any{it.Value})
	}
	return splice.Render(it.File.Format, it.At, it.Value)
}

// Document returns a whole file that holds the item alone.
func (it Item) Document() (string, error) {
	doc, err := splice.Parse(it.File.Format, nil)
	if err != nil {
		return "", err
	}
	items := []Item{it}
	if keys, ok := it.Value.(splice.Object); ok && len(it.At) == 0 { // the value is the whole document
		items = nil
		for _, key := range keys {
			items = append(items, Item{Slot: Slot{At: splice.Path{key.Key}}, Value: key.Value})
		}
	}
	for _, it := range items {
		if _, err := place(doc, it, &Ledger{}); err != nil {
			return "", err
		}
	}
	data, err := doc.Bytes()
	return string(data), err
}

// Writes reports whether the step puts a value in its slot.
func (s Step) Writes() bool { return s.Action == Add || s.Action == Update || s.Action == Replace }
func (s Step) drops() bool  { return s.Action == Remove || s.Action == Forget }

// A Plan is the edits that bring a scope to the wanted items.
type Plan struct {
	ledger  *Ledger
	edits   []*edit
	folders []*folder
}

// Plan works out every edit, and changes nothing. If a file is broken, read-only
// or managed elsewhere, it fails with fault.Usage.
func (l *Ledger) Plan(scope Scope, items []Item) (*Plan, error) {
	p := &Plan{ledger: l}
	in := func(f File) *edit {
		i := slices.IndexFunc(p.edits, func(e *edit) bool { return e.file.Path == f.Path })
		if i < 0 {
			i, p.edits = len(p.edits), append(p.edits, &edit{file: f})
		}
		return p.edits[i]
	}
	wanted := make(map[string][]Item, len(items))
	for _, it := range items {
		wanted[it.File.Path] = append(wanted[it.File.Path], it)
	}
	var trees []Item
	for _, r := range l.Owned(scope) {
		switch {
		case slices.ContainsFunc(wanted[r.File.Path], func(it Item) bool { return it.is(r.Slot) }):
		case r.IsTree():
			trees = append(trees, Item{Slot: r.Slot})
		default:
			e := in(r.File)
			e.stale = append(e.stale, r)
		}
	}
	for _, it := range items {
		if it.IsTree() {
			trees = append(trees, it)
		} else {
			e := in(it.File)
			e.file, e.items = it.File, append(e.items, it)
		}
	}
	made, parents := l.made(), map[string]string{}
	for _, it := range trees {
		f, err := l.planFolder(it, made, parents)
		if err != nil {
			return nil, err
		}
		p.folders = append(p.folders, f)
	}
	var errs []error // so that the user hears of every broken file at once
	for _, e := range p.edits {
		errs = append(errs, e.prepare(l))
	}
	if err := fault.Join(errs...); err != nil {
		return nil, err
	}
	return p, nil
}

// Steps lists the plan, file by file.
func (p *Plan) Steps() []Step {
	steps := make([]Step, 0, len(p.folders)) // a step is large, and there may be thousands
	for _, f := range p.folders {
		steps = append(steps, f.step)
	}
	for _, e := range p.edits {
		steps = append(steps, e.steps...)
	}
	return steps
}

// Load is [Load] for a plan that is not applied yet. A file that the plan edits is
// not read again, and comes with those edits.
func (p *Plan) Load(f File) (*splice.Doc, error) {
	for _, e := range p.edits {
		if e.file.Path == f.Path && e.doc != nil {
			return e.doc, nil
		}
	}
	return Load(f.Path, f.Format)
}

// An Entry is a record and what its slot holds now.
type Entry struct {
	Slot
	State State
	Err   error // why the state is Unreadable
}

// Survey compares the records in scope with the disk.
func (l *Ledger) Survey(scope Scope) []Entry {
	type loaded struct {
		doc *splice.Doc
		err error
	}
	files := map[string]loaded{}
	var entries []Entry
	for _, r := range l.Owned(scope) {
		if r.IsTree() {
			entry := Entry{Slot: r.Slot, State: Unreadable}
			var found []frost.Observation
			found, entry.Err = observeFolder(r.Slot, r.Files)
			if entry.Err == nil {
				entry.State = treeState(bundle.Compare(r.Files, found), found)
			}
			entries = append(entries, entry)
			continue
		}
		f, ok := files[r.File.Path]
		if !ok {
			f.doc, f.err = Load(r.File.Path, r.File.Format)
			files[r.File.Path] = f
		}
		entry := Entry{r.Slot, Unreadable, f.err}
		if f.err == nil {
			entry.State = r.locate(f.doc).state
		}
		entries = append(entries, entry)
	}
	return entries
}

// A slotContent is what a document holds in a record's slot.
type slotContent struct {
	state         State
	value         any
	index, length int // of a member and its list
}

func (r Record) locate(doc *splice.Doc) slotContent {
	if isSetting(r) {
		return r.locateSetting(doc)
	}
	value, ok := doc.Get(r.At)
	index, length := -1, 0
	if r.Member {
		list, _ := value.([]any)
		length = len(list)
		index = slices.IndexFunc(list, r.marked)
		if index >= 0 {
			value = list[index]
		}
		ok = index >= 0
	}
	switch {
	case !ok:
		return slotContent{state: Missing}
	case r.digestOf(value) == r.Digest:
		return slotContent{Intact, value, index, length}
	case len(r.Marks) == 0 || r.marked(value):
		return slotContent{Modified, value, index, length}
	}
	return slotContent{Foreign, value, index, length}
}
