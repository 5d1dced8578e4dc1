package policy

import "ccp/pkg/policy/pin"

// Pins are the definitions that one layer holds a server to.
type Pins struct {
	pin.Set
	Source Source
}

func (l *Layer) readPins(server table) *Pins {
	t := server.Table("pins")
	t.Only("instructions", "tools")
	read := func(t table, key string) string {
		if t.Has(key) && !pin.Valid(t.Text(key)) {
			t.Fail(key, "the pin of %s must be a digest, as 'ccp mcp tools NAME --pins' prints it", key)
		}
		return t.Text(key)
	}
	p := &Pins{pin.Set{Instructions: read(t, "instructions"), Tools: map[string]string{}}, l.source(server, "pins")}
	tools := t.Table("tools")
	for _, name := range tools.Keys() {
		p.Tools[name] = read(tools, name)
	}
	return p
}

// Pins returns every layer's pins on a server. A definition has to match them all.
func (ls Layers) Pins(server string) []*Pins {
	var all []*Pins
	for _, table := range ls.tables(server) {
		if table.pins != nil {
			all = append(all, table.pins)
		}
	}
	return all
}

// A Ruling is what becomes of a tool, whatever its arguments.
type Ruling struct {
	Action Action // not Approve
	Reason string
}

// Fixed returns a layer that no file was written for. It pins one server, and rules
// on the named tools and on the rest.
func Fixed(source Source, name string, pins pin.Set, tools map[string]Ruling, rest Ruling) *Layer {
	names := []string{Fold(name)}
	l := &Layer{name: source.Layer, servers: []serverSettings{{
		names: names, pins: &Pins{pins, source},
		fallback: &rule{source: source, action: rest.Action, reason: rest.Reason},
	}}}
	for tool, r := range tools {
		l.rules = append(l.rules, &rule{
			source: source, servers: names, tools: []string{Fold(tool)}, action: r.Action, reason: r.Reason,
		})
	}
	return l
}
