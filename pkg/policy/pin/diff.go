package pin

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"ccp/pkg/base/rawjson"
)

// A Change is one definition that is new or differs from its pin.
type Change struct {
	Tool string   `json:"tool,omitempty"` // "" for the server's instructions
	New  bool     `json:"new"`
	Diff []string `json:"diff"` // lines of a unified diff; they are outside text
}

// Changes lists what in next is not pinned in d. A tool that has gone is no change.
func (d Definitions) Changes(next Definitions) []Change {
	var changes []Change
	add := func(tool string, before, after []byte) {
		if len(after) == 0 || bytes.Equal(before, after) {
			return
		}
		const header = 3
		lines := strings.Split(strings.TrimSuffix(string(diff.Diff("", ended(before), "", ended(after))), "\n"), "\n")
		changes = append(changes, Change{tool, len(before) == 0, lines[header:]})
	}
	add("", []byte(d.Instructions), []byte(next.Instructions))
	for _, name := range slices.Sorted(maps.Keys(next.Tools)) {
		add(name, indented(d.Tools[name]), indented(next.Tools[name]))
	}
	return changes
}

func indented(tool json.RawMessage) []byte {
	if tool == nil {
		return nil
	}
	var out bytes.Buffer
	if json.Indent(&out, canonical(rawjson.Value(tool)), "", "  ") != nil {
		return tool
	}
	return out.Bytes()
}

func ended(text []byte) []byte {
	if len(text) == 0 {
		return nil
	}
	return append(text, '\n')
}
