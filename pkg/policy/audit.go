package policy

import "slices"

// readMode reports whether a table is in audit mode. With no mode of its own, it has
// that of the table around it.
func readMode(t table, inherited bool) (audit bool) {
	if !t.Has("mode") {
		return inherited
	}
	mode := t.Text("mode")
	if mode != "audit" && mode != "enforce" {
		t.Fail("mode", `mode must be "enforce" or "audit"`)
	}
	return mode == "audit"
}

// refuseUnauditable fails on the settings of a server in audit mode that decide no
// call. They could neither take effect nor be recorded.
func refuseUnauditable(server table) {
	for _, key := range []string{"mask", "max_result_bytes", "pins"} {
		if server.Has(key) {
			server.Fail(key, `%s has no audit mode; set mode = "enforce" in this server's table`, key)
		}
	}
}

// Audited returns how many of the layer's rules and server tables are in audit mode.
func (l *Layer) Audited() int { return l.audited }

// Decide decides a call. It is safe for concurrent use.
func (ls Layers) Decide(c Call) Decision { return Examine(c).Decide(ls) }

// Decide is [Layers.Decide].
func (e Examined) Decide(ls Layers) Decision {
	s := e.s
	d := ls.decide(s, false)
	if slices.ContainsFunc(ls, func(l *Layer) bool { return l.audited > 0 }) {
		if would := ls.decide(s, true); would.Action != d.Action || would.NeedsGate != d.NeedsGate {
			d.Audit = &would
		}
	}
	return d
}

// IfEnforced returns the decision as it would be with no audit mode.
func (d Decision) IfEnforced() Decision {
	if d.Audit != nil {
		return *d.Audit
	}
	return d
}
