package splice

import (
	"slices"
	"strings"
)

// style keeps to TOML 1.0, where an inline table is on one line.
func (d *tomlDoc) style() style {
	return style{
		key:   func(key string) string { return tomlKey(Path{key}) },
		quote: '"', colon: " = ", gap: " ", pad: " ", unit: "  ", eol: d.src.eol(),
	}
}

func (d *tomlDoc) flow(b *box) flow { return flow{b, d.src, skipHashTrivia} }

func (d *tomlDoc) pairText(key Path, v any) string {
	return tomlKey(key) + " = " + d.style().value(v, "")
}

func (d *tomlDoc) section(header string, table Object) string {
	lines := []string{header}
	for _, m := range table {
		lines = append(lines, d.pairText(Path{m.Key}, m.Value))
	}
	return strings.Join(lines, d.src.eol())
}

// sections spells a table, or a list of tables, with headers. It returns "" for
// any other value.
func (d *tomlDoc) sections(p Path, v any) string {
	if table, ok := v.(Object); ok {
		return d.section("["+tomlKey(p)+"]", table)
	}
	list, _ := v.([]any)
	var parts []string
	for _, e := range list {
		table, ok := e.(Object)
		if !ok {
			return ""
		}
		parts = append(parts, d.section("[["+tomlKey(p)+"]]", table))
	}
	return strings.Join(parts, d.src.eol()+d.src.eol())
}

// with returns the whole text with the edits made.
func (d *tomlDoc) with(edits []edit) text {
	return slices.Insert(d.src.apply(0, len(d.src), edits), 0, d.bom...)
}

// edited returns the document after the edits, or nil if it is not valid.
func (d *tomlDoc) edited(edits ...edit) *tomlDoc {
	next, err := parseTOML(d.with(edits))
	if err != nil {
		return nil
	}
	return next
}

// become makes next the document, if it passes the proof.
func (d *tomlDoc) become(next *tomlDoc, p Path, c claim) error {
	if next == nil || !proves(d.root(), next.root(), p, c) {
		return unproved(d, p)
	}
	*d = *next
	return nil
}

func (d *tomlDoc) add(p Path, have int, v any) ([]mark, error) {
	edits, marks := d.addition(p, have, v)
	return marks, d.become(d.edited(edits...), p, isValue(v))
}

func (d *tomlDoc) addition(p Path, have int, v any) ([]edit, []mark) {
	// An inline table is closed to every other statement.
	if s, ok := d.last(func(s tomlStmt) bool { return s.box != nil && p[:have].under(s.path) }); ok {
		f, member := d.flow(s.box), d.pairText(p[len(s.path):have+1], nest(p[have+1:], v))
		edits := f.append(d.style(), func(style, string) string { return member })
		return edits, append(madeParents(p, have), f.placeholder(s.path)...)
	}
	if lines := d.sections(p, v); lines != "" {
		return []edit{d.insertSection(p[:have], lines)}, nil
	}
	parent, _ := p.split()
	if s, ok := d.last(func(s tomlStmt) bool {
		return !s.header && s.inside == nil && s.base <= len(parent) && s.path.under(parent)
	}); ok {
		return []edit{d.src.insertLines(d.src.nextLine(s.end), d.src.indent(s.start)+d.pairText(p[s.base:], v))}, nil
	}
	pair := d.pairText(p[len(parent):], v)
	if len(parent) == 0 {
		return []edit{d.src.insertLines(d.top(), pair)}, nil
	}
	if s, ok := d.exactly(parent); ok {
		return []edit{d.src.insertLines(d.src.nextLine(s.end), pair)}, nil
	}
	lines := d.sections(parent, Object{{p[len(parent)], v}})
	return []edit{d.insertSection(p[:have], lines)}, []mark{{Path: parent, Made: true}}
}

// top returns the place for the first pair of the root table: before the first
// header and the comments that lead it, but after a #:schema directive.
func (d *tomlDoc) top() int {
	if len(d.stmts()) == 0 {
		return len(d.src)
	}
	at := d.stmts()[0].start
	for _, wantComment := range []bool{true, false} {
		for at > 0 {
			above := d.src.lineStart(d.src.breakBefore(at))
			if d.src.blank(above, at) == wantComment || d.src.has(above, "#:") {
				break
			}
			at = above
		}
	}
	return at
}

// insertSection puts a blank line and a section after the last section below
// near, or else at the end.
func (d *tomlDoc) insertSection(near Path, lines string) edit {
	at := len(d.src)
	if s, ok := d.last(func(s tomlStmt) bool { return s.header && len(near) > 0 && s.path.under(near) }); ok {
		// Comments that trail that section stay with it, unless they lead the next.
		at = d.src.nextLine(s.end)
		past := at
		for d.src.at(d.src.skipSpaces(past)) == '#' {
			past = d.src.nextLine(past)
		}
		if d.src.blank(past, d.src.lineEnd(past)) {
			at = past
		}
	}
	if len(d.src) > 0 {
		lines = d.src.eol() + lines
	}
	return d.src.insertLines(at, lines)
}

