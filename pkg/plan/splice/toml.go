package splice

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A tomlDoc is a valid TOML document. Reading it takes its index, and editing it takes its statements.
type tomlDoc struct {
	text     text
	bom, src text // the two parts of text
	index    func() *tomlIndex
	stmts    func() []tomlStmt // in file order
	recent   *tomlBatch        // the edits that made the document, if they were made on an excerpt
}

// A tomlStmt is a table header or a key and value, the latter on a line of its
// own or inside an inline table.
type tomlStmt struct {
	path       Path // from the root, with an element key for each array of tables
	start, end int  // a header ends with the last pair of its section
	header     bool
	pairs      int // of a header, in its section

	// The rest is for pairs.
	base   int  // how much of path comes from the enclosing header or inline table
	value  int  // the offset of the value
	box    *box // the value, if it is an inline table or an array
	inside *box // the enclosing inline table
	index  int  // among the members of inside
}

// element extends p by a key for member i of an array of tables. No real key
// can equal it, since it is not UTF-8.
func element(p Path, i int) Path { return append(slices.Clip(p), "\xff"+strconv.Itoa(i)) }

func parseTOML(src text) (*tomlDoc, error) {
	index, err := indexTOML(src[src.bomLen():])
	if err != nil {
		return nil, err
	}
	d := validTOML(src)
	d.index = func() *tomlIndex { return index }
	return d, nil
}

// validTOML returns a document that is known to be valid, and is parsed only when it is needed.
func validTOML(whole text) *tomlDoc {
	src := whole[whole.bomLen():]
	return &tomlDoc{
		text: whole, bom: whole[:whole.bomLen()], src: src,
		stmts: sync.OnceValue(func() []tomlStmt { return listStatements(src) }),
		index: indexLater(src),
	}
}

// indexLater is [indexTOML] for a valid document, when the index is first needed.
func indexLater(src text, gaps ...span) func() *tomlIndex {
	return sync.OnceValue(func() *tomlIndex {
		index, _ := indexTOML(src, gaps...)
		return index
	})
}

// A stmtList gathers the statements of a valid document.
type stmtList struct {
	src   text
	stmts []tomlStmt
}

func listStatements(src text) []tomlStmt {
	d := stmtList{src: src}
	var parser unstable.Parser
	parser.Reset(d.src)
	var table Path
	header, elements := -1, map[string]int{}
	for parser.NextExpression() {
		n := parser.Expression()
		if n.Kind == unstable.KeyValue {
			end := d.pair(n, table, nil)
			if header >= 0 {
				d.stmts[header].end = end
				d.stmts[header].pairs++
			}
			continue
		}
		keys, start, end := tomlKeys(n)
		table = nil
		for i, key := range keys {
			table = append(table, key)
			id := strings.Join(table, "\xfe") // which no key holds
			if i == len(keys)-1 && n.Kind == unstable.ArrayTable {
				elements[id]++
			}
			if count := elements[id]; count > 0 {
				table = element(table, count-1)
			}
		}
		header = len(d.stmts)
		d.stmts = append(d.stmts, tomlStmt{path: table, header: true, start: d.src.lineStart(start), end: end})
	}
	return d.stmts
}

// tomlKeys returns the dotted key of a header or pair, and its extent.
func tomlKeys(n *unstable.Node) (keys Path, start, end int) {
	for it := n.Key(); it.Next(); {
		key := it.Node()
		if keys == nil {
			start = int(key.Raw.Offset)
		}
		keys, end = append(keys, string(key.Data)), int(key.Raw.Offset+key.Raw.Length)
	}
	return keys, start, end
}

// pair records a key and value, then the pairs inside it, and returns its end.
func (d *stmtList) pair(n *unstable.Node, table Path, inside *box) int {
	keys, start, keyEnd := tomlKeys(n)
	s := tomlStmt{
		path: slices.Concat(table, keys), base: len(table), inside: inside,
		start: start, end: int(n.Raw.Offset + n.Raw.Length),
		value: d.src.skipSpaces(d.src.skipSpaces(keyEnd) + 1),
	}
	if inside != nil {
		s.index = len(inside.items)
		inside.items = append(inside.items, newSpan(s.start, s.end))
	}
	value := n.Value()
	if value.Kind == unstable.InlineTable || value.Kind == unstable.Array {
		s.box = &box{open: s.value, close: s.end - 1}
	}
	d.stmts = append(d.stmts, s)
	if value.Kind == unstable.Array {
		d.valueEnd(value, s.value, s.box)
	}
	for it := value.Children(); value.Kind == unstable.InlineTable && it.Next(); {
		d.pair(it.Node(), s.path, s.box)
	}
	return s.end
}

// valueEnd returns the end of the value at i, which the parser does not give
// for collections. It lists the members in index unless that is nil.
func (d *stmtList) valueEnd(n *unstable.Node, i int, index *box) int {
	if n.Kind != unstable.Array && n.Kind != unstable.InlineTable {
		return int(n.Raw.Offset + n.Raw.Length)
	}
	i = skipHashTrivia(d.src, i+1)
	for it := n.Children(); it.Next(); {
		end := d.valueEnd(it.Node(), i, nil)
		if index != nil {
			index.items = append(index.items, newSpan(i, end))
		}
		i = skipHashTrivia(d.src, end)
		if d.src.at(i) == ',' {
			i = skipHashTrivia(d.src, i+1)
		}
	}
	return i + 1
}

func (d *tomlDoc) bytes() []byte { return slices.Clip(d.text) }

// clone is shallow, since an edit replaces the document's fields and never changes what they hold.
func (d *tomlDoc) clone() editor {
	other := *d
	return &other
}

// exactly returns the statement whose path is p.
func (d *tomlDoc) exactly(p Path) (tomlStmt, bool) {
	return d.first(func(s tomlStmt) bool { return slices.Equal(s.path, p) })
}

func (d *tomlDoc) first(match func(tomlStmt) bool) (tomlStmt, bool) {
	if i := slices.IndexFunc(d.stmts(), match); i >= 0 {
		return d.stmts()[i], true
	}
	return tomlStmt{}, false
}

func (d *tomlDoc) last(match func(tomlStmt) bool) (tomlStmt, bool) {
	for _, s := range slices.Backward(d.stmts()) {
		if match(s) {
			return s, true
		}
	}
	return tomlStmt{}, false
}
