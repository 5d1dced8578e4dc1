package splice

import (
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// The library says where a node starts and never where it ends. The functions
// here work that out, from text that the library has accepted.

// A yamlEntry is a member of a collection, or the root.
type yamlEntry struct {
	start  int // of the key or the dash
	lead   int // where the value's text may begin: after the colon or the dash
	end    int
	value  *yaml.Node
	inFlow bool // whether a block collection cannot stand here
}

// start returns the offset of n, its anchor and tag included.
func (d *yamlDoc) start(n *yaml.Node) int {
	if n.Line > len(d.lines) {
		return len(d.src)
	}
	// Columns count characters. Walking from the last position asked for keeps
	// a document that is all on one line from taking quadratic time.
	c := &d.cursor
	if c.line != n.Line {
		c.line, c.column, c.offset = n.Line, 1, d.lines[n.Line-1]
	}
	for ; c.column < n.Column && c.offset < len(d.src); c.column++ {
		_, size := utf8.DecodeRune(d.src[c.offset:])
		c.offset += size
	}
	for ; c.column > n.Column; c.column-- {
		_, size := utf8.DecodeLastRune(d.src[:c.offset])
		c.offset -= size
	}
	return c.offset
}

// properties returns the end of the anchor and tag of n, or its start.
func (d *yamlDoc) properties(n *yaml.Node) int {
	i := d.start(n)
	count := 0
	if n.Anchor != "" {
		count++
	}
	if n.Style&yaml.TaggedStyle != 0 || n.Kind == yaml.ScalarNode && d.src.at(i) == '!' {
		count++
	}
	for range count {
		i = skipHashTrivia(d.src, i)
		for i < len(d.src) && strings.IndexByte(whiteSpace+",]}", d.src[i]) < 0 {
			i++
		}
	}
	return i
}

// content returns the offset of n past its anchor and tag.
func (d *yamlDoc) content(n *yaml.Node) int { return skipHashTrivia(d.src, d.properties(n)) }

func isFlow(n *yaml.Node) bool { return n.Style&yaml.FlowStyle != 0 }

func isCollection(n *yaml.Node) bool {
	return n.Kind == yaml.MappingNode || n.Kind == yaml.SequenceNode
}

// end returns the end of n, whose text may begin at lead.
func (d *yamlDoc) end(n *yaml.Node, lead int) int {
	switch {
	case isOmitted(n):
		return lead
	case n.Kind == yaml.AliasNode:
		return d.start(n) + 1 + len(n.Value)
	case n.Kind == yaml.ScalarNode:
		return d.scalarEnd(n)
	}
	if f, ok := d.flow(n); ok {
		return f.close + 1
	}
	if n.Kind == yaml.MappingNode {
		return d.pair(n, len(n.Content)/2-1).end
	}
	entries := d.entries(n)
	return entries[len(entries)-1].end
}

func (d *yamlDoc) scalarEnd(n *yaml.Node) int {
	src, i := d.src, d.content(n)
	switch {
	case n.Style&(yaml.DoubleQuotedStyle|yaml.SingleQuotedStyle) != 0:
		mark := src.at(i)
		for i++; i < len(src); i++ {
			if mark == '"' && src[i] == '\\' || mark == '\'' && src.has(i, "''") {
				i++
			} else if src[i] == mark {
				return i + 1
			}
		}
		return len(src)
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		// The blank lines at the end are the scalar's as far as its value has them.
		i = src.lineEnd(d.skipText(src.lineEnd(i), n.Value))
		body := strings.TrimRight(n.Value, whiteSpace)
		lines := strings.Count(strings.TrimSuffix(n.Value[len(body):], "\n"), "\n")
		if body == "" && n.Value != "" {
			lines++
		}
		for range lines {
			i = src.lineEnd(src.nextLine(i))
		}
		return i
	case n.Value == "":
		return d.properties(n)
	}
	return d.skipText(i, n.Value)
}

// skipText steps over the source of an unquoted scalar, which differs from its
// value only in white space.
func (d *yamlDoc) skipText(i int, value string) int {
	for _, c := range []byte(value) {
		if isSpace(c) || isBreak(c) {
			continue
		}
		for i < len(d.src) && d.src[i] != c {
			i++
		}
		i = min(i+1, len(d.src))
	}
	return i
}

// pair returns member i of a mapping.
func (d *yamlDoc) pair(n *yaml.Node, i int) yamlEntry {
	key := n.Content[2*i]
	e := yamlEntry{start: d.start(key), value: n.Content[2*i+1], inFlow: isFlow(n)}
	e.lead = d.end(key, e.start)
	if colon := skipHashTrivia(d.src, e.lead); d.src.at(colon) == ':' {
		e.lead = colon + 1
	}
	if before := d.src.spacesBefore(e.start); d.src.at(before-1) == '?' {
		e.start = before - 1
	}
	e.end = d.end(e.value, e.lead)
	return e
}

// entries returns the members of a collection.
func (d *yamlDoc) entries(n *yaml.Node) []yamlEntry {
	var entries []yamlEntry
	if n.Kind == yaml.MappingNode {
		for i := range len(n.Content) / 2 {
			entries = append(entries, d.pair(n, i))
		}
		return entries
	}
	at := d.properties(n)
	for _, value := range n.Content {
		e := yamlEntry{value: value, inFlow: isFlow(n)}
		if e.inFlow {
			e.start = d.start(value)
			e.lead = e.start
		} else {
			e.start = skipHashTrivia(d.src, at)
			e.lead = min(e.start+1, len(d.src))
		}
		e.end = d.end(value, e.lead)
		entries, at = append(entries, e), e.end
	}
	return entries
}

// flow returns n as a box, if it has brackets: a lone pair in a flow list has none.
func (d *yamlDoc) flow(n *yaml.Node) (flow, bool) {
	if !isFlow(n) {
		return flow{}, false
	}
	b := &box{open: d.content(n)}
	if n.Kind == yaml.MappingNode && d.src.at(b.open) != '{' && len(n.Content) > 0 {
		return flow{}, false
	}
	at := b.open + 1
	for _, e := range d.entries(n) {
		b.items, at = append(b.items, newSpan(e.start, e.end)), e.end
	}
	b.close = skipHashTrivia(d.src, at)
	if d.src.at(b.close) == ',' {
		b.close = skipHashTrivia(d.src, b.close+1)
	}
	b.close = min(b.close, len(d.src)-1)
	return flow{b, d.src, skipHashTrivia}, true
}

// column returns how far i is from the start of its line.
func (d *yamlDoc) column(i int) int { return i - d.src.lineStart(i) }

// pastIndented returns the start of the line after i, or after the comments
// that follow and are indented further than column.
func (d *yamlDoc) pastIndented(i, column int) int {
	i = d.src.nextLine(i)
	for at := d.src.skipSpaces(i); d.src.at(at) == '#' && at-i > column; at = d.src.skipSpaces(i) {
		i = d.src.nextLine(i)
	}
	return i
}

// documentEnd returns the start of the line with the end marker, or the end of
// the text.
func (d *yamlDoc) documentEnd() int {
	for _, i := range d.lines {
		if c := d.src.at(i + 3); d.src.has(i, "...") && (c == 0 || isSpace(c) || isBreak(c)) {
			return i
		}
	}
	return len(d.src)
}
