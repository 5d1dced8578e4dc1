package plan

import (
	"slices"

	"ccp/pkg/frost"
	"ccp/pkg/plan/splice"
)

// SettingItem returns the item for a key's value or, if the slot is a member, for that member of a list.
func SettingItem(slot Slot, value any) Item {
	if slot.Member {
		slot.Name = digest(splice.Plain(value))[:16]
	}
	return Item{Slot: slot, Value: value, Named: true}
}

// settingRecord marks the value by its digest, so that the one before it is known after a killed update.
func (it Item) settingRecord() Record {
	sum := digest(splice.Plain(it.Value))
	return Record{Slot: it.Slot, Digest: sum, Marks: []string{sum}}
}

func (r Record) locateSetting(doc *splice.Doc) slotContent {
	value, found := doc.Get(r.At)
	index := -1
	if r.Member {
		list, _ := value.([]any)
		index = slices.IndexFunc(list, func(member any) bool { return digest(member) == r.Digest })
		if found = index >= 0; found {
			value = list[index]
		}
	}
	switch {
	case !found:
		return slotContent{state: Missing}
	case slices.Contains(r.Marks, digest(value)):
		return slotContent{state: Intact, value: value, index: index}
	}
	return slotContent{state: Modified, value: value, index: index}
}

// SettingValue returns the value that ccp set, and false for a record of any other kind.
func (r Record) SettingValue() (any, bool) { return r.valueIn(r.Document) }

func (r Record) valueIn(document string) (any, bool) {
	doc, err := splice.Parse(r.File.Format, []byte(document))
	if err != nil {
		return nil, false
	}
	return doc.Get(r.At)
}

func placeSetting(doc *splice.Doc, it Item, l *Ledger) (Step, error) {
	want := it.settingRecord()
	old, i := want, l.find(it.Slot)
	if i >= 0 {
		old = l.Records[i]
	}
	at := old.locateSetting(doc)
	step := Step{Slot: it.Slot, State: at.state, Action: Update, Line: doc.Line(it.At), item: it, record: want}
	step.record.Earlier = old.Earlier
	var err error
	if step.record.Document, err = splice.Render(it.File.Format, it.At, it.Value); err != nil {
		return step, err
	}
	if i < 0 && at.state != Missing {
		if step.record.Earlier, err = earlierIn(doc, it, at.value); err != nil {
			return step, err
		}
	}
	switch {
	case at.state != Missing && digest(at.value) == want.Digest:
		step.Action = Keep
		return step, nil
	case at.state == Missing:
		step.Action = Add
		if i >= 0 {
			step.Drift = []frost.Finding{{Code: frost.Missing}}
		}
	case i >= 0 && at.state == Modified:
		step.Drift = []frost.Finding{{Code: frost.Modified}}
		if earlier, _ := old.earlierValue(); !splice.Equal(earlier, at.value) {
			step.found = at.value // nothing else keeps it, so it is set aside
		}
	}
	if it.Member {
		return step, doc.Append(it.At, it.Value)
	}
	return step, doc.Set(it.At, it.Value)
}

// giveBack undoes a setting. One that the user has changed since is theirs again already.
func giveBack(doc *splice.Doc, r Record) (Step, error) {
	at := r.locateSetting(doc)
	step := Step{Slot: r.Slot, State: at.state, Action: Remove, Line: doc.Line(r.At), record: r}
	_, had := r.earlierValue()
	switch {
	case at.state != Intact || had && r.Member:
		step.Action = Forget
		return step, nil
	case r.Member:
		return step, doc.Remove(r.At, at.index)
	case !had:
		return step, doc.Delete(r.At)
	}
	return step, r.putBack(doc)
}

// SettingMember returns what the step adds to a setting's list or takes from it, and false for any other step.
func (s Step) SettingMember() (any, bool) {
	if !s.Member || s.Owner != Settings {
		return nil, false
	}
	return s.record.SettingValue()
}

// WithoutSettings returns a file as it would be once its settings are given back. It changes nothing.
func (l *Ledger) WithoutSettings(f File) ([]byte, error) {
	doc, err := Load(f.Path, f.Format)
	if err != nil {
		return nil, err
	}
	doc.Resume(l.Files[f.Path].Undo)
	for _, r := range l.Owned(func(s Slot) bool { return s.Owner == Settings && s.File.Path == f.Path }) {
		if _, err := giveBack(doc, r); err != nil {
			return nil, inFile(f.Path, err)
		}
	}
	return doc.Bytes()
}

// HasSetting reports whether ccp has set this very value, whatever the slot holds now.
func (l *Ledger) HasSetting(it Item) bool {
	i := l.find(it.Slot)
	return i >= 0 && l.Records[i].Digest == it.settingRecord().Digest
}

func isSetting(r Record) bool { return r.Owner == Settings }
