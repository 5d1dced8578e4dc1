package policy

import (
	"slices"
	"strings"
)

// A toolIndex files each rule under a text that the name of a tool must hold for the rule to match.
type toolIndex struct {
	rules   map[string][]int
	lengths []int // of the keys, each once
}

// newToolIndex takes the part of each pattern that the fewest patterns share.
func newToolIndex(rules []*rule) toolIndex {
	uses := map[string]int{}
	for _, r := range rules {
		for _, pattern := range r.tools {
			for _, part := range plainParts(pattern) {
				uses[part]++
			}
		}
	}
	index := toolIndex{rules: map[string][]int{}}
	for i, r := range rules {
		if r.tools == nil {
			index.add("", i)
		}
		for _, pattern := range r.tools {
			index.add(slices.MinFunc(plainParts(pattern), func(a, b string) int { return uses[a] - uses[b] }), i)
		}
	}
	return index
}

// plainParts returns folded texts that every match of a pattern holds, or else the empty one.
func plainParts(pattern string) []string {
	if first := strings.IndexAny(pattern, `[\`); first >= 0 {
		last := max(first, strings.LastIndexAny(pattern, `]\`))
		pattern = pattern[:first] + "*" + pattern[last+1:]
	}
	parts := strings.FieldsFunc(foldCase(pattern), func(r rune) bool { return r == '*' || r == '?' })
	if len(parts) == 0 {
		return []string{""}
	}
	return parts
}

func (x *toolIndex) add(part string, rule int) {
	x.rules[part] = append(x.rules[part], rule)
	if part != "" && !slices.Contains(x.lengths, len(part)) {
		x.lengths = append(x.lengths, len(part))
	}
}

// find returns the numbers of the rules that may match a name, some more than once.
func (x *toolIndex) find(name string) []int {
	found := slices.Clone(x.rules[""])
	for _, length := range x.lengths {
		for end := length; end <= len(name); end++ {
			found = append(found, x.rules[name[end-length:end]]...)
		}
	}
	return found
}
