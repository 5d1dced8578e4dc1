package plan

import (
	"slices"

	"ccp/pkg/plan/splice"
)

// renew is merge for an item with [Item.Keeps]. A key that it keeps is the user's from then on. The
// ledger has one digest for an entry, so in an edited one any value that differs may be the user's.
func (s *Step) renew(doc *splice.Doc, old Record) error {
	want := splice.Plain(s.item.Value)
	for _, key := range s.changedKeys(old) {
		at := splice.Path{key}
		wasOurs := slices.ContainsFunc(old.Leaves, func(leaf splice.Path) bool { return leaf[0] == key })
		usersOwn := at.In(s.found) != nil && (s.State == Modified || !wasOurs)
		if usersOwn && at.In(want) != nil && s.item.Keeps(key, at.In(s.found)) {
			s.Kept = append(s.Kept, key)
		} else {
			s.Reset = append(s.Reset, key)
		}
	}
	s.setItem(s.item)
	old.Leaves = slices.DeleteFunc(slices.Clone(old.Leaves), func(leaf splice.Path) bool {
		return slices.Contains(s.Kept, leaf[0])
	})
	return merge(doc, s.item, old, s.found)
}

// changedKeys returns the entry's keys under which a merge would change more than the mark, or undo a deletion.
func (s *Step) changedKeys(old Record) (keys []string) {
	value := splice.Plain(s.item.Value)
	for i, leaf := range slices.Concat(old.Leaves, s.record.Leaves) {
		have, want := leaf.In(s.found), leaf.In(value)
		isNew := i >= len(old.Leaves) && have == nil
		if !isNew && want != s.item.Mark && !splice.Equal(have, want) {
			keys = append(keys, leaf[0])
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

// setItem has the step write and record an item, less the keys that it keeps.
func (s *Step) setItem(it Item) {
	if entry, ok := it.Value.(splice.Object); ok {
		it.Value = slices.DeleteFunc(slices.Clone(entry), func(m splice.Member) bool {
			return slices.Contains(s.Kept, m.Key)
		})
	}
	earlier := s.record.Earlier
	s.item, s.record = it, it.record()
	s.record.Earlier = earlier
}
