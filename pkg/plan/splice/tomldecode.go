package splice

import (
	"slices"

	"github.com/pelletier/go-toml/v2"
)

// tablesPerBatch bounds the time that go-toml takes, which grows with the square of the
// number of tables that it is given at once. Codex keeps one for each project.
const tablesPerBatch = 128

// A tomlSection is a header and what follows it, up to the next header.
type tomlSection struct {
	text  []byte
	group [2]string // the first two keys of its header
	batch int       // from 1; 0 if it goes into every batch
}

// decode returns the document's values. Tables whose headers differ in their first two
// keys cannot clash with each other, so it decodes them in batches. Each batch also has
// all that might clash with them: the top-level pairs and tables.
func (d *tomlDoc) decode() (map[string]any, error) {
	sections, batches := d.batched()
	members := make([][]int, batches+1)
	for i, s := range sections {
		members[s.batch] = append(members[s.batch], i)
	}
	var root map[string]any
	for _, own := range members[1:] {
		var source []byte
		for _, i := range slices.Sorted(slices.Values(slices.Concat(members[0], own))) {
			source = append(source, sections[i].text...)
		}
		part := map[string]any{}
		if err := toml.Unmarshal(source, &part); err != nil {
			return nil, err
		}
		if root == nil {
			root = part
			continue
		}
		for _, i := range own {
			table, key := sections[i].group[0], sections[i].group[1]
			if root[table] == nil {
				root[table] = map[string]any{}
			}
			root[table].(map[string]any)[key] = part[table].(map[string]any)[key]
		}
	}
	return root, nil
}

// batched cuts the document at its headers, and shares the pieces out among batches.
func (d *tomlDoc) batched() (sections []tomlSection, batches int) {
	groups := map[[2]string]int{}
	start, current := 0, tomlSection{}
	for _, s := range d.stmts {
		if !s.header {
			continue
		}
		current.text = d.src[start:s.start]
		sections = append(sections, current)
		start, current = s.start, tomlSection{}
		if len(s.path) < 2 || isElement(s.path[1]) {
			continue
		}
		current.group = [2]string(s.path)
		if groups[current.group] == 0 {
			groups[current.group] = len(groups)/tablesPerBatch + 1
		}
		current.batch = groups[current.group]
	}
	current.text = d.src[start:]
	return append(sections, current), len(groups)/tablesPerBatch + 1
}
