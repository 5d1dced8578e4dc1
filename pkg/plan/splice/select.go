package splice

import "slices"

// Select returns, for each member of the map at p, its values for some keys. Members
// with none of them are left out. It takes one pass, where a Get for each member of
// a large JSON map would search the map every time.
func (d *Doc) Select(p Path, keys ...string) map[string]map[string]any {
	plucked := map[string]map[string]any{}
	put := func(member, key string, v any) {
		if plucked[member] == nil {
			plucked[member] = map[string]any{}
		}
		plucked[member][key] = v
	}
	j, ok := d.ed.(*jsonDoc)
	if !ok {
		for _, member := range d.Keys(p) {
			for _, key := range keys {
				if v, ok := d.Get(append(slices.Clip(p), member, key)); ok {
					put(member, key, v)
				}
			}
		}
		return plucked
	}
	at := j.locate(p).at
	if j.src.at(at) != '{' {
		return plucked
	}
	var inner box
	for _, item := range j.flow(at).items {
		member, open := j.member(item.start())
		delete(plucked, member) // of a repeated key, the last wins
		if j.src.at(open) != '{' {
			continue
		}
		inner = box{items: inner.items[:0]}
		j.collection(open, 0, &inner)
		for _, key := range keys {
			if i := j.find(inner.items, key); i >= 0 {
				_, value := j.member(inner.items[i].start())
				dec := decoder{scanner: j.scanner}
				v, _ := dec.decode(value)
				put(member, key, v)
			}
		}
	}
	return plucked
}
