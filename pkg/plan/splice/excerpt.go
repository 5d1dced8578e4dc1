package splice

import "slices"

// An excerpter is an editor that proves each edit by parsing its document again. To keep the
// edits of a large document cheap, they are made on an excerpt of it.
type excerpter interface {
	// excerpt returns as much of the document as edits below some top-level keys need, or nil if
	// that saves nothing. Its function makes the whole of an edited excerpt, or returns nil.
	excerpt(keys []string) (small editor, whole func(edited editor) editor)
}

// gapMark is in the text that stands for what an excerpt leaves out.
const gapMark = "\ue001"

// Batch runs edits that lie at or below some top-level keys. The result is that of calling
// edits(d), but edits may be called twice, so it must start afresh each time.
func (d *Doc) Batch(keys []string, edits func(*Doc) error) error {
	if ed, ok := d.ed.(excerpter); ok && d.editExcerpt(ed, keys, edits) {
		return nil
	}
	return edits(d)
}

// editExcerpt reports whether it made the edits. If it did not, d is as it was.
func (d *Doc) editExcerpt(full excerpter, keys []string, edits func(*Doc) error) bool {
	small, whole := full.excerpt(keys)
	if small == nil {
		return false
	}
	doc := &Doc{format: d.format, ed: small, marks: slices.Clone(d.marks), lines: d.ed}
	if edits(doc) != nil || doc.needsWhole {
		return false
	}
	next := whole(doc.ed)
	if next == nil {
		return false
	}
	d.ed, d.marks = next, doc.marks
	return true
}
