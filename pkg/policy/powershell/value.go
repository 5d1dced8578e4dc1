package powershell

import (
	"path"
	"slices"
	"strings"

	"ccp/pkg/policy/program"
)

const (
	unknown = program.Unknown
	// tooMany stands for more values than are followed. A command that is given it cannot be read.
	tooMany = unknown + "!"
	maxWays = 256
)

// A value is what an expression may yield.
type value struct {
	ways    [][]string // its items, for each way that the script may have gone
	isList  bool       // even if it has one item
	block   *node
	fields  map[string]value // of a hash table, by key in lower case
	listing *listing         // if the items are files
}

func texts(items ...string) value { return value{ways: [][]string{items}} }

// items returns the items of every way.
func (v value) items() []string { return slices.Concat(v.ways...) }

func (v value) text() string { return strings.Join(v.items(), "\n") }

// opaque returns a value that is computed from others in a way that is not followed. It keeps
// their unknown parts, which tell the commands that they came from.
func opaque(from ...value) value {
	var kept []string
	for _, v := range from {
		kept = append(kept, slices.DeleteFunc(v.items(), func(item string) bool { return !isUnknown(item) })...)
	}
	if kept == nil {
		return texts(program.NotEmpty)
	}
	return texts(kept...)
}

func isUnknown(text string) bool { return strings.Contains(text, unknown) }

// either returns a value that is one of two.
func (r *reader) either(a, b value) value {
	if b.block == nil && b.fields == nil && b.listing == nil {
		b.block, b.fields, b.listing = a.block, a.fields, a.listing
	}
	b.ways, b.isList = slices.Clip(b.ways), a.isList || b.isList
	for _, way := range a.ways {
		r.Spend(1 + len(b.ways)/16 + len(way)/16)
		if !slices.ContainsFunc(b.ways, func(other []string) bool { return slices.Equal(way, other) }) {
			b.ways = append(b.ways, way)
		}
	}
	if len(b.ways) > maxWays {
		return texts(tooMany)
	}
	return b
}

// combine applies join to each pair of the ways of two values.
func (r *reader) combine(a, b value, join func(a, b []string) []string) value {
	if len(a.ways)*len(b.ways) > maxWays {
		return texts(tooMany)
	}
	var all value
	for _, left := range a.orEmpty() {
		for _, right := range b.orEmpty() {
			if !r.Spend(1 + size(left) + size(right)) {
				return texts(tooMany)
			}
			all.ways = append(all.ways, join(left, right))
		}
	}
	return all
}

func (v value) orEmpty() [][]string {
	if v.ways == nil {
		return [][]string{nil}
	}
	return v.ways
}

// size is the work of copying some items.
func size(items []string) int {
	total := 0
	for _, item := range items {
		total += 16 + len(item)
	}
	return total / 512
}

// appended returns the items of one value and then those of another.
func (r *reader) appended(a, b value) value {
	if a.ways == nil {
		b.isList = b.isList || a.isList
		return b
	} else if b.ways == nil {
		return a
	}
	all := r.combine(a, b, func(a, b []string) []string { return slices.Concat(a, b) })
	all.listing, all.isList = b.listing, true
	return all
}

// each replaces every item of a value.
func (r *reader) each(v, with value, change func(item string, with []string) []string) value {
	return r.combine(v, with, func(items, with []string) (changed []string) {
		for _, item := range items {
			if r.Spend(1 + len(item)*(1+len(strings.Join(with, "")))/4096) {
				changed = append(changed, change(item, with)...)
			}
		}
		return changed
	})
}

func (r *reader) mapped(v value, change func(string) string) value {
	return r.each(v, value{}, func(item string, _ []string) []string { return []string{change(item)} })
}

func variableKey(name string) string {
	name = strings.ToLower(name)
	if scope, rest, ok := strings.Cut(name, ":"); ok && in("global script local private using variable", scope) {
		name = rest
	}
	if name == "psitem" {
		return "_"
	}
	return name
}

func (r *reader) get(name string) value {
	key := variableKey(name)
	if v, ok := r.variables[key]; ok {
		return v
	}
	if outside, ok := strings.CutPrefix(key, "env:"); ok {
		return texts(r.Place.Getenv(outside))
	}
	switch key {
	case "home":
		return texts(r.Place.Home)
	case "null":
		return texts()
	case "true", "false":
		return texts(key)
	case "profile":
		return texts(path.Join(r.Place.Home, "Documents/PowerShell/Microsoft.PowerShell_profile.ps1"))
	case "pid", "psscriptroot", "pshome":
		return texts(program.NotEmpty)
	}
	if strings.ContainsAny(name, `\/`) || strings.Index(name, ":") == 1 { // ${C:\file} is the file's content
		return r.native(texts("cat", "--", name))
	}
	return texts(unknown)
}

func (r *reader) set(name string, v value) {
	key := variableKey(name)
	if _, noted := r.before[key]; !noted && r.before != nil {
		r.before[key] = r.variables[key]
	}
	r.variables[key] = v
	r.assignments++
}

// perhaps reads a part of the script that may not run. Its variables then have their old values too.
func (r *reader) perhaps(read func()) {
	outer := r.before
	r.before = map[string]value{}
	read()
	changed := r.before
	r.before = outer
	for key, old := range changed {
		if _, noted := outer[key]; !noted && outer != nil {
			outer[key] = old
		}
		r.variables[key] = r.either(old, r.variables[key])
	}
}

// with gives a variable a value for as long as read runs.
func (r *reader) with(key string, v value, read func()) {
	old, wasSet := r.variables[key]
	r.variables[key] = v
	read()
	if r.variables[key] = old; !wasSet {
		delete(r.variables, key)
	}
}
