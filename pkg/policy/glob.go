package policy

import (
	"path"
	"strings"
)

// A match is how surely a condition holds. What only may hold can make a decision
// stricter, and never looser.
type match int

const (
	no match = iota
	maybe
	yes
)

func surely(holds bool) match {
	if holds {
		return yes
	}
	return no
}

func (m match) not() match { return yes - m }

const wildcards = `*?[\`

// glob is path.Match in which a slash is a character like any other.
func glob(pattern, text string) bool {
	if !strings.ContainsAny(pattern, wildcards) {
		return pattern == text
	}
	const slash = "\uE001"
	ok, _ := path.Match(strings.ReplaceAll(pattern, "/", slash), strings.ReplaceAll(text, "/", slash)) // checked at load
	return ok
}

func validGlob(pattern string) bool {
	_, err := path.Match(pattern, "")
	return err == nil
}

// foldCase also maps the letters, such as ſ, that only upper-casing makes ASCII.
func foldCase(text string) string { return strings.ToLower(strings.ToUpper(text)) }

// anyGlob matches text, which some servers would take in another case too.
func anyGlob(patterns []string, text string) match {
	best := no
	for _, pattern := range patterns {
		if glob(pattern, text) {
			return yes
		} else if glob(foldCase(pattern), foldCase(text)) {
			best = maybe
		}
	}
	return best
}

// foldGlob is Fold for a pattern.
func foldGlob(pattern string) string {
	var out strings.Builder
	inClass := false
	for _, r := range pattern {
		switch {
		case r == '\\':
		case r == '*' || r == '?' || r == '[' || inClass:
			inClass = r != ']' && (inClass || r == '[')
			out.WriteRune(r)
		default:
			out.WriteString(Fold(string(r)))
		}
	}
	return out.String()
}

// anyCompletion matches a name of which only the start is known.
func anyCompletion(patterns []string, start string) match {
	best := no
	for _, pattern := range patterns {
		head, open := pattern, false
		if i := strings.IndexAny(pattern, wildcards); i >= 0 {
			head, open = pattern[:i], true
		}
		switch {
		case strings.HasSuffix(pattern, "*") && glob(pattern, start):
			return yes
		case strings.HasPrefix(head, start), open && strings.HasPrefix(start, head):
			best = maybe
		}
	}
	return best
}
