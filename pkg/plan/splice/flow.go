package splice

import (
	"bytes"
	"slices"
	"strings"
)

// A span is the extent of a member, key included. It is small because one
// object may have millions.
type span struct{ from, to int32 }

func newSpan(start, end int) span { return span{int32(start), int32(end)} } //nolint:gosec // Parse bounds the size.

func (s span) start() int { return int(s.from) }
func (s span) end() int   { return int(s.to) }

// A box is a bracketed, comma-separated collection: a JSON object or array, a
// TOML inline table or array, or a YAML flow collection.
type box struct {
	open, close int
	items       []span
}

// A flow edits a box in the same way for every format.
type flow struct {
	*box
	src  text
	skip func(text, int) int // skips white space and comments
}

// A style says how collections are written.
type style struct {
	key      func(string) string
	quote    rune
	colon    string // between a key and its value
	gap      string // after a comma, within a line
	pad      string // inside braces, within a line
	unit     string // one level of indentation
	eol      string
	expand   bool // one member to a line
	trailing bool // a comma after the last member, when expanded
}

// value writes a normalized value that begins on a line with the given indentation.
func (s style) value(v any, indent string) string {
	var parts []string
	switch v := v.(type) {
	case Object:
		for _, m := range v {
			parts = append(parts, s.member(m, indent+s.unit))
		}
		return "{" + s.join(parts, indent, s.pad) + "}"
	case []any:
		for _, e := range v {
			parts = append(parts, s.value(e, indent+s.unit))
		}
		return "[" + s.join(parts, indent, "") + "]"
	case string:
		return quote(v, s.quote)
	}
	return scalarText(v)
}

func (s style) member(m Member, indent string) string {
	return s.key(m.Key) + s.colon + s.value(m.Value, indent)
}

func (s style) join(parts []string, indent, pad string) string {
	if len(parts) == 0 {
		return ""
	}
	if !s.expand {
		return pad + strings.Join(parts, ","+s.gap) + pad
	}
	lead := s.eol + indent + s.unit
	return lead + strings.Join(parts, ","+lead) + s.lastComma() + s.eol + indent
}

func (s style) lastComma() string {
	if s.trailing {
		return ","
	}
	return ""
}

// comma returns the offset of the comma after member i, or -1.
func (f flow) comma(i int) int {
	if at := f.skip(f.src, f.items[i].end()); f.src[at] == ',' {
		return at
	}
	return -1
}

// vacant reports whether the box holds neither a member nor a comment.
func (f flow) vacant() bool { return len(f.items) == 0 && f.src.blank(f.open+1, f.close) }

// placeholder returns the mark that restores the box at p, if it is vacant.
func (f flow) placeholder(p Path) []mark {
	if !f.vacant() {
		return nil
	}
	return []mark{{Path: p, Was: string(f.src[f.open : f.close+1])}}
}

// append adds a last member, which write spells in a style and for an indentation.
func (f flow) append(s style, write func(s style, indent string) string) []edit {
	if len(f.items) == 0 {
		return []edit{f.first(s, write)}
	}
	last := len(f.items) - 1
	after, before, behind := f.items[last].end(), ",", ""
	if comma := f.comma(last); comma >= 0 {
		after, before, behind = comma+1, "", ","
	}
	if !f.src.startsLine(f.items[last].start()) {
		s.expand = false
		return []edit{insert(after, before+s.gap+write(s, "")+behind)}
	}
	indent := f.src.indent(f.items[last].start())
	at, _ := f.pastComments(after)
	return []edit{insert(after, before), insert(at, s.eol+indent+write(s, indent)+behind)}
}

func (f flow) first(s style, write func(style, string) string) edit {
	at, endsLine := f.pastComments(f.open + 1)
	if !endsLine && at > f.open+1 {
		s.expand = false
		return insert(at, " "+write(s, ""))
	}
	var outer string
	if endsLine || s.expand {
		outer = f.src.indent(f.open)
	}
	member := write(s, outer+s.unit)
	if endsLine {
		return insert(at, s.eol+outer+s.unit+member+s.lastComma())
	}
	if f.src[f.open] == '[' {
		s.pad = ""
	}
	return edit{at, f.close, s.join([]string{member}, outer, s.pad)}
}

// pastComments returns the end of the last comment between i and the closing
// bracket, or i if there is none, and whether a line ends after that.
func (f flow) pastComments(i int) (at int, endsLine bool) {
	at = i + len(bytes.TrimRight(f.src[i:f.close], whiteSpace))
	endsLine = bytes.ContainsAny(f.src[at:f.close], "\r\n")
	if endsLine && at > i {
		at = f.src.lineEnd(at)
	}
	return at, endsLine
}

// remove is the inverse of append, for any member. It keeps every comment
// outside the member.
func (f flow) remove(i int) []edit {
	var edits []edit
	start, end := f.items[i].start(), f.items[i].end()
	switch comma := f.comma(i); {
	case comma >= 0 && f.src.blank(end, comma):
		end = comma + 1
	case comma >= 0:
		edits = append(edits, cut(comma, comma+1))
	case i > 0:
		comma = f.comma(i - 1)
		edits = append(edits, cut(comma, comma+1))
	}
	lead, rest := f.src.spacesBefore(start), f.src.skipSpaces(end)
	endsLine := isBreak(f.src[rest])
	if f.src.startsLine(start) {
		lead = f.src.breakBefore(lead)
		if !endsLine && (rest != f.close || f.inComment(i, lead)) {
			lead, end = start, rest
		}
	} else if i == 0 && len(f.items) > 1 && !endsLine {
		lead, end = start, rest
	}
	return append(edits, cut(lead, end))
}

// inComment reports whether text put at offset at, which lies before member i,
// would become part of a line comment.
func (f flow) inComment(i, at int) bool {
	from := f.open + 1
	if i > 0 {
		from = f.comma(i-1) + 1
	}
	gap := append(slices.Clone(f.src[from:at]), 'x')
	return f.skip(gap, 0) == len(gap)
}
