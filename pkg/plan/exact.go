package plan

import (
	"cmp"
	"maps"
	"slices"

	"ccp/pkg/plan/splice"
)

// extraKeys returns the keys in an entry that ccp did not write and does not tolerate.
func (r Record) extraKeys(entry any) []splice.Path {
	if r.Tolerates == nil {
		return nil
	}
	return slices.DeleteFunc(leaves(entry, nil), func(leaf splice.Path) bool {
		return r.tolerates(leaf[0], leaf.In(entry)) ||
			slices.ContainsFunc(r.Leaves, func(ours splice.Path) bool { return slices.Equal(ours, leaf) })
	})
}

func (s Slot) tolerates(key string, value any) bool {
	only, ok := s.Tolerates[key]
	// An agent that rewrites its config may spell out an empty default.
	return ok && (only == nil || splice.Equal(only, value)) || splice.Equal(value, []any{}) ||
		splice.Equal(value, map[string]any{})
}

// restore makes an entry the item again, and leaves the keys that it tolerates.
func restore(doc *splice.Doc, it Item, old Record, current any) error {
	want, _ := splice.Plain(it.Value).(map[string]any)
	have, _ := current.(map[string]any)
	var err error
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if !splice.Equal(want[key], have[key]) {
			err = cmp.Or(err, doc.Set(append(slices.Clip(it.At), key), want[key]))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(have)) {
		_, named := it.Tolerates[key]
		wasOurs := slices.ContainsFunc(old.Leaves, func(leaf splice.Path) bool { return leaf[0] == key })
		if want[key] == nil && (wasOurs || !named || !it.tolerates(key, have[key])) {
			err = cmp.Or(err, doc.Delete(append(slices.Clip(it.At), key)))
		}
	}
	if err != nil { // such as a key that a YAML merge brings in
		return doc.Set(it.At, it.Value)
	}
	return nil
}
