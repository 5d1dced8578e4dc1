package policy

import (
	"cmp"
	"slices"
	"strings"

	"ccp/manifests"
	"ccp/pkg/policy/approverkey"
	"ccp/pkg/policy/database"
	"ccp/pkg/policy/mask"
)

// MaxBytes is the largest policy file.
const MaxBytes = 1 << 20

// A File is the text of a policy, under the name that messages give it.
type File struct {
	Name string
	Data []byte
}

// A Layer is policy files that are decided together and share their approvers.
type Layer struct {
	name    string
	groups  map[string][]string
	servers []server
	rules   []*rule
}

// Name returns the name that the layer was parsed under.
func (l *Layer) Name() string { return l.name }

// Len returns how many rules and server tables the layer has.
func (l *Layer) Len() int { return len(l.rules) + len(l.servers) }

// A server is the settings for the servers whose names match.
type server struct {
	names    []string // one folded pattern
	source   Source
	fallback *rule // the default, if there is one
	results  ResultRules
	database *database.Settings
	pins     *Pins
}

// Parse reads files as one layer. It fails with an [*Error].
func Parse(name string, files ...File) (*Layer, error) {
	l := &Layer{name: name, groups: map[string][]string{}}
	roots := make([]table, len(files))
	for i, f := range files {
		roots[i] = readDocument(f)
		roots[i].only("approvers", "server", "rule")
		l.readApprovers(roots[i].table("approvers"))
	}
	check := func() error {
		for _, root := range roots {
			if root.doc.err != nil {
				return root.doc.err
			}
		}
		return nil
	}
	if err := check(); err != nil { // first, since it may be why a group is missing
		return nil, err
	}
	for _, root := range roots {
		servers := root.table("server")
		for _, name := range servers.keys() {
			servers.checkGlob(name, name)
			l.readServer(name, servers.table(name))
		}
	}
	for _, root := range roots {
		for _, t := range root.tables("rule") {
			r := l.readRule(t, nil)
			if r.sql != nil && !l.hasDatabase(r.servers) {
				t.fail("sql", "sql needs a [server.NAME.database] table or a preset that says which arguments hold SQL")
			}
			l.rules = append(l.rules, r)
		}
	}
	if err := check(); err != nil {
		return nil, err
	}
	return l, nil
}

// hasDatabase reports whether a server that a rule could match has database settings.
func (l *Layer) hasDatabase(patterns []string) bool {
	return slices.ContainsFunc(l.servers, func(s server) bool {
		overlaps := func(p string) bool { return max(anyGlob(s.names, p), anyGlob([]string{p}, s.names[0])) != no }
		return s.database != nil && (patterns == nil || slices.ContainsFunc(patterns, overlaps))
	})
}

func (l *Layer) readApprovers(t table) {
	for _, group := range t.keys() {
		if l.groups[group] != nil {
			t.fail(group, "the group %q is defined in another file too", group)
		}
		l.groups[group] = t.texts(group)
		for _, text := range l.groups[group] {
			if err := approverkey.CheckPublicKey(text); err != nil {
				t.fail(group, "the group %q has a malformed key: %v", group, err)
			}
		}
	}
}

func (l *Layer) source(t table, key string) Source {
	return Source{Layer: l.name, File: t.doc.name, Line: t.line(key)}
}

func (l *Layer) readServer(name string, t table) {
	t.only("default", "by", "reason", "preset", "groups", "max_result_bytes", "mask", "database", "pins")
	s := l.readSettings(t, nil)
	s.names = []string{foldGlob(name)}
	if t.has("pins") {
		s.pins = l.readPins(t)
	}
	if t.has("preset") {
		l.applyPreset(&s, t)
	} else if t.has("groups") {
		t.fail("groups", "groups gives approvers to a preset, and there is no preset")
	}
	if s.database != nil {
		if err := s.database.Validate(); err != nil {
			t.fail("database", "%v", err)
		}
	}
	l.servers = append(l.servers, s)
}

