package policy

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"ccp/pkg/base/tomltable"
)

// An Error is a fault in a policy file.
type Error = tomltable.Error

type table = tomltable.Table

// members returns a list's members, or a single value as a list.
func members(t table, key string) []any {
	list, isList := t.Values[key].([]any)
	switch {
	case isList && len(list) == 0:
		t.Fail(key, "%s is an empty list", key)
	case !isList && t.Has(key):
		return []any{t.Values[key]}
	}
	return list
}

// texts reads one string or a list of them.
func texts(t table, key string) []string {
	var list []string
	for _, member := range members(t, key) {
		text, _ := member.(string)
		if strings.TrimSpace(text) == "" {
			t.Fail(key, "%s must be a string that is not empty, or a list of them", key)
			continue
		}
		if visible(text) == "" {
			t.Warn(key, "%s has %+q, which holds only invisible characters", key, text)
		}
		list = append(list, text)
	}
	return list
}

func checkGlob(t table, key, pattern string) {
	if !validGlob(pattern) {
		t.Fail(key, `%s has the malformed pattern %q; write \\[ for a plain bracket`, key, pattern)
	}
}

// plainSpaces undoes what pasting from a web page leaves in a pattern: invisible characters go, and
// special spaces become plain ones or, at either end, go too.
func plainSpaces(pattern string) string { return cmp.Or(visible(pattern), pattern) }

func visible(pattern string) string {
	if utf8.RuneCountInString(pattern) == len(pattern) {
		return pattern
	}
	plain := strings.Map(func(r rune) rune {
		switch {
		case r <= unicode.MaxASCII:
		case unicode.IsSpace(r):
			return ' '
		case unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point):
			return -1
		}
		return r
	}, pattern)
	if plain == pattern {
		return pattern
	}
	return strings.TrimSpace(plain)
}

// globs reads patterns of names.
func globs(t table, key string) []string {
	patterns := texts(t, key)
	for i, pattern := range patterns {
		patterns[i] = plainSpaces(pattern)
		checkGlob(t, key, pattern)
		if strings.Contains(pattern, "{") && strings.Contains(pattern, ",") {
			t.Fail(key, "%s has the pattern %q, but braces are no wildcard; write a list", key, pattern)
		}
	}
	return patterns
}

func isException(pattern string) bool { return strings.HasPrefix(pattern, "!") }

func warnOfOnlyExceptions(t table, key string, patterns []string) {
	if patterns != nil && !slices.ContainsFunc(patterns, func(p string) bool { return !isException(p) }) {
		t.Warn(key, "%s has only exceptions, so the rule can never match; "+
			"put each in the list of the patterns that it is an exception to", key)
	}
}
