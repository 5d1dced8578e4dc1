package splice

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

const (
	bom        = "\ufeff"
	whiteSpace = " \t\r\n"
)

// A text is a document's bytes, with the arithmetic of lines on offsets.
type text []byte

// An edit puts new text in place of the bytes from start to end.
type edit struct {
	start, end int
	text       string
}

func insert(at int, s string) edit { return edit{at, at, s} }
func cut(start, end int) edit      { return edit{start, end, ""} }

// apply returns a copy of t[start:end] with the edits made. They must lie in
// that range; where they overlap, the bytes are removed once.
func (t text) apply(start, end int, edits []edit) text {
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	out := make(text, 0, end-start+512)
	for _, e := range edits {
		out = append(out, t[start:max(start, e.start)]...)
		out = append(out, e.text...)
		start = max(start, e.end)
	}
	return append(out, t[start:end]...)
}

// at returns the byte at i, or 0 outside the text.
func (t text) at(i int) byte {
	if uint(i) < uint(len(t)) {
		return t[i]
	}
	return 0
}

func (t text) has(i int, s string) bool {
	return i+len(s) <= len(t) && string(t[i:i+len(s)]) == s
}

// bomLen returns the length of the byte order mark, if there is one.
func (t text) bomLen() int {
	if t.has(0, bom) {
		return len(bom)
	}
	return 0
}

// eol returns the ending of the first line.
func (t text) eol() string {
	if i := bytes.IndexByte(t, '\n'); t.at(i-1) == '\r' {
		return "\r\n"
	}
	return "\n"
}

func isBreak(c byte) bool { return c == '\n' || c == '\r' }
func isSpace(c byte) bool { return c == ' ' || c == '\t' }

func (t text) lineStart(i int) int {
	for i > 0 && !isBreak(t[i-1]) {
		i--
	}
	return i
}

// lineEnd returns the offset of the next line ending, or the end of the text.
func (t text) lineEnd(i int) int {
	for i < len(t) && !isBreak(t[i]) {
		i++
	}
	return i
}

func (t text) nextLine(i int) int {
	i = t.lineEnd(i)
	if t.has(i, "\r\n") {
		return i + 2
	}
	return min(i+1, len(t))
}

// breakBefore steps back over the line ending before i, if there is one.
func (t text) breakBefore(i int) int {
	if t.at(i-1) == '\n' {
		i--
	}
	if t.at(i-1) == '\r' {
		i--
	}
	return i
}

func (t text) skipSpaces(i int) int {
	for isSpace(t.at(i)) {
		i++
	}
	return i
}

func (t text) spacesBefore(i int) int {
	for isSpace(t.at(i - 1)) {
		i--
	}
	return i
}

// startsLine reports whether only indentation comes before i on its line.
func (t text) startsLine(i int) bool {
	i = t.spacesBefore(i)
	return i == 0 || isBreak(t[i-1])
}

// indent returns the indentation of the line that holds i.
func (t text) indent(i int) string {
	i = t.lineStart(i)
	return string(t[i:t.skipSpaces(i)])
}

func (t text) blank(start, end int) bool { return len(bytes.TrimLeft(t[start:end], whiteSpace)) == 0 }

// unterminated reports whether the last line lacks a line ending.
func (t text) unterminated() bool { return len(t) > t.bomLen() && !isBreak(t[len(t)-1]) }

// insertLines inserts whole lines at the start of a line or the end of the
// text. A text with no final line ending stays without one.
func (t text) insertLines(at int, lines string) edit {
	if at == len(t) && t.unterminated() {
		return insert(at, t.eol()+lines)
	}
	return insert(at, lines+t.eol())
}

// cutLines is the inverse of insertLines, for the lines from start to end.
func (t text) cutLines(start, end int) edit {
	if end == len(t) && t.unterminated() {
		start = t.breakBefore(start)
	}
	return cut(start, end)
}

// cutEntry removes the entry from start to end with its lines. A comment after
// an entry of one line is not inside it, and stays.
func (t text) cutEntry(start, end int) edit {
	if rest := t.skipSpaces(end); t.at(rest) == '#' && t.lineEnd(start) > end {
		return cut(start, rest)
	}
	return t.cutLines(t.lineStart(start), t.nextLine(end))
}

// skipHashTrivia skips white space and the comments of TOML and YAML.
func skipHashTrivia(t text, i int) int {
	for {
		switch c := t.at(i); {
		case c == '#':
			i = t.lineEnd(i)
		case isSpace(c) || isBreak(c):
			i++
		default:
			return i
		}
	}
}

func (t text) line(i int) int { return 1 + bytes.Count(t[:i], []byte{'\n'}) }

func (t text) errorAt(i int, cause string) *Error {
	i = min(i, len(t))
	start := min(i, max(t.lineStart(i), t.bomLen()))
	return &Error{Line: t.line(i), Column: 1 + utf8.RuneCount(t[start:i]), Cause: cause}
}
