package policy

import (
	"strings"

	"ccp/pkg/policy/shell"
)

// An argument is a test of the value at a dotted path.
type argument struct {
	path     string
	patterns []string
}

func (v value) matchAll(tests []argument) match {
	m := yes
	for _, test := range tests {
		m = min(m, v.match(test.path, test.patterns))
	}
	return m
}

// match is sure only where all the readings of the value agree.
func (v value) match(path string, patterns []string) match {
	if v.kind() == 0 {
		return maybe
	} else if !v.isContainer() {
		m := no
		if path == "" {
			m = anyGlob(patterns, v.text())
		}
		if inner := v.embedded(); inner != nil {
			m = max(m, min(maybe, inner.match(path, patterns)))
		}
		return m
	}
	lowest, highest := yes, no
	for key, member := range v.members() {
		rest, limit := path, yes
		if v.kind() == '{' {
			// A key may hold dots itself, and then the server may ignore it.
			parts := strings.SplitN(path, ".", strings.Count(key, ".")+2)
			head := strings.Join(parts[:min(len(parts), strings.Count(key, ".")+1)], ".")
			if path == "" || !strings.EqualFold(key, head) {
				continue
			}
			rest = strings.TrimPrefix(path[len(head):], ".")
			if key != head || strings.Contains(key, ".") {
				limit = maybe
			}
		}
		m := min(limit, member.match(rest, patterns))
		lowest, highest = min(lowest, m), max(highest, m)
	}
	if lowest < highest {
		return maybe
	}
	return highest
}

func (v value) hasKey(patterns []string) match {
	if inner := v.embedded(); v.kind() == 0 || inner != nil && inner.hasKey(patterns) != no {
		return maybe
	}
	m := no
	for key, member := range v.members() {
		if v.kind() == '{' {
			m = max(m, anyGlob(patterns, key))
		}
		m = max(m, member.hasKey(patterns))
	}
	return m
}

// lookup returns the scalar at a dotted path, if there is exactly one.
func (v value) lookup(path string) *value {
	for name := range strings.SplitSeq(path, ".") {
		var found value
		for key, member := range v.members() {
			if v.kind() != '{' || !strings.EqualFold(key, name) {
				continue
			} else if found.raw != nil || key != name {
				return nil
			}
			found = member
		}
		v = found
	}
	if v.kind() == 0 || v.kind() == 'n' || v.isContainer() {
		return nil
	}
	return &v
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
func (v value) fillCommand(template string) string {
	// A last flag whose argument the call lacks is left out.
	if at := strings.LastIndex(template, " --"); at >= 0 {
		_, name, _ := strings.Cut(template[at:], " {")
		if strings.HasSuffix(name, "}") && v.lookup(name[:len(name)-1]) == nil {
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
func (v value) fillJSON(template any, missing *string) any {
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
				whole = found.scalar()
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
