package policy

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// An Error is a fault in a policy file.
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

// A document is a parsed file. It keeps the first fault found, so that its tables
// can be read without a check after each key.
type document struct {
	name  string
	lines map[string]int // by path
	err   *Error
}

// A table is a TOML table that knows where its keys are.
type table struct {
	doc    *document
	path   string
	values map[string]any
}

const pathSeparator = "\x00"

func readDocument(f File) table {
	root := table{doc: &document{name: f.Name}}
	if len(f.Data) > MaxBytes {
		root.doc.err = &Error{f.Name, 0, fmt.Sprintf("it is larger than the limit of %d MB", MaxBytes>>20)}
		return root
	}
	data := bytes.TrimPrefix(f.Data, []byte("\ufeff"))
	if err := toml.Unmarshal(data, &root.values); err != nil {
		root.doc.err = &Error{f.Name, 0, "it is not valid TOML: " + strings.TrimPrefix(err.Error(), "toml: ")}
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			root.doc.err.Line, _ = syntax.Position()
		}
		return table{doc: root.doc}
	}
	root.doc.lines = indexLines(data)
	return root
}

// indexLines finds the line of each header and key of a valid document.
func indexLines(data []byte) map[string]int {
	lines, members := map[string]int{}, map[string]int{}
	line, counted, header := 1, 0, ""
	var p unstable.Parser
	for p.Reset(data); p.NextExpression(); {
		node, path := p.Expression(), ""
		if node.Kind == unstable.KeyValue {
			path = header
		}
		for keys := node.Key(); keys.Next(); {
			offset := max(counted, int(keys.Node().Raw.Offset))
			line, counted = line+bytes.Count(data[counted:offset], []byte("\n")), offset
			path += pathSeparator + string(keys.Node().Data)
			if node.Kind == unstable.ArrayTable && keys.IsLast() {
				members[path]++
			}
			if n := members[path]; n > 0 {
				if n == 1 && lines[path] == 0 {
					lines[path] = line
				}
				path += pathSeparator + strconv.Itoa(n-1)
			}
			if lines[path] == 0 {
				lines[path] = line
			}
		}
		if node.Kind != unstable.KeyValue {
			header = path
		}
	}
	return lines
}

// line returns the line of a key, or of the nearest thing that holds it.
func (t table) line(key string) int {
	for path := t.path + pathSeparator + key; path != ""; path = path[:strings.LastIndex(path, pathSeparator)] {
		if line := t.doc.lines[path]; line > 0 {
			return line
		}
	}
	return 0
}

func (t table) fail(key, format string, args ...any) {
	if t.doc.err == nil {
		t.doc.err = &Error{t.doc.name, t.line(key), fmt.Sprintf(format, args...)}
	}
}

func (t table) keys() []string { return slices.Sorted(maps.Keys(t.values)) }

func (t table) has(key string) bool { return t.values[key] != nil }

// only refuses any other keys.
func (t table) only(known ...string) {
	for _, key := range t.keys() {
		if !slices.Contains(known, key) {
			t.fail(key, "unknown key %q; the keys here are %s", key, strings.Join(known, ", "))
		}
	}
}

func get[T any](t table, key, want string) T {
	value, ok := t.values[key].(T)
	if !ok && t.has(key) {
		t.fail(key, "%s must be %s", key, want)
	}
	return value
}

func (t table) text(key string) string { return get[string](t, key, "a string") }

func (t table) table(key string) table {
	return table{t.doc, t.path + pathSeparator + key, get[map[string]any](t, key, "a table")}
}

func (t table) tables(key string) []table {
	want := "a list of tables, each headed [[" + key + "]]"
	var list []table
	for i, member := range get[[]any](t, key, want) {
		values, ok := member.(map[string]any)
		if !ok {
			t.fail(key, "%s must be %s", key, want)
		}
		list = append(list, table{t.doc, t.path + pathSeparator + key + pathSeparator + strconv.Itoa(i), values})
	}
	return list
}

// members returns a list's members, or a single value as a list.
func (t table) members(key string) []any {
	list, isList := t.values[key].([]any)
	switch {
	case isList && len(list) == 0:
		t.fail(key, "%s is an empty list", key)
	case !isList && t.has(key):
		return []any{t.values[key]}
	}
	return list
}

func (t table) texts(key string) []string {
	var list []string
	for _, member := range t.members(key) {
		text, _ := member.(string)
		if strings.TrimSpace(text) == "" {
			t.fail(key, "%s must be a string that is not empty, or a list of them", key)
			continue
		}
		list = append(list, text)
	}
	return list
}

func (t table) checkGlob(key, pattern string) {
	if !validGlob(pattern) {
		t.fail(key, `%s has the malformed pattern %q; write \\[ for a plain bracket`, key, pattern)
	}
}

// globs reads patterns of names or paths.
func (t table) globs(key string) []string {
	patterns := t.texts(key)
	for _, pattern := range patterns {
		if t.checkGlob(key, pattern); strings.Contains(pattern, "{") && strings.Contains(pattern, ",") {
			t.fail(key, "%s has the pattern %q, but braces are no wildcard; write a list", key, pattern)
		}
	}
	return patterns
}

// decode fills a struct from t, and refuses keys that the struct lacks.
func (t table) decode(v any) {
	data, err := toml.Marshal(t.values)
	if err == nil {
		err = toml.NewDecoder(bytes.NewReader(data)).DisallowUnknownFields().Decode(v)
	}
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		key := unknown.Errors[0].Key()
		t.fail(strings.Join(key, pathSeparator), "unknown key %q", key[len(key)-1])
	} else if wrong, ok := errors.AsType[*toml.DecodeError](err); ok && len(wrong.Key()) > 0 {
		t.fail(strings.Join(wrong.Key(), pathSeparator), "%s has the wrong type", strings.Join(wrong.Key(), "."))
	} else if err != nil {
		t.fail("", "%s", strings.TrimPrefix(err.Error(), "toml: "))
	}
}
