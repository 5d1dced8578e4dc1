package secret

import (
	"iter"
	"strings"
)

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

// only reports whether s has no characters but those in set.
func only(s, set string) bool { return strings.Trim(s, set) == "" }
