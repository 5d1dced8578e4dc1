package plan

import (
	"slices"

	"ccp/pkg/splice"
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
)

// A Step is one slot of a plan.
type Step struct {
	Slot
	State  State
	Action Action
	Line   int // where the slot's key is now, or 0

	item   Item
	record Record // as it will be; for a removal, as it was
}

// Text returns the entry that the step writes, in its file's format. It holds no
// line that ccp did not write, but it does hold the item's secrets.
func (s Step) Text() (string, error) {
	if s.Member {
		return splice.Render(s.File.Format, s.At, []any{s.item.Value})
	}
	return splice.Render(s.File.Format, s.At, s.item.Value)
}

// Writes reports whether the step puts a value in its slot.
func (s Step) Writes() bool { return s.Action == Add || s.Action == Update || s.Action == Replace }
func (s Step) drops() bool  { return s.Action == Remove || s.Action == Forget }

// A Plan is the edits that bring a scope to the wanted items.
type Plan struct {
	ledger *Ledger
	edits  []*edit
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
	for _, it := range items {
		e := in(it.File)
		e.items = append(e.items, it)
	}
	for _, r := range l.Owned(scope) {
		if !slices.ContainsFunc(items, func(it Item) bool { return it.is(r.Slot) }) {
			e := in(r.File)
			e.stale = append(e.stale, r)
		}
	}
	for _, e := range p.edits {
		if err := e.prepare(l); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// Steps lists the plan, file by file.
func (p *Plan) Steps() []Step {
	var steps []Step
	for _, e := range p.edits {
		steps = append(steps, e.steps...)
	}
	return steps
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

// A sighting is what a document holds in a record's slot.
type sighting struct {
	state State
	value any
	index int // of a member
}

func (r Record) locate(doc *splice.Doc) sighting {
	value, ok := doc.Get(r.At)
	index := -1
	if r.Member {
		list, _ := value.([]any)
		if index = slices.IndexFunc(list, r.marked); index >= 0 {
			value = list[index]
		}
		ok = index >= 0
	}
	switch {
	case !ok:
		return sighting{state: Missing}
	case r.digestOf(value) == r.Digest:
		return sighting{Intact, value, index}
	case len(r.Marks) == 0 || r.marked(value):
		return sighting{Modified, value, index}
	}
	return sighting{Foreign, value, index}
}
