package splice

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A yamlSpot is where a value is written: an entry, as member index of parent.
// The index is -1 if the parent does not itself have the key.
type yamlSpot struct {
	yamlEntry
	parent *yaml.Node
	index  int
}

// locate finds the text of the value at p. It refuses a path whose text is
// shared with other values or is ambiguous.
func (d *yamlDoc) locate(p Path) (yamlSpot, error) {
	spot := yamlSpot{yamlEntry: yamlEntry{value: d.node, inFlow: true}}
	if len(p) == 0 {
		spot.start = d.start(d.node)
		spot.lead, spot.end = spot.start, d.end(d.node, spot.start)
	}
	for n, key := range p {
		if err := d.checkOwn(spot, p[:n]); err != nil {
			return spot, err
		}
		spot.parent, spot.index = spot.value, -1
		for i := 0; i < len(spot.parent.Content); i += 2 {
			if k := spot.parent.Content[i]; target(k).Value == key && !isMerge(k) {
				if spot.index >= 0 {
					return spot, nodeError(k, fmt.Sprintf("%s appears twice", p[:n+1]))
				}
				spot.index, spot.value = i/2, spot.parent.Content[i+1]
			}
		}
	}
	if len(p) > 0 && spot.index >= 0 {
		spot.yamlEntry = d.pair(spot.parent, spot.index)
	}
	return spot, nil
}

// checkOwn refuses to edit inside a value that is written somewhere else.
func (d *yamlDoc) checkOwn(spot yamlSpot, p Path) error {
	if spot.index < 0 {
		return nodeError(spot.parent,
			fmt.Sprintf("%s comes from a merge key, and editing it would change other values", p))
	}
	if spot.value.Kind == yaml.AliasNode {
		return nodeError(spot.value, fmt.Sprintf("%s is an alias, and editing it would change other values", p))
	}
	return nil
}

// container is locate for a value whose members are to be edited.
func (d *yamlDoc) container(p Path) (yamlSpot, error) {
	spot, err := d.locate(p)
	if err == nil {
		err = d.checkOwn(spot, p)
	}
	return spot, err
}

// try makes the first of several ways to do an edit that passes the proof.
func (d *yamlDoc) try(p Path, c claim, ways ...[]edit) error {
	for _, edits := range ways {
		next, err := parseYAML(slices.Concat(d.bom, d.src.apply(0, len(d.src), edits)))
		if err == nil && proves(d.root, next.root, p, c) {
			*d = *next
			return nil
		}
	}
	return unproved(d, p)
}

func (d *yamlDoc) add(p Path, have int, v any) ([]mark, error) {
	added, marks := Object{{p[have], nest(p[have+1:], v)}}, madeParents(p, have)
	if d.node == nil {
		return marks, d.try(p, isValue(v), []edit{d.src.insertLines(d.documentEnd(), d.style(nil).block(added, ""))})
	}
	spot, err := d.container(p[:have])
	if err != nil {
		return nil, err
	}
	ways, more := d.extension(p[:have], spot, added)
	return append(marks, more...), d.try(p, isValue(v), ways...)
}

func (d *yamlDoc) push(p Path, v any) ([]mark, error) {
	spot, err := d.container(p)
	if err != nil {
		return nil, err
	}
	_, n := d.shape(p)
	ways, marks := d.extension(p, spot, []any{v})
	return marks, d.try(p, isSpliced(d.root, p, n, n, v), ways...)
}

// isPlaceholder reports whether e is null or an empty collection, and can be
// overwritten without losing a comment or an anchor.
func (d *yamlDoc) isPlaceholder(e yamlEntry) bool {
	return len(e.value.Content) == 0 && e.value.Anchor == "" && !slices.Contains(d.src[e.lead:e.end], '#')
}

// extension returns the ways to add the one member of added to the collection
// or null at p.
func (d *yamlDoc) extension(p Path, spot yamlSpot, added any) ([][]edit, []mark) {
	n, s := spot.value, d.style(spot.value)
	if d.isPlaceholder(spot.yamlEntry) {
		marks := []mark{{Path: p, Was: string(d.src[spot.lead:spot.end])}}
		if spot.inFlow {
			return [][]edit{{d.inline(spot.yamlEntry, s.value(added, ""))}}, marks
		}
		column := d.column(spot.start)
		lines := d.src.insertLines(d.pastIndented(spot.end, column), s.below(added, spaces(column)))
		return [][]edit{{cut(spot.lead, spot.end), lines}}, marks
	}
	if !isCollection(n) {
		start := min(d.content(n), spot.end)
		was := mark{Path: p, Was: string(d.src[start:spot.end])}
		if start == spot.end {
			return [][]edit{{insert(start, " "+s.value(added, ""))}}, []mark{was}
		}
		return [][]edit{{{start, spot.end, s.value(added, "")}}}, []mark{was}
	}
	if f, ok := d.flow(n); ok {
		member := s.value(added, "")
		member = member[1 : len(member)-1]
		return [][]edit{f.append(s.style, func(style, string) string { return member })}, f.placeholder(p)
	}

	entries := d.entries(n)
	last := entries[len(entries)-1]
	column := d.column(last.start)
	lines, at := s.block(added, spaces(column)), d.documentEnd()
	if len(p) > 0 {
		at = d.pastIndented(last.end, column)
	}
	// A block scalar that ends the file without a line ending would gain one
	// from anything put after it, so the second way goes before its entry.
	before := d.src.lineStart(last.start)
	if len(entries) > 1 {
		before = d.pastIndented(entries[len(entries)-2].end, column)
	}
	return [][]edit{{d.src.insertLines(at, lines)}, {d.src.insertLines(before, lines)}}, nil
}

