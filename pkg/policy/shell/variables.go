package shell

import (
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"
)

// A value is one that a variable may have. The zero value is whatever it had outside the script.
type value = expand.Variable

// failedCd holds the folders that the script is in if a cd failed. No variable can have this name.
const failedCd = "failed cd"

func str(text string) value { return value{Set: true, Kind: expand.String, Str: text} }

func list(items []string) value { return value{Set: true, Kind: expand.Indexed, List: items} }

func same(a, b value) bool { return a.Set == b.Set && a.Str == b.Str && slices.Equal(a.List, b.List) }

// variables hold every value that each variable may have at one point of a script. A branch logs
// what it replaces, so its cost is that of its own assignments, however many variables there are.
type variables struct {
	values      map[string][]value
	replaced    map[string][]value // by the innermost branch; nil outside any
	isList      map[string]bool    // it was last assigned its own value and more words
	assignments int
	spend       func(int) bool
}

func (v *variables) set(name string, values ...value) {
	if _, logged := v.replaced[name]; !logged && v.replaced != nil {
		v.replaced[name] = v.values[name]
	}
	v.values[name] = values
}

func (v *variables) setArguments(args []string) {
	v.set("@", list(args))
	v.set("*", list(args))
	for i := range 9 {
		if i < len(args) {
			v.set(strconv.Itoa(i+1), str(args[i]))
		} else {
			v.set(strconv.Itoa(i + 1))
		}
	}
}

// subshell calls read and undoes its assignments. It returns the values that they left.
func (v *variables) subshell(read func()) map[string][]value {
	outer := v.replaced
	v.replaced = map[string][]value{}
	read()
	changed := v.replaced
	for name, before := range changed {
		changed[name], v.values[name] = v.values[name], before
	}
	v.replaced = outer
	v.spend(len(changed))
	return changed
}

// perhaps reads what may or may not run.
func (v *variables) perhaps(read func()) {
	v.either(2, func(i int) {
		if i == 1 {
			read()
		}
	})
}

// either reads n branches of which one runs. Afterwards a variable has the values of them all.
func (v *variables) either(n int, read func(i int)) {
	after, setBy := map[string][]value{}, map[string]int{}
	for i := 0; i < n && v.spend(1); i++ {
		for name, values := range v.subshell(func() { read(i) }) {
			after[name] = append(after[name], orOutside(values)...)
			setBy[name]++
		}
	}
	for name, values := range after {
		if setBy[name] < n {
			values = slices.Concat(orOutside(v.values[name]), values)
		}
		values = v.distinct(values)
		if len(values) > maxListValues && v.isList[name] {
			values = []value{values[0], allWords(values)}
		}
		v.set(name, values...)
	}
}

func orOutside(values []value) []value {
	if values == nil {
		return []value{{}}
	}
	return values
}

// maxListValues is how many values a list that branches add to may have. They double with each
// branch, so past this one list of all their words stands for them.
const maxListValues = 16

func allWords(values []value) value {
	var words []string
	seen, isArray := map[string]bool{}, false
	for _, each := range values {
		isArray = isArray || each.Kind == expand.Indexed
		for _, word := range slices.Concat(each.List, strings.Fields(each.Str)) {
			if !seen[word] {
				seen[word], words = true, append(words, word)
			}
		}
	}
	if isArray {
		return list(words)
	}
	return str(strings.Join(words, " "))
}

func (v *variables) distinct(values []value) []value {
	type key struct {
		set       bool
		str, list string
	}
	seen := map[key]bool{}
	values = slices.DeleteFunc(values, func(each value) bool {
		k := key{each.Set, each.Str, strings.Join(each.List, "\x00")}
		repeated := seen[k]
		seen[k] = true
		v.spend((len(k.str) + len(k.list)) / 4096)
		return repeated
	})
	v.spend(len(values) / 8)
	if len(values) == 1 && !values[0].Set {
		return nil
	}
	return values
}
