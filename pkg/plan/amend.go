package plan

import (
	"context"
	"slices"

	"ccp/pkg/base/safefile"
	"ccp/pkg/plan/splice"
)

// Amend sets one key that ccp does not own, at the user's request and with all the
// care of a plan. It leaves no record, so nothing undoes it. If the key is inside
// one of ccp's entries, the change is not drift.
func (l *Ledger) Amend(ctx context.Context, file File, at splice.Path, value any) error {
	e := &edit{file: file, items: []Item{{Slot: Slot{File: file, At: at}, Value: value, Named: true}}}
	scratch := &Ledger{stored: stored{Files: map[string]scaffold{}}}
	if err := e.prepare(scratch); err != nil {
		return err
	}
	around := slices.IndexFunc(l.Survey(Of("")), func(entry Entry) bool {
		return entry.State == Intact && entry.is(Slot{File: file, At: at[:len(at)-1]})
	})
	if err := e.apply(ctx, scratch); err != nil || around < 0 {
		return err
	}
	doc, err := Load(file.Path, file.Format)
	if err != nil {
		return err
	}
	r := &l.Records[around]
	entry, _ := doc.Get(r.At)
	r.Digest = r.digestOf(entry)
	return l.save()
}

// MakePrivate takes a file away from other users.
func MakePrivate(path string) error { return safefile.MakePrivate(path) }
