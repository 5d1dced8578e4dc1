package program

import (
	"slices"
	"strings"
)

// in reports whether word is one of the space-separated words of list.
func in(list, word string) bool {
	if word == "" || !strings.Contains(list, word) {
		return false
	}
	for member := range strings.SplitSeq(list, " ") {
		if member == word {
			return true
		}
	}
	return false
}

// Unbundle splits a word such as -rf into its flags. It returns nil for any other.
func Unbundle(word string) []string {
	letters, ok := strings.CutPrefix(word, "-")
	if !ok || strings.ContainsFunc(letters, func(r rune) bool { return r > 'z' || r == '_' || !isWordByte(byte(r)) }) {
		return nil
	}
	var flags []string
	for _, letter := range letters {
		flags = append(flags, "-"+string(letter))
	}
	return flags
}

func isWordByte(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_'
}

type flag struct{ name, value string }

// options are a program's arguments, sorted into flags and operands.
type options struct {
	flags    []flag
	operands []string
}

// parse reads arguments as getopt does. valued lists the flags that take a value.
func parse(args []string, valued string) options {
	var all options
	for len(args) > 0 {
		next := parseLeading(args, valued)
		all.flags = append(all.flags, next.flags...)
		if len(next.operands) == 0 || next.has("--") {
			all.operands = append(all.operands, next.operands...)
			break
		}
		all.operands, args = append(all.operands, next.operands[0]), next.operands[1:]
	}
	return all
}

// parseLeading is parse for a program whose flags end at its first operand.
func parseLeading(args []string, valued string) options {
	var o options
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		arg := args[0]
		args = args[1:]
		add := func(name, value string, attached bool) {
			if !attached && in(valued, name) && len(args) > 0 {
				value, args = args[0], args[1:]
			}
			o.flags = append(o.flags, flag{name, value})
		}
		if name, value, attached := strings.Cut(arg, "="); arg[1] == '-' || len(name) > 2 && in(valued, name) {
			add(name, value, attached)
			if arg == "--" {
				break
			}
			continue
		}
		for i := 1; i < len(arg); i++ {
			name := "-" + arg[i:i+1]
			if in(valued, name) {
				add(name, arg[i+1:], i+1 < len(arg))
				break
			}
			add(name, "", true)
		}
	}
	o.operands = args
	return o
}

// has reports whether any of the space-separated flags is given.
func (o options) has(names string) bool {
	return slices.ContainsFunc(o.flags, func(f flag) bool { return in(names, f.name) })
}

// values returns the values of the space-separated flags.
func (o options) values(names string) []string {
	var values []string
	for _, f := range o.flags {
		if in(names, f.name) {
			values = append(values, f.value)
		}
	}
	return values
}

// shift returns the first word, or "", and the others.
func shift(words []string) (string, []string) {
	if len(words) == 0 {
		return "", nil
	}
	return words[0], words[1:]
}

func hasWord(words []string, list string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return in(list, word) })
}
