// Package tomltable reads a TOML file that a person wrote, one key at a time, and
// reports the first fault with its line. Its own messages quote no value, since a
// value may be a credential.
package tomltable

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// An Error is a fault in a file.
type Error struct {
	File    string
	Line    int // 0 for the file as a whole
	Problem string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.File + ": " + e.Problem
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Problem)
}

// A document is what the tables of one file share.
type document struct {
	warnings []*Error
	name     string
	lines    map[string]int // by path
	err      error
}

// A Table is a TOML table that knows where its keys are. A key that is missing or
// faulty reads as the zero value, so a caller reads on and checks [Table.Err] once.
type Table struct {
	Values map[string]any

	doc  *document
	path string
}

// Read parses a file of at most limit bytes, and returns its top-level table.
func Read(name string, data []byte, limit int) Table {
	root := Table{doc: &document{name: name}}
	if len(data) > limit {
		root.Fail("", "it is larger than the limit of %d MB", limit>>20)
		return root
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if err := toml.Unmarshal(data, &root.Values); err != nil {
		line, column, cause := Syntax(err)
		offset := offsetOf(data, line, column)
		cause = cmp.Or(pastedText(data[offset:], column), cause)
		if opening, found := Unclosed(data, offset, err); found {
			line, cause = 1+bytes.Count(data[:opening], []byte("\n")), NotClosed
		}
		root.doc.err = &Error{name, line, "it is not valid TOML: " + cause}
		return Table{doc: root.doc}
	}
	root.doc.lines = indexLines(data)
	return root
}

// File returns the name that the file was read under.
func (t Table) File() string { return t.doc.name }

// Err returns the first fault found anywhere in the file, as an [*Error].
func (t Table) Err() error { return t.doc.err }

// Fail records a fault at the line of a key, or with no key at the table's own line.
func (t Table) Fail(key, format string, args ...any) {
	if t.doc.err == nil {
		t.doc.err = &Error{t.doc.name, t.Line(key), fmt.Sprintf(format, args...)}
	}
}

// Warn records a fault that does not keep the file from being used.
func (t Table) Warn(key, format string, args ...any) {
	t.doc.warnings = append(t.doc.warnings, &Error{t.doc.name, t.Line(key), fmt.Sprintf(format, args...)})
}

// Warnings returns what [Table.Warn] recorded anywhere in the file.
func (t Table) Warnings() []*Error { return t.doc.warnings }

// Line returns the line of a key, or of the nearest table that holds it.
func (t Table) Line(key string) int {
	for path := t.path + separator + key; path != ""; path = path[:strings.LastIndex(path, separator)] {
		if line := t.doc.lines[path]; line > 0 {
			return line
		}
	}
	return 0
}

// Keys returns the keys, sorted.
func (t Table) Keys() []string { return slices.Sorted(maps.Keys(t.Values)) }

// KeysByLine returns the keys in the order of their lines.
func (t Table) KeysByLine() []string {
	keys := t.Keys()
	slices.SortStableFunc(keys, func(a, b string) int { return t.Line(a) - t.Line(b) })
	return keys
}

// Has reports whether a key is set.
func (t Table) Has(key string) bool { return t.Values[key] != nil }

// Only refuses any other keys.
func (t Table) Only(known ...string) {
	for _, key := range t.Keys() {
		if !slices.Contains(known, key) {
			t.Fail(key, "unknown key %q; the keys here are %s", key, strings.Join(known, ", "))
		}
	}
}

// Get returns a value of type T. want describes that type to someone who wrote another.
func Get[T any](t Table, key, want string) T {
	value, ok := t.Values[key].(T)
	if !ok && t.Has(key) {
		t.Fail(key, "%s must be %s", key, want)
	}
	return value
}

// Text returns a string.
func (t Table) Text(key string) string { return Get[string](t, key, "a string") }

// Bool returns true or false.
func (t Table) Bool(key string) bool { return Get[bool](t, key, "true or false") }

// Int returns a whole number.
func (t Table) Int(key string) int64 { return Get[int64](t, key, "a whole number") }

// Table returns a table inside t.
func (t Table) Table(key string) Table {
	return Table{Get[map[string]any](t, key, "a table"), t.doc, t.path + separator + key}
}

// Tables returns a list of tables.
func (t Table) Tables(key string) []Table {
	want := "a list of tables, each headed [[" + key + "]]"
	var list []Table
	for i, member := range Get[[]any](t, key, want) {
		values, ok := member.(map[string]any)
		if !ok {
			t.Fail(key, "%s must be %s", key, want)
		}
		list = append(list, Table{values, t.doc, t.path + separator + key + separator + strconv.Itoa(i)})
	}
	return list
}

// Decode fills a struct from t, and refuses keys that the struct lacks.
func (t Table) Decode(v any) {
	data, err := toml.Marshal(t.Values)
	if err == nil {
		err = toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(v)
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		key := unknown.Errors[0].Key()
		t.Fail(strings.Join(key, separator), "unknown key %q", key[len(key)-1])
	} else if wrong, ok := errors.AsType[*toml.DecodeError](err); ok && len(wrong.Key()) > 0 {
		t.Fail(strings.Join(wrong.Key(), separator), "%s has the wrong type", strings.Join(wrong.Key(), "."))
	} else if err != nil {
		t.Fail("", "%s", strings.TrimPrefix(err.Error(), "toml: "))
	}
}
