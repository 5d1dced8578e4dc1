package plan

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"

	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/home"
	"ccp/pkg/plan/splice"
)

// A plan gives back what a setting, or an entry that replaced the user's, took the place of. That may be
// a secret. Such records are therefore stored apart from the ledger, where the hook lets no agent read.

// Format 2 adds the records of entries to those of settings.
const earlierFormat = 2

// An Earlier is what a slot held before ccp set it.
type Earlier struct {
	Document string          `json:"document"` // the value alone, in the file's format
	Spelling splice.Spelling `json:"spelling,omitzero"`
}

// earlierIn describes the value that the item is about to take the place of.
func earlierIn(doc *splice.Doc, it Item, value any) (*Earlier, error) {
	document, err := splice.Render(it.File.Format, it.At, value)
	if err != nil || it.Member {
		return &Earlier{Document: document}, err
	}
	return &Earlier{Document: document, Spelling: doc.Spelling(it.At, it.Value)}, nil
}

// keepReplaced has the step's record keep the user's entry, which the step replaces. One with
// a publisher's token is from an earlier install, and must not come back.
func (s *Step) keepReplaced(doc *splice.Doc) error {
	if s.Member || s.Owner == Hook {
		return nil
	}
	earlier, err := earlierIn(doc, s.item, s.found)
	if err == nil && len(secret.PublisherTokens(secret.New(earlier.Document))) == 0 {
		s.record.Earlier = earlier
	}
	return err
}

// earlierValue returns what the slot held, and false if it was empty.
func (r Record) earlierValue() (any, bool) {
	if r.Earlier == nil {
		return nil, false
	}
	return r.valueIn(r.Earlier.Document)
}

// isEarlier reports whether value is what the slot held.
func (r Record) isEarlier(value any) bool {
	earlier, had := r.earlierValue()
	return had && splice.Equal(earlier, value)
}

// holdsOwn reports whether a slot has ccp's entry. One with no mark may have gained keys, but if a
// value that ccp wrote has changed, nothing tells it from an entry of the user's.
func (r Record) holdsOwn(at slotContent) bool {
	if at.state != Modified {
		return at.state == Intact
	}
	r.Tolerates = nil
	return !r.isEarlier(at.value) && (len(r.Marks) > 0 || r.digestOf(at.value) == r.Digest)
}

// putBack gives the slot its earlier value, as that was written.
func (r Record) putBack(doc *splice.Doc) error {
	if current, _ := doc.Get(r.At); !r.isEarlier(current) {
		earlier, _ := r.earlierValue()
		if err := doc.Set(r.At, earlier); err != nil {
			return err
		}
	}
	doc.Respell(r.At, r.Earlier.Spelling)
	return nil
}

// removalOrder returns the indexes of records. Those with an earlier value come last, and the
// newest of them first, so that each finds the text around it as it was.
func removalOrder(records []Record) []int {
	var added, replaced []int
	for i := range records {
		if records[i].Earlier == nil {
			added = append(added, i)
		} else {
			replaced = append(replaced, i)
		}
	}
	slices.Reverse(replaced)
	return append(added, replaced...)
}

// Restores reports whether the step gives a slot the user's earlier value.
func (s Step) Restores() bool { return s.Action == Remove && s.record.Earlier != nil }

func isStoredApart(r Record) bool { return isSetting(r) || r.Earlier != nil }

type storedApart struct {
	Records []Record `json:"records"`
}

func (l *Ledger) earlierPath() string { return home.EarlierSettings.In(filepath.Dir(l.path)) }

// loadEarlier takes a damaged file for an empty one. Settings then stay as they are, as the user's
// own, and entries are found as they are after damage to the ledger.
func (l *Ledger) loadEarlier() error {
	var s storedApart
	switch err := safefile.LoadState(l.earlierPath(), earlierFormat, &s); {
	case errors.Is(err, safefile.ErrCorrupt):
		l.Partial, l.earlierDamaged = true, true
	case err == nil:
		l.Records, l.savedApart = append(l.Records, s.Records...), s.Records
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return nil
}

func (l *Ledger) saveEarlier() error {
	var records []Record
	for i := range l.Records {
		if isStoredApart(l.Records[i]) {
			records = append(records, l.Records[i])
		}
	}
	if reflect.DeepEqual(records, l.savedApart) {
		return nil
	}
	var err error
	if len(records) == 0 {
		err = os.Remove(l.earlierPath())
	} else {
		err = safefile.SaveState(l.earlierPath(), earlierFormat, storedApart{records})
	}
	if err == nil {
		l.savedApart = records
	}
	return err
}
