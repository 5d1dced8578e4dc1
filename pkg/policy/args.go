package policy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"ccp/pkg/policy/shell"
)

// An argument is a test of the value at a dotted path.
type argument struct {
	path     string
	patterns []string
}

// A value is JSON that keeps repeated keys, since servers differ on which counts.
type value struct {
	kind    json.Delim // '{', '[', 0 for a scalar, or unreadable
	scalar  any
	keys    []string
	members []*value
}

const unreadable json.Delim = '?'

func parseValue(data []byte) *value {
	if !json.Valid(data) { // which also bounds the depth
		return &value{kind: unreadable}
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return nextValue(d)
}

func nextValue(d *json.Decoder) *value {
	token, _ := d.Token() // the text is valid
	kind, nests := token.(json.Delim)
	if !nests {
		return &value{scalar: token}
	}
	v := &value{kind: kind}
	for d.More() {
		if kind == '{' {
			v.keys = append(v.keys, nextValue(d).text())
		}
		v.members = append(v.members, nextValue(d))
	}
	_, _ = d.Token()
	return v
}

// text spells a scalar as a pattern does.
func (v *value) text() string {
	switch scalar := v.scalar.(type) {
	case nil:
		return "null"
	case string:
		return scalar
	case json.Number:
		if f, err := scalar.Float64(); err == nil && strings.ContainsAny(string(scalar), ".eE") {
			return strconv.FormatFloat(f, 'f', -1, 64)
		}
	}
	return fmt.Sprint(v.scalar)
}

// embedded returns the JSON inside a string, which some servers unpack.
func (v *value) embedded() *value {
	text, _ := v.scalar.(string)
	if text = strings.TrimSpace(text); text != "" && (text[0] == '{' || text[0] == '[') {
		if inner := parseValue([]byte(text)); inner.kind != unreadable {
			return inner
		}
	}
	return nil
}

// agree is sure only where all readings are.
func agree(readings []match) match {
	if len(readings) == 0 {
		return no
	}
	for _, m := range readings {
		if m != readings[0] {
			return maybe
		}
	}
	return readings[0]
}

func (v *value) matchAll(tests []argument) match {
	m := yes
	for _, test := range tests {
		m = min(m, v.match(test.path, test.patterns))
	}
	return m
}

func (v *value) match(path string, patterns []string) match {
	var readings []match
	switch v.kind {
	case unreadable:
		return maybe
	case '[':
		for _, member := range v.members {
			readings = append(readings, member.match(path, patterns))
		}
	case '{':
		for i, key := range v.keys {
			// A key may hold dots itself, and then the server may ignore it.
			parts := strings.SplitN(path, ".", strings.Count(key, ".")+2)
			head := strings.Join(parts[:min(len(parts), strings.Count(key, ".")+1)], ".")
			if path == "" || !strings.EqualFold(key, head) {
				continue
			}
			m := v.members[i].match(strings.TrimPrefix(path[len(head):], "."), patterns)
			if key != head || strings.Contains(key, ".") {
				m = min(m, maybe)
			}
			readings = append(readings, m)
		}
	default:
		m := no
		if path == "" {
			m = anyGlob(patterns, v.text())
		}
		if inner := v.embedded(); inner != nil {
			m = max(m, min(maybe, inner.match(path, patterns)))
		}
		return m
	}
	return agree(readings)
}

func (v *value) hasKey(patterns []string) match {
	m := no
	if inner := v.embedded(); v.kind == unreadable || inner != nil && inner.hasKey(patterns) != no {
		return maybe
	}
	for _, key := range v.keys {
		m = max(m, anyGlob(patterns, key))
	}
	for _, member := range v.members {
		m = max(m, member.hasKey(patterns))
	}
	return m
}

// lookup returns the scalar at a dotted path, if there is exactly one.
func (v *value) lookup(path string) *value {
	for name := range strings.SplitSeq(path, ".") {
		var found *value
		for i, key := range v.keys {
			if !strings.EqualFold(key, name) {
				continue
			} else if found != nil || key != name {
				return nil
			}
			found = v.members[i]
		}
		if v = found; v == nil {
			return nil
		}
	}
	if v.scalar == nil {
		return nil
	}
	return v
}

// fill replaces each {name} in a template.
func fill(template string, with func(name string) string) string {
	var out strings.Builder
	for {
		end := strings.IndexByte(template, '}')
		if end < 0 {
			return out.String() + template
		}
		start := strings.LastIndexByte(template[:end], '{')
		if name := template[start+1 : end]; start >= 0 && name != "" && !strings.ContainsAny(name, "\"', :") {
			out.WriteString(template[:start] + with(name))
		} else {
			out.WriteString(template[:end+1])
		}
		template = template[end+1:]
	}
}

// fillCommand puts arguments into a command that a person is told to run.
func (v *value) fillCommand(template string) string {
	// A last flag whose argument the call lacks is left out.
	if at := strings.LastIndex(template, " --"); at >= 0 {
		if _, name, _ := strings.Cut(template[at:], " {"); strings.HasSuffix(name, "}") && v.lookup(name[:len(name)-1]) == nil {
			template = template[:at]
		}
	}
	return fill(template, func(name string) string {
		// A value that starts with a dash would be a flag.
		if found := v.lookup(name); found != nil && !strings.HasPrefix(found.text(), "-") {
			return shell.Quote(found.text())
		}
		return strings.ToUpper(name)
	})
}

// fillJSON puts arguments into parsed TOML, and notes a name that has no value. A
// string that is one placeholder keeps the argument's type.
func (v *value) fillJSON(template any, missing *string) any {
	switch template := template.(type) {
	case map[string]any:
		out := make(map[string]any, len(template))
		for key, member := range template {
			out[key] = v.fillJSON(member, missing)
		}
		return out
	case []any:
		out := make([]any, len(template))
		for i, member := range template {
			out[i] = v.fillJSON(member, missing)
		}
		return out
	case string:
		var whole any
		text := fill(template, func(name string) string {
			found := v.lookup(name)
			if found == nil {
				*missing = name
				return ""
			} else if template == "{"+name+"}" {
				whole = found.scalar
			}
			return found.text()
		})
		if whole != nil {
			return whole
		}
		return text
	}
	return template
}
