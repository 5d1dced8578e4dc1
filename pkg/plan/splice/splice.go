// Package splice edits TOML, YAML, JSON and JSON5 documents and keeps every
// byte that an edit does not need: comments, order, spacing, line endings, a
// byte order mark, and the spelling of numbers. It does no I/O.
//
// Each edit is proved before it takes effect. The edited text is parsed again,
// and unless the edited path holds the wanted value and nothing else has
// changed, the edit is refused with an [*Error] and the document stays as it was.
//
// Removing an entry is the exact inverse of adding it. What the text alone
// cannot tell, such as which parents were made for the entry, is in an [Undo].
package splice

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
)

// A Format is the syntax of a document.
type Format string

// The supported formats. YAML is read as version 1.1; TOML is read as 1.1 and
// written as 1.0.
const (
	TOML  Format = "toml"
	YAML  Format = "yaml"
	JSON  Format = "json"
	JSON5 Format = "json5"
)

// maxDepth bounds nesting, in documents and in values to write.
const maxDepth = 1000

// A Path names a value by the keys that lead to it from the root.
type Path []string

// String joins the keys with dots, quoting those that are not simple words.
func (p Path) String() string { return tomlKey(p) }

// An Error is a syntax error or a refused edit. It never quotes the document,
// which may hold secrets. Line and Column count from 1, and are 0 when unknown.
type Error struct {
	Line, Column int
	Cause        string
}

func (e *Error) Error() string {
	switch {
	case e.Line == 0:
		return e.Cause
	case e.Column == 0:
		return fmt.Sprintf("line %d: %s", e.Line, e.Cause)
	}
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Cause)
}

type kind int

const (
	absent kind = iota
	nullKind
	scalarKind
	mapKind
	listKind
)

// whole, in place of a list index, means the value at a path itself.
const whole = -1

// An editor is one format's side of a [Doc], which has checked the kinds along
// the path and normalized the value. A failed edit changes nothing.
type editor interface {
	// shape gives the kind of the value at p and, for a list, its length.
	shape(p Path) (kind, int)
	get(p Path) (any, bool)
	keys(p Path) []string
	line(p Path) int
	// add creates p. p[:have] is a map or null, and p[:have+1] is absent.
	add(p Path, have int, v any) ([]mark, error)
	// push appends to the list or null at p.
	push(p Path, v any) ([]mark, error)
	put(p Path, i int, v any) error
	drop(p Path, i int) error
	// tidy takes away the scaffolding that m records, if nothing needs it any
	// more, and reports whether it did.
	tidy(m mark) bool
	bytes() []byte
	clone() editor
}

// A Doc is a parsed document. It is not safe for concurrent use, even to read.
type Doc struct {
	format Format
	ed     editor
	marks  []mark
	lines  editor // in an excerpt, the document whose lines the user sees
	// needsWhole says that an excerpt will not do, since an edit has placed statements by other keys' statements.
	needsWhole bool
}

