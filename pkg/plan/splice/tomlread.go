package splice

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// name returns a node's key, without quotes or escapes.
func (x *tomlIndex) name(id nodeID) []byte {
	key := x.nodes[id].key
	written := x.src[key.from:key.to]
	switch quote := written[0]; {
	case quote != '"' && quote != '\'':
		return written
	case quote == '\'' || !slices.Contains(written, '\\'):
		return written[1 : len(written)-1]
	}
	return parsePair(slices.Concat(written, text("=0"))).Value().Next().Data
}

// parsePair parses a key and value that are known to be valid.
func parsePair(src text) *unstable.Node {
	var parser unstable.Parser
	parser.Reset(src)
	parser.NextExpression()
	return parser.Expression()
}

// locate follows p through tables.
func (x *tomlIndex) locate(p Path) (id nodeID, found bool) {
	for _, key := range p {
		id = x.find(id, []byte(key))
		if id == 0 {
			return 0, false
		}
	}
	return id, true
}

// children returns what is directly below a node, in file order.
func (x *tomlIndex) children(id nodeID) []nodeID {
	var all []nodeID
	for child := x.nodes[id].last; child != 0; child = x.nodes[child].preceding {
		all = append(all, child)
	}
	slices.Reverse(all)
	return all
}

// isTable reports whether a node's value is a table, in any of its forms.
func (x *tomlIndex) isTable(id nodeID) bool {
	n := x.nodes[id]
	if n.origin == byPair {
		return x.src[x.src.skipSpaces(x.src.skipSpaces(n.key.end())+len("="))] == '{'
	}
	return n.origin != byArrayHeader
}

// value decodes a node, in the form that [Plain] describes.
func (x *tomlIndex) value(id nodeID) any {
	n := x.nodes[id]
	switch {
	case x.isTable(id):
		table := map[string]any{}
		for _, child := range x.children(id) {
			table[string(x.name(child))] = x.value(child)
		}
		return table
	case n.origin == byArrayHeader:
		var tables []any
		for _, child := range x.children(id) {
			tables = append(tables, x.value(child))
		}
		return tables
	}
	pair := x.src[n.key.from:n.end]
	if value := parsePair(pair).Value(); value.Kind == unstable.String {
		return string(value.Data)
	}
	var decoded map[string]any
	_ = toml.Unmarshal(pair, &decoded) // the index has checked it
	return Plain(datesAsText(decoded[string(x.name(id))]))
}

// datesAsText turns the dates in a decoded value into strings, in place.
func datesAsText(v any) any {
	switch v := v.(type) {
	case map[string]any:
		for key, e := range v {
			v[key] = datesAsText(e)
		}
	case []any:
		for i, e := range v {
			v[i] = datesAsText(e)
		}
	case time.Time:
		return v.Format(time.RFC3339Nano)
	case fmt.Stringer:
		return v.String()
	}
	return v
}

// checkRange finds what the parser leaves to the decoder: a number out of range, or a malformed date.
func checkRange(value *unstable.Node) error {
	const fitsInt64 = len("0x") + 15
	switch value.Kind {
	case unstable.String, unstable.Bool:
		return nil
	case unstable.Integer, unstable.Float:
		if len(value.Data) <= fitsInt64 && !bytes.ContainsAny(value.Data, "eE") {
			return nil
		}
	}
	return toml.Unmarshal(slices.Concat([]byte("v="), value.Data), &map[string]any{})
}

func (d *tomlDoc) shape(p Path) (kind, int) {
	x := d.indexFor(p)
	switch id, found := x.locate(p); {
	case !found:
		return absent, 0
	case x.isTable(id):
		return mapKind, 0
	default:
		return shapeAt(x.value(id), nil)
	}
}

func (d *tomlDoc) get(p Path) (any, bool) {
	x := d.indexFor(p)
	id, found := x.locate(p)
	if !found {
		return nil, false
	}
	return x.value(id), true
}

func (d *tomlDoc) root() any { return d.index().value(0) }

func (d *tomlDoc) keys(p Path) (keys []string) {
	x := d.indexFor(p)
	if id, found := x.locate(p); found && x.isTable(id) {
		for _, child := range x.children(id) {
			keys = append(keys, string(x.name(child)))
		}
	}
	return keys
}

// line falls back on a subtable for a table that has no statement of its own.
func (d *tomlDoc) line(p Path) int {
	x := d.indexFor(p)
	id, found := x.locate(p)
	if !found {
		return 0
	}
	if d.recent != nil && x == d.recent.earlier { // whose lines may have moved
		x = d.index()
		id, _ = x.locate(p)
	}
	return x.src.line(x.nodes[id].key.start())
}

// indexFor returns an index that has the value at p.
func (d *tomlDoc) indexFor(p Path) *tomlIndex {
	switch {
	case d.recent == nil || len(p) == 0:
		return d.index()
	case slices.Contains(d.recent.keys, p[0]):
		return d.recent.index()
	}
	return d.recent.earlier
}
