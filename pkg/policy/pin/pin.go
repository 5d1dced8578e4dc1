// Package pin fixes what a server may put before a model. It does no I/O.
//
// A tool's digest is "sha256:" and the hex SHA-256 of its definition as compact
// JSON with sorted keys, less "icons" and "execution". Instructions are digested
// as they are.
package pin

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ccp/pkg/base/rawjson"
)

const prefix = "sha256:"

// A Set is the digests that a server is held to.
type Set struct {
	Instructions string // "" if it may have none
	Tools        map[string]string
}

// Definitions are the texts that a [Set] stands for.
type Definitions struct {
	Instructions string                     `json:"instructions,omitempty"`
	Tools        map[string]json.RawMessage `json:"tools"`
}

// canonical leaves out two members that hold no text for the model, and that come
// and go with the revision of MCP that a client speaks.
func canonical(tool rawjson.Value) []byte {
	text := tool.Object().With("icons", nil).With("execution", nil).Value()
	if normalized, err := rawjson.Canonical(text, rawjson.Normalized); err == nil {
		return normalized
	}
	return text // A definition with a duplicate name is pinned as it was written.
}

// Covered returns a tool without the free text that its digest leaves out, so that a
// client is shown nothing that can change under a pin. Only the choice of task support stays.
func Covered(tool rawjson.Value) rawjson.Value {
	definition := tool.Object()
	if definition.Get("icons") == nil && definition.Get("execution") == nil {
		return tool
	}
	var execution rawjson.Value
	support := definition.Get("execution").Get("taskSupport").Text()
	if support == "forbidden" || support == "optional" || support == "required" {
		execution = rawjson.Obj("taskSupport", support)
	}
	return definition.With("icons", nil).With("execution", execution).Value()
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return prefix + hex.EncodeToString(sum[:])
}

// Valid reports whether text has the form of a digest.
func Valid(text string) bool {
	sum, ok := strings.CutPrefix(text, prefix)
	return ok && len(sum) == 2*sha256.Size && strings.Trim(sum, "0123456789abcdef") == ""
}

// OfInstructions returns the digest of a server's instructions, or "" for none.
func OfInstructions(text string) string {
	if text == "" {
		return ""
	}
	return digest([]byte(text))
}

// OfTools returns the digest of each listed tool. A name that is listed with two
// definitions gets one that no pin matches.
func OfTools(tools []rawjson.Value) map[string]string {
	digests := make(map[string]string, len(tools))
	for _, tool := range tools {
		name, sum := tool.Get("name").Text(), digest(canonical(tool))
		if first, twice := digests[name]; twice && first != sum {
			sum = "ambiguous"
		}
		digests[name] = sum
	}
	return digests
}

// Read returns the definitions in a list of tools, which must read only one way.
func Read(instructions string, tools []rawjson.Value) (Definitions, error) {
	d := Definitions{instructions, map[string]json.RawMessage{}}
	digests := OfTools(tools)
	for _, tool := range tools {
		name := tool.Get("name").Text()
		if name == "" || !Valid(digests[name]) || tool.Object().Distinct("name", "annotations", "_meta") != nil {
			return d, fmt.Errorf("the server lists a tool, %q, that has no name or can be read two ways", name)
		}
		d.Tools[name] = canonical(tool)
	}
	return d, nil
}

// Set returns the digests of d.
func (d Definitions) Set() Set {
	s := Set{OfInstructions(d.Instructions), map[string]string{}}
	for name, tool := range d.Tools {
		s.Tools[name] = digest(canonical(rawjson.Value(tool)))
	}
	return s
}

// TOML returns s as the block of a policy file that pins a server.
func (s Set) TOML(server string) string {
	key := func(name string) string { // ASCII only, so that it is safe on a terminal
		var b strings.Builder
		for _, r := range name {
			if r < ' ' || r > '~' || r == '"' || r == '\\' {
				fmt.Fprintf(&b, `\U%08X`, r)
			} else {
				b.WriteRune(r)
			}
		}
		return `"` + b.String() + `"`
	}
	var b strings.Builder
	fmt.Fprintf(&b, "[server.%s.pins]\n", key(server))
	if s.Instructions != "" {
		fmt.Fprintf(&b, "instructions = %q\n", s.Instructions)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tools)) {
		fmt.Fprintf(&b, "tools.%s = %q\n", key(name), s.Tools[name])
	}
	return b.String()
}