// Parse checks the syntax of src. Input with no value in it is an empty
// document. The Doc never modifies src, but keeps it, so the caller must not.
func Parse(f Format, src []byte) (*Doc, error) {
	if bytes.HasPrefix(src, []byte("\xff\xfe")) || bytes.HasPrefix(src, []byte("\xfe\xff")) {
		return nil, &Error{Line: 1, Column: 1, Cause: "the text is UTF-16; save it as UTF-8"}
	}
	if len(src) > math.MaxInt32/2 {
		return nil, &Error{Cause: "the document is larger than 1 GiB"}
	}
	d := &Doc{format: f}
	var err error
	switch f {
	case JSON, JSON5:
		d.ed, err = parseJSON(src, f == JSON5)
	case TOML:
		d.ed, err = parseTOML(src)
	case YAML:
		d.ed, err = parseYAML(src)
	default:
		err = unknownFormat(f)
	}
	if e, ok := errors.AsType[*Error](err); ok {
		e.Cause += invisible(src, e.Line)
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

// invisible names what an editor would not show on a line that does not parse.
func invisible(src []byte, n int) string {
	for line := range bytes.Lines(src) {
		switch n--; {
		case n != 0:
		case bytes.ContainsRune(line, '\u00a0'):
			return " (the line has a no-break space, U+00A0)"
		case bytes.ContainsRune(bytes.TrimRight(line, "\r\n"), '\r'):
			return " (the line has a carriage return with no line feed)"
		}
	}
	return ""
}

func unknownFormat(f Format) error { return &Error{Cause: fmt.Sprintf("unknown format %q", f)} }

// Render returns a document that holds only v at path, with LF line endings.
func Render(f Format, path Path, v any) (string, error) {
	d, err := Parse(f, nil)
	if err != nil {
		return "", err
	}
	if err := d.Set(path, v); err != nil {
		return "", err
	}
	return string(d.ed.bytes()), nil
}

// Get returns the value at p in the form that [Plain] describes. The empty path
// is the whole document, and an empty document is an empty map.
func (d *Doc) Get(p Path) (any, bool) { return d.ed.get(p) }

// Blank reports whether a JSON or JSON5 document has no value at all, not even {}.
func (d *Doc) Blank() bool {
	j, ok := d.ed.(*jsonDoc)
	return ok && j.root < 0
}

// Keys returns the keys of the map at p, each once, in file order.
func (d *Doc) Keys(p Path) []string { return d.ed.keys(p) }

// Line returns the line of the last key of p, or 0 if it is absent.
func (d *Doc) Line(p Path) int {
	if len(p) == 0 {
		return 0
	}
	return cmp.Or(d.lines, d.ed).line(p)
}

// Duplicate locates the first key that repeats an earlier one of its object in
// the document. It returns nil if there is none; TOML never parses with one.
func (d *Doc) Duplicate() *Error {
	_, duplicate := d.Whole()
	return duplicate
}

// Whole returns the document's value and its [Doc.Duplicate], from one pass.
func (d *Doc) Whole() (any, *Error) {
	if ed, ok := d.ed.(*jsonDoc); ok {
		return ed.whole()
	}
	v, _ := d.Get(nil)
	if ed, ok := d.ed.(*yamlDoc); ok {
		return v, repeatedKey(ed.node)
	}
	return v, nil
}

// Set replaces the value at p in place, or adds it at the end of its parent.
// Parents that are absent or null become maps.
func (d *Doc) Set(p Path, v any) error {
	v, have, err := d.prepare(p, v)
	if err != nil {
		return err
	}
	if have < len(p) {
		return d.record(d.ed.add(p, have, v))
	}
	if err := d.ed.put(p, whole, v); err != nil {
		return err
	}
	d.forget(p)
	return nil
}

// Delete removes the key at p, with any duplicates of it, and then the
// scaffolding that is left empty. An absent key is no error.
func (d *Doc) Delete(p Path) error {
	if len(p) == 0 {
		return errEmptyPath()
	}
	if k, _ := d.ed.shape(p); k != absent {
		if err := d.ed.drop(p, whole); err != nil {
			return err
		}
	}
	d.forget(p)
	d.tidy(p)
	return nil
}

// Append adds v at the end of the list at p, which is created if it is absent
// or null.
func (d *Doc) Append(p Path, v any) error {
	v, have, err := d.prepare(p, v)
	if err != nil {
		return err
	}
	if have < len(p) {
		marks, err := d.ed.add(p, have, []any{v})
		return d.record(append(marks, mark{Path: p, Made: true}), err)
	}
	if k, _ := d.ed.shape(p); k != listKind && k != nullKind {
		return d.refuse(p, "is not a list")
	}
	return d.record(d.ed.push(p, v))
}

// Replace puts v in place of member i of the list at p.
func (d *Doc) Replace(p Path, i int, v any) error {
	v, _, err := d.prepare(p, v)
	if err != nil {
		return err
	}
	if err := d.checkIndex(p, i); err != nil {
		return err
	}
	return d.ed.put(p, i, v)
}

// Remove removes member i of the list at p, and then the scaffolding that is
// left empty.
func (d *Doc) Remove(p Path, i int) error {
	if err := d.checkIndex(p, i); err != nil {
		return err
	}
	if err := d.ed.drop(p, i); err != nil {
		return err
	}
	d.tidy(p)
	return nil
}

// Bytes returns the document with all the edits that succeeded, each already
// proved. Later edits leave the result alone, and the caller must not modify it.
func (d *Doc) Bytes() ([]byte, error) { return d.ed.bytes(), nil }

// Format returns the document's syntax.
func (d *Doc) Format() Format { return d.format }

// Clone returns the document as [Parse] would give it from [Doc.Bytes]. The two can be edited apart.
func (d *Doc) Clone() *Doc { return &Doc{format: d.format, ed: d.ed.clone()} }

func errEmptyPath() error { return &Error{Cause: "an edit needs a path of at least one key"} }

// prepare checks the arguments of an edit and returns v normalized, with the
// number of keys of p that exist.
func (d *Doc) prepare(p Path, v any) (any, int, error) {
	if len(p) == 0 {
		return nil, 0, errEmptyPath()
	}
	// Nesting v under its path checks the keys and the total depth as well.
	nested, err := normalize(d.format, nest(p, v), 1)
	if err != nil {
		return nil, 0, &Error{Cause: fmt.Sprintf("cannot write %s: %v", p, err)}
	}
	for range p {
		nested = nested.(Object)[0].Value
	}
	have, err := d.reach(p)
	return nested, have, err
}

// reach returns how many keys of p exist. It refuses a path that leads through
// anything but a map or null.
func (d *Doc) reach(p Path) (int, error) {
	for n := 0; n <= len(p); n++ {
		switch k, _ := d.ed.shape(p[:n]); {
		case k == absent:
			return n - 1, nil
		case n < len(p) && k != mapKind && k != nullKind:
			return 0, d.refuse(p[:n], "is not a map")
		}
	}
	return len(p), nil
}

func (d *Doc) checkIndex(p Path, i int) error {
	if len(p) == 0 {
		return errEmptyPath()
	}
	switch k, n := d.ed.shape(p); {
	case k != listKind:
		return d.refuse(p, "is not a list")
	case i < 0 || i >= n:
		return d.refuse(p, fmt.Sprintf("has no member %d", i))
	}
	return nil
}

func (d *Doc) refuse(p Path, why string) error {
	if len(p) == 0 {
		return &Error{Line: 1, Cause: "the document " + why}
	}
	return &Error{Line: d.Line(p), Cause: p.String() + " " + why}
}

// unproved is the refusal of an edit whose result did not pass the proof.
// It gives the line of the last key of p that exists.
func unproved(ed editor, p Path) error {
	line := 0
	for n := len(p); n > 0 && line == 0; n-- {
		line = ed.line(p[:n])
	}
	return &Error{Line: max(line, 1), Cause: fmt.Sprintf("%s cannot be edited here without changing other values", p)}
}

// classify returns the cause paired with the first phrase found in a library's
// message. The message itself is never shown, as it may quote the document.
func classify(message, otherwise string, causes [][2]string) string {
	for _, c := range causes {
		if strings.Contains(message, c[0]) {
			return c[1]
		}
	}
	return otherwise
}