// inline puts flow text in place of the value of e.
func (d *yamlDoc) inline(e yamlEntry, s string) edit {
	if e.lead > e.start {
		s = " " + s
	}
	return edit{e.lead, e.end, s}
}

func (d *yamlDoc) put(p Path, i int, v any) error {
	if i != whole {
		spot, err := d.container(p)
		if err != nil {
			return err
		}
		e := d.entries(spot.value)[i]
		return d.try(p, isSpliced(d.root, p, i, i+1, v), d.overwrite(e, d.style(spot.value), yamlStyle.afterDash, v))
	}
	spot, err := d.locate(p)
	if err != nil {
		return err
	}
	if spot.index < 0 { // inherited, so override it
		_, err := d.add(p, len(p)-1, v)
		return err
	}
	return d.try(p, isValue(v), d.overwrite(spot.yamlEntry, d.style(spot.parent), yamlStyle.afterColon, v))
}

func (d *yamlDoc) overwrite(e yamlEntry, s yamlStyle, block func(yamlStyle, any, string) string, v any) []edit {
	if e.inFlow {
		return []edit{d.inline(e, s.value(v, ""))}
	}
	return []edit{{e.lead, e.end, block(s, v, spaces(d.column(e.start)))}}
}

func (d *yamlDoc) drop(p Path, i int) error {
	holder, c := p, claim(nil)
	if i == whole {
		spot, err := d.locate(p)
		if err != nil {
			return err
		}
		if spot.index < 0 {
			return d.checkOwn(spot, p)
		}
		holder, i, c = p[:len(p)-1], spot.index, isGone
		if inherited, ok := d.inherited(spot, p[len(p)-1]); ok {
			c = isValue(inherited)
		}
	} else {
		c = isSpliced(d.root, p, i, i+1)
	}
	spot, err := d.container(holder)
	if err != nil {
		return err
	}
	if f, ok := d.flow(spot.value); ok {
		return d.try(p, c, f.remove(i))
	}

	entries := d.entries(spot.value)
	var vacate []edit
	if len(entries) == 1 && len(holder) > 0 {
		// With no members left, the collection would read as null.
		at, empty := spot.lead, " {}"
		if spot.value.Anchor != "" || spot.value.Style&yaml.TaggedStyle != 0 {
			at = d.properties(spot.value)
		}
		if spot.value.Kind == yaml.SequenceNode {
			empty = " []"
		}
		vacate = []edit{insert(at, empty)}
	}
	e := entries[i]
	return d.try(p, c, append([]edit{d.src.cutEntry(e.start, e.end)}, vacate...), append(vacate, d.cutBelowScalar(e)))
}

// cutBelowScalar removes an entry that follows a block scalar, which must
// neither lose its line ending nor take in blank lines or an indented comment.
func (d *yamlDoc) cutBelowScalar(e yamlEntry) edit {
	end := d.src.nextLine(e.end)
	for end < len(d.src) && d.src.blank(end, d.src.lineEnd(end)) {
		end = d.src.nextLine(end)
	}
	if comment := d.src.skipSpaces(end); d.src.at(comment) == '#' && comment-end > d.column(e.start) {
		return cut(e.start, comment)
	}
	return cut(d.src.lineStart(e.start), end)
}

// inherited returns the value that merge keys would give the key at spot.
func (d *yamlDoc) inherited(spot yamlSpot, key string) (any, bool) {
	rest := *spot.parent
	rest.Content = slices.Delete(slices.Clone(rest.Content), 2*spot.index, 2*spot.index+2)
	dec := yamlDecoder{budget: maxAliased + len(d.src)}
	return lookup(dec.decode(&rest, 0), Path{key})
}

func (d *yamlDoc) tidy(m mark) bool {
	if v, _ := lookup(d.root, m.Path); !isEmpty(v) || d.node == nil {
		return false
	}
	spot, err := d.container(m.Path)
	if err != nil {
		return false
	}
	f, isBox := d.flow(spot.value)
	switch {
	case isBox && !f.vacant():
		return false
	case m.Made:
		return len(m.Path) > 0 && d.drop(m.Path, whole) == nil
	case d.isPlaceholder(spot.yamlEntry):
		restore := edit{spot.lead, spot.end, m.Was}
		if m.Was != "" && m.Was == strings.TrimLeft(m.Was, whiteSpace) && !spot.inFlow {
			restore = d.inline(spot.yamlEntry, m.Was)
		}
		return d.try(m.Path, isVacant, []edit{restore}) == nil
	case !isBox:
		return false
	case m.Was == "":
		return d.try(m.Path, isVacant, []edit{cut(d.src.spacesBefore(f.open), f.close+1)}) == nil
	}
	return d.try(m.Path, isVacant, []edit{{f.open, f.close + 1, strings.TrimSpace(m.Was)}}) == nil
}
