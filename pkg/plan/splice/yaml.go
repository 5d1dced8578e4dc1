package splice

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// A yamlDoc is a YAML document: its values, and the nodes that locate them.
type yamlDoc struct {
	bom   text
	src   text
	lines []int      // the offset of each line, as the library counts them
	node  *yaml.Node // nil if there is no content
	root  any

	cursor struct{ line, column, offset int }
}

func parseYAML(src text) (*yamlDoc, error) {
	d := &yamlDoc{bom: src[:src.bomLen()], src: src[src.bomLen():], root: map[string]any{}}
	if err := d.index(); err != nil {
		return nil, err
	}
	docs, err := yamlNodes(d.abridged())
	if err != nil || slices.ContainsFunc(docs, holdsStub) {
		if docs, err = yamlNodes(d.src); err != nil {
			return nil, d.syntaxError(err)
		}
	}
	if len(docs) > 1 {
		return nil, nodeError(docs[1], "a second document is not allowed")
	}
	if len(docs) == 0 || isOmitted(docs[0].Content[0]) {
		return d, nil
	}
	d.node = docs[0].Content[0]
	dec := yamlDecoder{budget: maxAliased + len(src)}
	if root := dec.decode(d.node, 0); root != nil {
		d.root = root
	}
	if dec.err != nil {
		return nil, dec.err
	}
	return d, nil
}

// index finds the lines, and refuses characters that YAML does not allow.
func (d *yamlDoc) index() error {
	src := d.src
	d.lines = make([]int, 1, 2+bytes.Count(src, []byte{'\n'}))
	for i := 0; i < len(src); {
		if src[i]-' ' < 0x7f-' ' {
			i++
			continue
		}
		r, n := utf8.DecodeRune(src[i:])
		switch {
		case r == '\t' || r == '\r' && src.at(i+1) == '\n':
		case r == '\n' || r == '\r' || r == '\u0085' || r == '\u2028' || r == '\u2029':
			d.lines = append(d.lines, i+n)
		case r == utf8.RuneError && n == 1:
			return src.errorAt(i, "the text is not UTF-8")
		case r < 0xa0 || r == 0xfffe || r == 0xffff:
			return src.errorAt(i, "control characters are not allowed")
		}
		i += n
	}
	return nil
}

// stub stands for a run of comment lines.
const stub = "#\ue000"

// abridged returns the text with each run of comment lines reduced to a stub
// and empty lines, since the library spends most of its time on comments. A
// line that only looks like a comment, inside a scalar, leaves the stub in that
// scalar; holdsStub then shows that the full text must be parsed.
func (d *yamlDoc) abridged() text {
	out := make(text, 0, len(d.src)/4)
	inRun := false
	for n, start := range d.lines {
		line := d.src[start:]
		if n+1 < len(d.lines) {
			line = d.src[start:d.lines[n+1]]
		}
		rest := bytes.TrimLeft(line, " ")
		comment := bytes.HasPrefix(rest, []byte("#")) && bytes.HasSuffix(rest, []byte("\n"))
		switch {
		case !comment:
			out = append(out, line...)
		case inRun:
			out = append(out, '\n')
		default:
			out = append(append(out, line[:len(line)-len(rest)]...), stub+"\n"...)
		}
		inRun = comment
	}
	return out
}

func holdsStub(n *yaml.Node) bool {
	return strings.Contains(n.Value, stub) || slices.ContainsFunc(n.Content, holdsStub)
}

// yamlNodes parses up to two documents.
func yamlNodes(src text) ([]*yaml.Node, error) {
	var docs []*yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(src)); len(docs) < 2; {
		doc := new(yaml.Node)
		if err := dec.Decode(doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		docs = append(docs, doc)
	}
	return docs, nil
}

// syntaxError blames the first line by which the text fails in the same way.
// The library names only the start of the enclosing collection, or no line.
func (d *yamlDoc) syntaxError(err error) error {
	line := 1 + sort.Search(len(d.lines)-1, func(n int) bool {
		_, early := yamlNodes(d.src[:d.lines[n+1]])
		return early != nil && early.Error() == err.Error()
	})
	const indentation = "the indentation or the structure is wrong"
	return &Error{Line: line, Cause: classify(err.Error(), "invalid YAML syntax", [][2]string{
		{"unknown anchor", "an alias names no anchor"},
		{"tab character", "a tab is used for indentation"},
		{"cannot start any token", "a tab or a reserved character starts a key or value"},
		{"escape", "a string holds an invalid escape"},
		{"end of stream", "a string is not closed"},
		{"expected ','", "expected a comma or a closing bracket"},
		{"expected ':'", "expected a colon after the key"},
		{"expected key", indentation},
		{"expected '-'", indentation},
		{"not allowed in this context", indentation},
		{"max depth", "values are nested too deeply"},
	})}
}

func nodeError(n *yaml.Node, cause string) *Error {
	return &Error{Line: n.Line, Column: n.Column, Cause: cause}
}

func (d *yamlDoc) shape(p Path) (kind, int) { return shapeAt(d.root, p) }

func (d *yamlDoc) get(p Path) (any, bool) {
	v, ok := lookup(d.root, p)
	return Plain(v), ok // a copy, because the proof relies on root
}

// resolve follows p as a reader does, through aliases and merge keys. It
// returns nil nodes if p is absent.
func (d *yamlDoc) resolve(p Path) (key, value *yaml.Node) {
	value = d.node
	for _, step := range p {
		pairs := yamlPairs(value)
		key, value = nil, nil
		for pair := range slices.Chunk(pairs, 2) {
			if target(pair[0]).Value == step {
				key, value = pair[0], pair[1]
			}
		}
	}
	return key, value
}

func (d *yamlDoc) keys(p Path) []string {
	var keys []string
	_, n := d.resolve(p)
	for pair := range slices.Chunk(yamlPairs(n), 2) {
		keys = append(keys, target(pair[0]).Value)
	}
	return unique(keys)
}

func (d *yamlDoc) line(p Path) int {
	if key, _ := d.resolve(p); key != nil {
		return key.Line
	}
	return 0
}

func (d *yamlDoc) bytes() []byte { return slices.Concat(d.bom, d.src) }

// clone is shallow, since an edit replaces the document's fields and never changes what they hold.
func (d *yamlDoc) clone() editor {
	other := *d
	return &other
}

// repeatedKey returns the first key that a map at or below n has twice.
func repeatedKey(n *yaml.Node) *Error {
	if n == nil {
		return nil
	}
	seen := map[string]bool{}
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && !isMerge(child) {
			if seen[child.Value] {
				return &Error{Line: child.Line, Column: child.Column, Cause: "a key appears twice"}
			}
			seen[child.Value] = true
		}
		if err := repeatedKey(child); err != nil {
			return err
		}
	}
	return nil
}