// cutSection is the inverse of insertSection.
func (d *tomlDoc) cutSection(s tomlStmt) edit {
	start, end := s.start, d.src.nextLine(s.end)
	if above := d.src.breakBefore(start); start > 0 && d.src.lineStart(above) == above {
		start = above
	} else if start == 0 && isBreak(d.src.at(end)) {
		end = d.src.nextLine(end)
	}
	return d.src.cutLines(start, end)
}

// standalone returns the statements at and below p that are not part of another such statement.
func (d *tomlDoc) standalone(p Path) []tomlStmt {
	var found []tomlStmt
	for _, s := range d.stmts() {
		if s.path.under(p) && (s.header || s.base < len(p)) {
			found = append(found, s)
		}
	}
	return found
}

// without returns the document less the statements at and below p, but for the
// first keep of those that stand alone, or nil if that is not valid.
func (d *tomlDoc) without(p Path, keep int) *tomlDoc {
	for d != nil {
		found := d.standalone(p)
		if len(found) <= keep {
			break
		}
		// One at a time, because neighbours share commas and blank lines.
		switch s := found[len(found)-1]; {
		case s.header:
			d = d.edited(d.cutSection(s))
		case s.inside != nil:
			d = d.edited(d.flow(s.inside).remove(s.index)...)
		default:
			d = d.edited(d.src.cutEntry(s.start, s.end))
		}
	}
	return d
}

func (d *tomlDoc) push(p Path, v any) ([]mark, error) {
	_, n := d.shape(p)
	c := isSpliced(d.root(), p, n, n, v)
	if s, ok := d.exactly(p); ok {
		f := d.flow(s.box)
		edits := f.append(d.style(), func(s style, _ string) string { return s.value(v, "") })
		return f.placeholder(p), d.become(d.edited(edits...), p, c)
	}
	return nil, d.become(d.edited(d.insertSection(p, d.sections(p, []any{v}))), p, c)
}

func (d *tomlDoc) put(p Path, i int, v any) error {
	if i == whole {
		return d.become(d.replaced(p, v), p, isValue(v))
	}
	c := isSpliced(d.root(), p, i, i+1, v)
	if s, ok := d.exactly(p); ok {
		item := s.box.items[i]
		return d.become(d.edited(edit{item.start(), item.end(), d.style().value(v, "")}), p, c)
	}
	return d.become(d.resection(element(p, i), d.sections(p, []any{v})), p, c)
}

// replaced returns the document with v in place of the value at p.
func (d *tomlDoc) replaced(p Path, v any) *tomlDoc {
	s, _ := d.first(func(s tomlStmt) bool { return s.path.under(p) })
	if !s.header && len(s.path) == len(p) {
		return d.edited(edit{s.value, s.end, d.style().value(v, "")})
	}
	if lines := d.sections(p, v); s.header && lines != "" {
		return d.resection(p, lines)
	}
	if !s.header {
		// Dotted keys give way to one pair, where the first of them was.
		d = d.without(p, 1)
		if d == nil {
			return nil
		}
		return d.edited(edit{s.start, s.end, d.pairText(p[s.base:], v)})
	}
	d = d.without(p, 0)
	if d == nil {
		return nil
	}
	have := len(p) - 1
	for k, _ := d.shape(p[:have]); k == absent; k, _ = d.shape(p[:have]) {
		have--
	}
	edits, _ := d.addition(p, have, v)
	return d.edited(edits...)
}

// resection puts lines in place of the first section at or below p, and removes
// the others.
func (d *tomlDoc) resection(p Path, lines string) *tomlDoc {
	d = d.without(p, 1)
	if d == nil {
		return nil
	}
	s, _ := d.first(func(s tomlStmt) bool { return s.path.under(p) })
	return d.edited(edit{s.start, d.src.lineEnd(s.end), lines})
}

func (d *tomlDoc) drop(p Path, i int) error {
	if i == whole {
		return d.become(d.without(p, 0), p, isGone)
	}
	c := isSpliced(d.root(), p, i, i+1)
	if s, ok := d.exactly(p); ok {
		return d.become(d.edited(d.flow(s.box).remove(i)...), p, c)
	}
	// Later elements take the number of one that goes, so its header goes last.
	next := d.without(element(p, i), 1)
	if next != nil {
		s, _ := next.exactly(element(p, i))
		next = next.edited(next.cutSection(s))
	}
	return d.become(next, p, c)
}

func (d *tomlDoc) tidy(m mark) bool {
	s, ok := d.exactly(m.Path)
	switch {
	case !ok:
		return false
	case s.header:
		// The table may live on through its subtables.
		was, _ := d.get(m.Path)
		c := isValue(was)
		if isEmpty(was) {
			c = isGone
		}
		return m.Made && s.pairs == 0 && !slices.Contains(d.src[s.end:d.src.lineEnd(s.end)], '#') &&
			d.become(d.edited(d.cutSection(s)), m.Path, c) == nil
	case s.box == nil || !d.flow(s.box).vacant():
		return false
	case m.Made:
		return d.drop(m.Path, whole) == nil
	}
	was, _ := d.get(m.Path)
	return d.become(d.edited(edit{s.value, s.end, m.Was}), m.Path, isValue(was)) == nil
}
