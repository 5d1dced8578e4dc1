package splice

import (
	"bytes"
	"hash/maphash"

	"github.com/pelletier/go-toml/v2/unstable"
)

// manyKeys is the size from which a table's keys are found by their hash, and not by a search.
const manyKeys = 8

// child returns a table's node for a key, and adds one of the given origin if there is none.
func (x *tomlIndex) child(table nodeID, key *unstable.Node, how origin) (id nodeID, isNew bool) {
	if id = x.find(table, key.Data); id != 0 {
		return id, false
	}
	id = x.add(table, tomlNode{key: x.span(key), origin: how})
	if t := &x.nodes[table]; t.keys == manyKeys {
		x.large.add(hashKey(table, key.Data), id)
	} else if t.keys++; t.keys == manyKeys {
		for _, child := range x.children(table) {
			x.large.add(hashKey(table, x.name(child)), child)
		}
	}
	return id, true
}

func (x *tomlIndex) add(parent nodeID, n tomlNode) nodeID {
	id := nodeID(len(x.nodes)) //nolint:gosec // Parse bounds the size.
	n.parent, n.preceding = parent, x.nodes[parent].last
	x.nodes[parent].last = id
	x.nodes = append(x.nodes, n)
	return id
}

// find returns a table's node for a key, or 0.
func (x *tomlIndex) find(table nodeID, key []byte) nodeID {
	matches := func(id nodeID) bool { return x.nodes[id].parent == table && bytes.Equal(x.name(id), key) }
	t := &x.nodes[table]
	if t.keys == manyKeys {
		return x.large.find(hashKey(table, key), matches)
	}
	id := t.last
	for range t.keys {
		if matches(id) {
			return id
		}
		id = x.nodes[id].preceding
	}
	return 0
}

var keySeed = maphash.MakeSeed()

func hashKey(table nodeID, key []byte) uint32 {
	const spread = 0x9e3779b1                                         // so that one key of neighbouring tables gets distant slots
	return uint32(maphash.Bytes(keySeed, key)) + uint32(table)*spread //nolint:gosec // Any bits will do.
}

// A keyTable is a hash table of nodes. Unlike a map, it holds no copy of their keys.
type keyTable struct {
	slots []keySlot // a power of two of them, with id 0 in those that are free
	used  int
}

type keySlot struct {
	hash uint32
	id   nodeID
}

func (t *keyTable) find(hash uint32, matches func(nodeID) bool) nodeID {
	for i := int(hash >> 1); ; i++ {
		slot := t.slots[i&(len(t.slots)-1)]
		if slot.id == 0 || slot.hash == hash && matches(slot.id) {
			return slot.id
		}
	}
}

func (t *keyTable) add(hash uint32, id nodeID) {
	if t.used >= len(t.slots)*3/4 {
		t.grow()
	}
	i := int(hash >> 1)
	for t.slots[i&(len(t.slots)-1)].id != 0 {
		i++
	}
	t.slots[i&(len(t.slots)-1)] = keySlot{hash, id}
	t.used++
}

func (t *keyTable) grow() {
	old := t.slots
	*t = keyTable{slots: make([]keySlot, max(32, 4*len(old)))}
	for _, slot := range old {
		if slot.id != 0 {
			t.add(slot.hash, slot.id)
		}
	}
}