func (l *Layer) readSettings(t table, roles map[string]string) server {
	s := server{source: l.source(t, "database")}
	if t.has("default") {
		s.fallback = &rule{source: l.source(t, "default"), reason: t.text("reason")}
		s.fallback.source.Name = "default"
		s.fallback.action, s.fallback.groups = l.readAction(t, "default", roles)
	} else if t.has("by") {
		t.fail("by", `by needs default = "approve"`)
	}
	s.results.MaxBytes = int(get[int64](t, "max_result_bytes", "a whole number"))
	if t.has("max_result_bytes") && s.results.MaxBytes <= 0 {
		t.fail("max_result_bytes", "max_result_bytes must be more than zero")
	}
	s.results.Mask = t.texts("mask")
	for _, kind := range s.results.Mask {
		if !mask.Known(kind) {
			t.fail("mask", "%q is no kind of secret that ccp can mask", kind)
		}
	}
	if t.has("database") {
		s.database = new(database.Settings)
		t.table("database").decode(s.database)
	}
	return s
}

// applyPreset takes in a preset's rules for s, and its settings where s has none.
func (l *Layer) applyPreset(s *server, t table) {
	name := t.text("preset")
	data, ok := manifests.Preset(name)
	if !ok {
		t.fail("preset", "there is no preset %q; there are %s", name, strings.Join(manifests.Presets(), ", "))
		return
	}
	root, groups := readDocument(File{"preset " + name, data}), t.table("groups")
	root.only("server", "rule")
	used := roles(root)
	groups.only(used...)
	bound := map[string]string{}
	for _, role := range used {
		bound[role] = cmp.Or(groups.text(role), role)
		if l.groups[bound[role]] == nil {
			t.fail("groups", "the preset's role %q needs a group from [approvers], and there is no %q; set groups = { %s = \"GROUP\" }", role, bound[role], role)
		}
	}
	servers := root.table("server")
	for _, name := range servers.keys() {
		preset := l.readSettings(servers.table(name), bound)
		s.fallback = cmp.Or(s.fallback, preset.fallback)
		s.results = ResultRules{cmp.Or(s.results.MaxBytes, preset.results.MaxBytes), append(preset.results.Mask, s.results.Mask...)}
		if s.database != nil && preset.database != nil {
			s.database = database.Merge(preset.database, s.database)
		}
		s.database = cmp.Or(s.database, preset.database)
	}
	for _, each := range root.tables("rule") {
		r := l.readRule(each, bound)
		r.servers = s.names
		r.source = Source{l.name, t.doc.name, t.line("preset"), strings.TrimSuffix(root.doc.name+": "+r.source.Name, ": ")}
		l.rules = append(l.rules, r)
	}
	if root.doc.err != nil {
		t.fail("preset", "%v", root.doc.err)
	}
}

// roles lists the approver groups that a preset names.
func roles(root table) []string {
	var names []string
	servers := root.table("server")
	for _, name := range servers.keys() {
		names = append(names, servers.table(name).texts("by")...)
	}
	for _, t := range root.tables("rule") {
		names = append(names, t.texts("by")...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// readAction reads an action and, for approve, its groups. roles renames them.
func (l *Layer) readAction(t table, key string, roles map[string]string) (Action, []Group) {
	action := Action(slices.Index(actions, t.text(key)))
	if action < 0 {
		t.fail(key, "%s must be one of %s", key, strings.Join(actions, ", "))
	}
	if action == Approve && !t.has("by") {
		t.fail(key, "approve needs by, the group from [approvers] that signs")
	} else if action != Approve && t.has("by") {
		t.fail("by", "by needs %s = \"approve\"", key)
	}
	var groups []Group
	for _, name := range t.texts("by") {
		if name = cmp.Or(roles[name], name); l.groups[name] == nil {
			t.fail("by", "there is no group %q in [approvers]", name)
		}
		groups = append(groups, Group{l.name, name, l.groups[name]})
	}
	return action, groups
}
