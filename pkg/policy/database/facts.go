package database

import (
	"cmp"
	"fmt"
	"strings"
)

// A Fact is something an approver should know about a call.
type Fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// facts lists what an approver must know before a write. A fact that cannot be found out says "not known".
func facts(ref string, p Project, f Finding, effects []effect) []Fact {
	const unlisted = "not known: the call belongs to no listed project"
	project := unlisted
	if ref != "" {
		project = ref + " (" + cmp.Or(p.Name, "the policy gives no name") + ")"
	}
	var tables, rows, changes list
	for _, e := range effects {
		changes.add(e.what)
		if e.table.name == "" {
			if !e.transaction {
				tables.add("not known where it " + e.what)
				rows.add("not known where it " + e.what)
			}
			continue
		}
		name := e.table.qualified()
		if e.rows != "" {
			rows.add(name + ": " + e.rows)
		}
		if e.table.schema == "" {
			name += " (by the default search path)"
		}
		tables.add(name)
	}
	none, state := "none is written", "unchanged"
	switch {
	case !f.HasSQL:
		none = "not known: the tool takes no SQL"
		state = none
	case len(effects) > 0:
		state = "before: not known from the SQL; after: it " + changes.or("")
	}
	out := []Fact{
		{"project reference and name", project},
		{"environment", cmp.Or(p.Environment, unlisted)},
		{"purpose", cmp.Or(p.Purpose, unlisted)},
		{"schema and table", tables.or(none)},
		{"row scope", rows.or(none)},
		{"caller identity and permission", "the requester, through the server's own credential, " +
			"whose database role is " + cmp.Or(p.Role, "not stated in the policy")},
		{"expected before/after state", state},
	}
	if f.HasSQL {
		out = append(out, Fact{"SQL class", f.Class.String() + ": " + f.Why})
	}
	return out
}

// A list holds the first 20 distinct phrases, and counts the rest.
type list struct {
	items []string
	seen  map[string]bool
}

func (l *list) add(item string) {
	if l.seen == nil {
		l.seen = map[string]bool{}
	}
	if !l.seen[item] && len(l.items) < 20 {
		l.items = append(l.items, fmt.Sprintf("%.300s", item))
	}
	l.seen[item] = true
}

func (l *list) or(empty string) string {
	text := strings.Join(l.items, "; ")
	if more := len(l.seen) - len(l.items); more > 0 {
		text += fmt.Sprintf("; and %d more", more)
	}
	return cmp.Or(text, empty)
}
