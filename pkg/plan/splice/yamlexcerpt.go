package splice

import (
	"bytes"
	"slices"

	"go.yaml.in/yaml/v3"
)

const (
	// yamlGap stands in an excerpt for the parts that are left out.
	yamlGap = "#" + gapMark + "\n"
	// largeDocument is the size from which an excerpt saves time.
	largeDocument = 4 << 10
)

// A part is the run of lines, up to the next part, that belongs to one top-level key.
type part struct {
	key    string
	start  int
	needed bool // edits anywhere depend on it, as on the place for a new key
}

// parts gives one for each key of a block mapping. Those that set the style are needed, and so
// is the last, before which a new key may go.
func (d *yamlDoc) parts() []part {
	if d.node == nil || d.node.Kind != yaml.MappingNode || isFlow(d.node) {
		return nil
	}
	parts := make([]part, 0, len(d.node.Content)/2)
	indent, alone := noIndentation, yaml.Node{Kind: yaml.MappingNode}
	for alone.Content = range slices.Chunk(d.node.Content, 2) {
		key, before := alone.Content[0], indent
		d.measure(&alone, &indent)
		parts = append(parts, part{target(key).Value, d.src.lineStart(d.start(key)), indent != before})
	}
	parts[len(parts)-1].needed = true
	return parts
}

// excerpt proves the whole document once more, since an alias lets distant parts bear on each other.
func (d *yamlDoc) excerpt(keys []string) (editor, func(editor) editor) {
	short, left := d.shortened(keys)
	if len(left) == 0 {
		return nil, nil
	}
	isEdited := func(key string) bool { return slices.Contains(keys, key) }
	isOther := func(key string) bool { return !isEdited(key) }
	small, err := parseYAML(short)
	if err != nil || !sameMembers(small.values(), d.values(), isEdited) {
		return nil, nil
	}
	return small, func(edited editor) editor {
		after := edited.bytes()
		if bytes.Equal(after, short) {
			return d
		}
		next, err := parseYAML(fillGaps(after, left))
		if err != nil || !sameMembers(edited.(*yamlDoc).values(), next.values(), isEdited) ||
			!sameMembers(d.values(), next.values(), isOther) {
			return nil
		}
		return next
	}
}

func (d *yamlDoc) values() map[string]any {
	root, _ := d.root.(map[string]any)
	return root
}

// shortened returns the document with a gap for each run of parts that edits of the keys cannot
// touch, and the text of those runs. The neighbours of a part that stays, stay too.
func (d *yamlDoc) shortened(keys []string) (short text, left []text) {
	bom, src := d.bom, d.src
	if len(src) < largeDocument || bytes.Contains(src, []byte(yamlGap)) {
		return nil, nil
	}
	parts := d.parts()
	matters := func(p part) bool { return p.needed || slices.Contains(keys, p.key) }
	stays := func(i int) bool {
		return i == 0 || i == len(parts)-1 || slices.ContainsFunc(parts[i-1:i+2], matters)
	}
	short, from := slices.Clone(bom), 0
	for i := 0; i < len(parts); i++ {
		if stays(i) {
			continue
		}
		start := parts[i].start
		for !stays(i) {
			i++
		}
		short = append(append(short, src[from:start]...), yamlGap...)
		from = parts[i].start
		left = append(left, src[start:from])
	}
	return append(short, src[from:]...), left
}

// fillGaps puts back what an excerpt left out. A lost gap makes the proof fail.
func fillGaps(short text, left []text) text {
	var pieces []text
	for _, run := range left {
		before, after, _ := bytes.Cut(short, []byte(yamlGap))
		pieces, short = append(pieces, before, run), after
	}
	return slices.Concat(append(pieces, short)...)
}
