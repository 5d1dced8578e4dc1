package secret

import (
	"iter"
	"slices"
	"strings"
)

const (
	digits    = "0123456789"
	hexDigits = digits + "abcdefABCDEF"
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	upperCase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isLower(c byte) bool        { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool        { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool       { return isLower(c) || isUpper(c) }
func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }
func isWordByte(c byte) bool     { return isAlphanumeric(c) || c == '_' || c == '-' }

// only reports whether s has no characters but those in set.
func only(s, set string) bool { return strings.Trim(s, set) == "" }

// indexes yields each place where needle starts in text.
func indexes(text, needle string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; ; at += len(needle) {
			i := strings.Index(text[at:], needle)
			if i < 0 || !yield(at+i) {
				return
			}
			at += i
		}
	}
}

// run returns the bytes that start text and are in a class, up to limit of them.
func run(text string, limit int, in func(byte) bool) string {
	n := 0
	for n < min(len(text), limit) && in(text[n]) {
		n++
	}
	return text[:n]
}

// startOfRun returns where the bytes begin that end text and are in a class.
func startOfRun(text string, in func(byte) bool) int {
	n := len(text)
	for n > 0 && in(text[n-1]) {
		n--
	}
	return n
}

// parts yields the runs of letters and digits in text.
func parts(text string) iter.Seq[string] {
	return strings.FieldsFuncSeq(text, func(r rune) bool { return r > 'z' || !isAlphanumeric(byte(r)) })
}

// words splits a name such as X-Api-Key or accessToken, in lower case.
func words(name string) (all []string) {
	for part := range parts(name) {
		start := 0
		for i := 1; i <= len(part); i++ {
			if i == len(part) || isUpper(part[i]) && !isUpper(part[i-1]) {
				all, start = append(all, strings.ToLower(part[start:i])), i
			}
		}
	}
	return all
}

// endsInWord reports whether text ends in a letter or digit that is not the end
// of an escape, such as \n, \u003d, %3D or a terminal's colour.
func endsInWord(text string) bool {
	if code, ok := strings.CutSuffix(text, "m"); ok && strings.HasSuffix(strings.TrimRight(code, digits+";"), "[") {
		return false
	}
	n := len(text)
	at := func(back int, c byte) bool { return n >= back && text[n-back] == c }
	return n > 0 && isAlphanumeric(text[n-1]) && !at(2, '\\') && !at(3, '%') && !at(6, '\\')
}

func endsInEllipsis(rest string) bool {
	return strings.HasPrefix(rest, "...") || strings.HasPrefix(rest, "…")
}

// readsAsName reports whether a run of letters and digits is what a person would
// write: words that can be spoken, and hardly a number.
func readsAsName(part string) bool {
	if len(part) >= 8 && only(part, hexDigits) {
		return false
	}
	all := words(part)
	mixed := part != strings.ToLower(part) && part != strings.ToUpper(part)
	numbers := len(strings.FieldsFunc(part, func(r rune) bool { return !isDigit(byte(r)) }))
	switch {
	case mixed && (numbers > 2 || len(all) > 1 && len(part) < 3*len(all)):
		return false
	case !mixed && len(part) >= 16:
		return false
	case !mixed && strings.ContainsAny(strings.TrimRight(part, digits), digits):
		return len(part) <= 5 // as in api03, x509v3 and k8s
	}
	return !slices.ContainsFunc(all, func(word string) bool {
		word = strings.TrimRight(word, digits)
		consonants := strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune("aeiouy"+digits, r) })
		rare := strings.Count(word, "j") + strings.Count(word, "q") + strings.Count(word, "z")
		return len(word) > 15 || rare > 1 || slices.ContainsFunc(consonants, func(c string) bool { return len(c) > 4 })
	})
}

// isRandom reports whether a run of letters and digits is surely generated, and
// is neither words run together nor a hexadecimal id.
func isRandom(part string) bool {
	changes, lowers, spelt := 0, 0, false
	for i := range len(part) {
		if i > 0 && (isLower(part[i]) != isLower(part[i-1]) || isUpper(part[i]) != isUpper(part[i-1])) {
			changes++
		}
		if lowers++; !isLower(part[i]) {
			lowers = 0
		}
		spelt = spelt || lowers >= 6
	}
	mixed := part != strings.ToLower(part) && part != strings.ToUpper(part) && strings.ContainsAny(part, digits)
	return mixed && changes*5 >= len(part)*2 && (len(part) >= 40 || !spelt)
}

// isFiller reports whether text is what documentation puts in a credential's place.
// Each mark is too long to turn up in a real one by chance.
func isFiller(text string) bool {
	lower := strings.ToLower(text)
	marks := []string{"xxxxxx", "example", "placeholder", "redacted", "changeme", "replace"}
	return strings.HasPrefix(text, "your") || strings.HasPrefix(text, "YOUR") || strings.HasPrefix(text, "Your") ||
		slices.ContainsFunc(marks, func(mark string) bool { return strings.Contains(lower, mark) })
}

// isZeros reports whether zeros stand in for the end of a token.
func isZeros(text string) bool { return strings.HasSuffix(text, "000000000000") }
