package splice

import (
	"errors"
	"slices"

	"github.com/pelletier/go-toml/v2/unstable"

	"ccp/pkg/base/tomltable"
)

// A tomlIndex is the tree of a document's keys. It holds offsets and no values, so it is made in
// linear time and little memory. go-toml's decoder takes time by the square of a table's keys,
// and Codex keeps one for each project.
type tomlIndex struct {
	src   text
	nodes []tomlNode // the first is the root table
	large keyTable   // finds the keys of the tables that have many
	runs  []tomlRun
	at    int // where the text that is being read starts
}

type nodeID int32

// A tomlNode is a key, or a member of an array that may hold keys.
type tomlNode struct {
	key                     span   // as written; for a table, in its own header if it has one
	end                     int32  // of the value, in a pair
	parent, last, preceding nodeID // last is its last child, and preceding the child before it
	origin                  origin
	keys                    uint8 // how many it has, up to manyKeys
}

// An origin is the way in which a node was defined, which decides what may add to it.
type origin uint8

const (
	byHeader      origin = iota // [a]
	byLongHeader                // a in [a.b]
	byArrayHeader               // [[a]]
	byDottedKey                 // a in a.b = 1
	byPair                      // a = 1
	asMember                    // of an array, with no key
)

// A tomlRun is a series of statements below one top-level key, from the first one's start to the last one's end.
type tomlRun struct {
	span
	top       nodeID
	inSection bool // it starts with a header; otherwise it is pairs of the root table
}

// indexTOML checks a document, and lists its keys. It passes over the gaps of an excerpt.
func indexTOML(src text, gaps ...span) (*tomlIndex, error) {
	// This is room enough for most documents, and what is not used is never touched.
	x := &tomlIndex{src: src, nodes: make([]tomlNode, 1, 16+len(src)/16)}
	for _, gap := range append(slices.Clip(gaps), newSpan(len(src), len(src))) {
		if err := x.read(gap.start()); err != nil {
			return nil, err
		}
		x.at = gap.end()
	}
	return x, nil
}

// read adds the statements from x.at to end, which start with a header or are in the root table.
func (x *tomlIndex) read(end int) error {
	var parser unstable.Parser
	parser.Reset(x.src[x.at:end])
	for table := nodeID(0); parser.NextExpression(); {
		var err error
		if n := parser.Expression(); n.Kind != unstable.KeyValue {
			table, err = x.addHeader(n)
		} else if err = x.addPair(n, table); err == nil {
			x.notePair(n, table)
		}
		if err != nil {
			return err
		}
	}
	if syntax, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		offset := int(parser.Range(syntax.Highlight).Offset)
		if opening, found := tomltable.Unclosed(parser.Data(), offset, syntax); found {
			return x.src.errorAt(x.at+opening, tomltable.NotClosed)
		}
		return x.errorAt(x.at+offset, syntax)
	}
	return parser.Error()
}

func (x *tomlIndex) errorAt(offset int, fromLibrary error) error {
	_, _, cause := tomltable.Syntax(fromLibrary)
	return x.src.errorAt(offset, cause)
}

func (x *tomlIndex) definedTwice(key *unstable.Node) error {
	return x.src.errorAt(x.span(key).start(), tomltable.DefinedTwice)
}

// span returns the place of what the parser has just read.
func (x *tomlIndex) span(n *unstable.Node) span {
	return newSpan(x.at+int(n.Raw.Offset), x.at+int(n.Raw.Offset+n.Raw.Length))
}

// addHeader returns the table that a header opens.
func (x *tomlIndex) addHeader(header *unstable.Node) (nodeID, error) {
	first := header.Child()
	table, key := nodeID(0), first
	for ; key.Next() != nil; key = key.Next() {
		table, _ = x.child(table, key, byLongHeader)
		switch n := &x.nodes[table]; n.origin {
		case byPair:
			return 0, x.definedTwice(first)
		case byArrayHeader:
			table = n.last
		}
	}
	how := byHeader
	if header.Kind == unstable.ArrayTable {
		how = byArrayHeader
	}
	table, isNew := x.child(table, key, how)
	switch n := &x.nodes[table]; {
	case how == byArrayHeader && n.origin == byArrayHeader:
		table = x.add(table, tomlNode{origin: asMember})
	case how == byHeader && n.origin == byLongHeader:
		n.origin, n.key = byHeader, x.span(key)
	case !isNew:
		return 0, x.definedTwice(first)
	}
	end := x.src.skipSpaces(x.span(key).end()) + len("]")
	if how == byArrayHeader {
		end += len("]")
	}
	x.note(x.top(table), newSpan(x.src.skipSpaces(x.src.lineStart(x.span(first).start())), end), true)
	return table, nil
}

// addPair adds a key and value to a table.
func (x *tomlIndex) addPair(pair *unstable.Node, table nodeID) error {
	value := pair.Value()
	first := value.Next()
	key := first
	for ; key.Next() != nil; key = key.Next() {
		table, _ = x.child(table, key, byDottedKey)
		if x.nodes[table].origin != byDottedKey {
			return x.definedTwice(first)
		}
	}
	id, isNew := x.child(table, key, byPair)
	if !isNew {
		return x.definedTwice(first)
	}
	x.nodes[id].end = x.span(pair).to
	return x.addValue(value, id)
}

// addValue checks a value, and adds the keys in it below its owner.
func (x *tomlIndex) addValue(value *unstable.Node, owner nodeID) error {
	if value.Kind != unstable.Array && value.Kind != unstable.InlineTable {
		if err := checkRange(value); err != nil {
			return x.errorAt(x.span(value).start(), err)
		}
		return nil
	}
	for member := value.Child(); member != nil; member = member.Next() {
		var err error
		switch member.Kind {
		case unstable.KeyValue:
			err = x.addPair(member, owner)
		case unstable.InlineTable:
			err = x.addValue(member, x.add(owner, tomlNode{origin: asMember}))
		default:
			err = x.addValue(member, owner)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// notePair adds a pair that has just been read to the runs.
func (x *tomlIndex) notePair(pair *unstable.Node, table nodeID) {
	if table != 0 {
		x.runs[len(x.runs)-1].to = x.span(pair).to
		return
	}
	x.note(x.find(0, pair.Value().Next().Data), x.span(pair), false)
}

func (x *tomlIndex) note(top nodeID, statement span, inSection bool) {
	if i := len(x.runs) - 1; i >= 0 && x.runs[i].top == top && x.runs[i].inSection == inSection {
		x.runs[i].to = statement.to
		return
	}
	x.runs = append(x.runs, tomlRun{statement, top, inSection})
}

// top returns the top-level key that a node is at or below.
func (x *tomlIndex) top(id nodeID) nodeID {
	for x.nodes[id].parent != 0 {
		id = x.nodes[id].parent
	}
	return id
}
