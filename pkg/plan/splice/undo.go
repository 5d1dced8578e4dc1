package splice

import "slices"

// An Undo records the scaffolding that edits put around their entries, so that
// a later run can take it away again. It holds key names, placeholders such as
// null or {}, and white space: never a value or a comment. It is stored as JSON
// and versioned by whatever stores it. The zero Undo has nothing to undo.
type Undo struct {
	Marks []mark `json:"marks,omitempty"`
}

// A mark is about the map or list at Path: either an edit Made it, or it Was a
// placeholder with that text.
type mark struct {
	Path Path   `json:"path,omitempty"`
	Made bool   `json:"made,omitempty"`
	Was  string `json:"was,omitempty"`
}

// IsZero reports whether there is nothing to undo.
func (u Undo) IsZero() bool { return len(u.Marks) == 0 }

// Undo returns the scaffolding that is in the document, whether from its own
// edits or from [Doc.Resume].
func (d *Doc) Undo() Undo {
	return Undo{Marks: append([]mark(nil), d.marks...)}
}

// Resume tells the document of the scaffolding that earlier edits left in it.
// Call it before any edit. What has since gone from the text is ignored.
func (d *Doc) Resume(u Undo) {
	d.marks = slices.DeleteFunc(slices.Clone(u.Marks), func(m mark) bool {
		k, _ := d.ed.shape(m.Path)
		return k == absent
	})
}

// record keeps the marks of an edit, if it succeeded.
func (d *Doc) record(marks []mark, err error) error {
	if err != nil {
		return err
	}
	for _, m := range marks {
		m.Path = append(Path(nil), m.Path...)
		if i := d.markAt(m.Path); i >= 0 {
			d.marks[i] = m
		} else {
			d.marks = append(d.marks, m)
		}
	}
	return nil
}

func (d *Doc) markAt(p Path) int {
	return slices.IndexFunc(d.marks, func(m mark) bool { return slices.Equal(m.Path, p) })
}

// forget drops the marks at and below p.
func (d *Doc) forget(p Path) {
	d.marks = slices.DeleteFunc(d.marks, func(m mark) bool { return m.Path.under(p) })
}

// tidy takes away empty scaffolding from p up to the root.
func (d *Doc) tidy(p Path) {
	for n := len(p); n >= 0; n-- {
		i := d.markAt(p[:n])
		if i < 0 {
			continue
		}
		if k, _ := d.ed.shape(p[:n]); k == absent || d.ed.tidy(d.marks[i]) {
			d.marks = slices.Delete(d.marks, i, i+1)
		}
	}
}

// madeParents marks the parents of p that lie below its first have keys.
func madeParents(p Path, have int) []mark {
	var marks []mark
	for n := have + 1; n < len(p); n++ {
		marks = append(marks, mark{Path: p[:n], Made: true})
	}
	return marks
}

// under reports whether p is q or leads through it.
func (p Path) under(q Path) bool { return len(p) >= len(q) && slices.Equal(p[:len(q)], q) }

// split returns the parent of p and its last key.
func (p Path) split() (Path, string) { return p[:len(p)-1], p[len(p)-1] }
