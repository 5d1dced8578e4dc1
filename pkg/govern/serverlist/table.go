package serverlist

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"ccp/pkg/plan/splice"
)

// A document keeps the first fault found, so that it can be read without a check
// after each key.
type document struct {
	*splice.Doc
	err *Error
}

type table struct {
	*document
	at     splice.Path
	values map[string]any
}

// fail records a fault at a key's line, or with no key at the table's.
func (t table) fail(key, format string, args ...any) {
	if t.err != nil {
		return
	}
	t.err = &Error{Problem: fmt.Sprintf(format, args...)}
	for at := append(slices.Clip(t.at), key); len(at) > 0 && t.err.Line == 0; at = at[:len(at)-1] {
		t.err.Line = t.Line(at)
	}
}

func (t table) has(key string) bool { return t.values[key] != nil }

func (t table) keys() []string { return slices.Sorted(maps.Keys(t.values)) }

func (t table) only(known ...string) {
	for _, key := range t.keys() {
		if !slices.Contains(known, key) {
			t.fail(key, "unknown key %q; the keys here are %s", key, strings.Join(known, ", "))
		}
	}
}

func (t table) without(keys []string, kind string) {
	if i := slices.IndexFunc(keys, t.has); i >= 0 {
		t.fail(keys[i], "%s does not go with %s", keys[i], kind)
	}
}

func get[T any](t table, key, want string) T {
	value, ok := t.values[key].(T)
	if !ok && t.has(key) {
		t.fail(key, "%s must be %s", key, want)
	}
	return value
}

func (t table) flag(key string) bool { return get[bool](t, key, "true or false") }

func (t table) table(key string) table {
	return table{t.document, append(slices.Clip(t.at), key), get[map[string]any](t, key, "a table")}
}

func (t table) seconds(key string) time.Duration {
	const day, want = 24 * 60 * 60, "a whole number of seconds, from 1 to 86400"
	n := get[int64](t, key, want)
	if t.has(key) && (n < 1 || n > day) {
		t.fail(key, "%s must be %s", key, want)
	}
	return time.Duration(n) * time.Second
}

func (t table) text(key string) string { return t.plain(key, get[string](t, key, "a string")) }

func (t table) texts(key string) []string {
	var list []string
	for _, member := range get[[]any](t, key, "a list of strings") {
		text, ok := member.(string)
		if !ok {
			t.fail(key, "%s must be a list of strings", key)
		}
		list = append(list, t.plain(key, text))
	}
	return list
}

// plain refuses text that would not mean the same in every agent.
func (t table) plain(key, text string) string {
	if strings.Contains(text, "${") {
		t.fail(key, "%s has ${...}, which only some agents fill in; name a variable in bearer_env, header_env or env_vars", key)
	} else if strings.ContainsFunc(text, unicode.IsControl) {
		t.fail(key, "%s has a line break or another control character", key)
	}
	return text
}

func (t table) variable(key, name string) string {
	if !variableName().MatchString(name) || issuedToken().MatchString(name) {
		t.fail(key, "%s must name a variable in capitals, such as WIKI_TOKEN, and never hold its value", key)
	} else if strings.HasPrefix(name, "CCP_") {
		t.fail(key, "%s names one of ccp's own variables", key)
	}
	return name
}

// each returns a table of strings, and has check look at each of them.
func (t table) each(key string, check func(t table, name, value string)) map[string]string {
	inner, values := t.table(key), map[string]string{}
	for _, name := range inner.keys() {
		values[name] = inner.text(name)
		check(inner, name, values[name])
	}
	return values
}
