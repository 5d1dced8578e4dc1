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
	first := firstWildcard(pattern)
	if first < 0 {
		return pattern == text
	} else if !strings.HasPrefix(text, pattern[:first]) {
		return false
	} else if rest := pattern[first+1:]; pattern[first] == '*' && firstWildcard(rest) < 0 {
		return strings.HasSuffix(text[first:], rest)
	}
	const slash = "\uE001"
	pattern, text = strings.ReplaceAll(pattern, "/", slash), strings.ReplaceAll(text, "/", slash)
	ok, _ := path.Match(pattern, text) // checked at load
	return ok
}

func firstWildcard(pattern string) int {
	for i := range len(pattern) {
		if b := pattern[i]; b == '*' || b == '?' || b == '[' || b == '\\' {
			return i
		}
	}
	return -1
}

const maxAlternatives = 10_000

// braces finds the first innermost {a,b} in a pattern. Braces with no comma are plain text.
func braces(pattern string) (before, choices, after string, ok bool) {
	for from := 0; ; {
		end := strings.IndexByte(pattern[from:], '}')
		if end < 0 {
			return "", "", "", false
		}
		end += from
		start := from + strings.LastIndexByte(pattern[from:end], '{')
		if start >= from && strings.Contains(pattern[start:end], ",") {
			return pattern[:start], pattern[start+1 : end], pattern[end+1:], true
		}
		from = end + 1
	}
}

// countAlternatives returns how many patterns the braces stand for, or a number past the limit.
func countAlternatives(pattern string) int {
	count := 1
	for before, choices, after, ok := braces(pattern); ok && count <= maxAlternatives; {
		count *= strings.Count(choices, ",") + 1
		before, choices, after, ok = braces(before + after)
	}
	return count
}

// anyAlternative reports whether test holds for one of the patterns that the braces stand for.
func anyAlternative(pattern string, test func(string) bool) bool {
	before, choices, after, ok := braces(pattern)
	if !ok {
		return test(pattern)
	}
	for choice := range strings.SplitSeq(choices, ",") {
		if anyAlternative(before+choice+after, test) {
			return true
		}
	}
	return false
}

func validGlob(pattern string) bool {
	if !strings.ContainsAny(pattern, `[\`) {
		return true
	}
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
