package policy

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"ccp/pkg/policy/program"
	"ccp/pkg/policy/shell"
)

// ownTools are a rule's conditions on the agent's own tools.
type ownTools struct {
	commands   []commandPattern
	outputRuns []commandPattern
	queries    []string
	paths      []string
	access     program.Access
	unreadable bool
	// asksIfIndirect says that a file which is only copied or loaded needs confirming, and is not denied.
	asksIfIndirect bool
	// leavesUnreadable says that a rule of the same file decides the scripts that cannot be read.
	leavesUnreadable bool
}

func ownToolKeys() []string {
	return []string{"command", "path", "query", "runs_output_of", "unreadable"}
}

func (o *ownTools) forOwnTools() bool {
	return o.commands != nil || o.outputRuns != nil || o.queries != nil || o.paths != nil || o.unreadable
}

func readOwnTools(t table) ownTools {
	for _, own := range ownToolKeys() {
		for _, mcp := range []string{"server", "sql", "state", "gate"} {
			if t.Has(own) && t.Has(mcp) {
				t.Fail(own, "%s is for the agent's own tools and %s for MCP servers, so the rule can never match; "+
					"write two rules", own, mcp)
			}
		}
	}
	o := ownTools{
		commands: readCommands(t, "command"), outputRuns: readCommands(t, "runs_output_of"),
		queries: withExceptions(t, "query"), paths: readPaths(t), access: readAccess(t),
		unreadable: t.Bool("unreadable"),
	}
	if t.Has("unreadable") && !o.unreadable {
		t.Fail("unreadable", "unreadable must be true, or left out")
	}
	o.asksIfIndirect = t.Has("indirect")
	if o.asksIfIndirect && (t.Text("indirect") != "confirm" || t.Text("action") != "deny" || o.paths == nil) {
		t.Fail("indirect", `indirect must be "confirm", on a rule with a path and action = "deny"`)
	}
	return o
}

// withExceptions reads patterns that may start with ! and hold {a,b}.
func withExceptions(t table, key string) []string {
	patterns := texts(t, key)
	for i, pattern := range patterns {
		wasValid := validGlob(pattern)
		if key == "path" {
			pattern = withSlashes(pattern)
		}
		patterns[i] = plainSpaces(pattern)
		if wasValid && !validGlob(patterns[i]) {
			t.Warn(key, "%s has the malformed pattern %q", key, patterns[i])
		} else if key != "command" && key != "runs_output_of" {
			checkGlob(t, key, pattern)
		}
		if countAlternatives(pattern) > maxAlternatives {
			t.Warn(key, "%s has a pattern whose braces stand for more than %d patterns", key, maxAlternatives)
			patterns[i] = strings.ReplaceAll(patterns[i], "}", "?") // so that they are not expanded
		}
	}
	warnOfOnlyExceptions(t, key, patterns)
	return patterns
}

func readCommands(t table, key string) []commandPattern {
	var patterns []commandPattern
	for i, text := range withExceptions(t, key) {
		rest, except := strings.CutPrefix(text, "!")
		words, err := shell.Words(rest)
		if err != nil {
			report := t.Fail
			if literal, err := shell.Words(texts(t, key)[i]); err == nil { // such as a lone !
				words, except, report = literal, false, t.Warn
			}
			report(key, "the command %q %v", text, err)
		}
		for _, word := range words {
			checkGlob(t, key, word)
			first, _ := utf8.DecodeRuneInString(word)
			if first > unicode.MaxASCII && unicode.In(first, unicode.Pd, unicode.Pi) {
				t.Warn(key, "the command %q has the special dash or quote %U; type a plain one", text, first)
			}
		}
		patterns = append(patterns, commandPattern{words, except})
	}
	return patterns
}

// noPath stands for a pattern that can never match.
const noPath = "\x00"

func readPaths(t table) []string {
	patterns, asWritten := withExceptions(t, "path"), texts(t, "path")
	for i, pattern := range patterns {
		first, below, _ := strings.Cut(strings.TrimPrefix(pattern, "!"), "/")
		if problem := windowsProblem(first, below); problem != "" {
			patterns[i] = noPath
			t.Warn("path", "the path %q can never match: %s", pattern, problem)
		}
		if first == projectFolder || first == tempFolder || first == "~" {
			first = ""
		}
		if strings.Contains(first+below, "$") || strings.HasPrefix(first, "~") || pattern == "!" ||
			strings.Contains("/"+first+"/"+below+"/", "/../") {
			report := t.Fail
			if isException(pattern) || pattern != asWritten[i] {
				patterns[i], report = noPath, t.Warn
			}
			report("path", "the path %q can never match: start it with ~/, /, %s/ or %s/, "+
				"with no other variable and no ..", pattern, projectFolder, tempFolder)
		}
	}
	// A file's name may really have a special space in it.
	for _, written := range asWritten {
		if plainSpaces(written) != written {
			patterns = append(patterns, withSlashes(written))
		}
	}
	return patterns
}

func readAccess(t table) program.Access {
	if !t.Has("access") {
		return program.Read | program.Change
	}
	kinds := map[string]program.Access{
		"read": program.Read, "write": program.Change,
		"edit": program.Write, "delete": program.Delete, "move": program.Move, "mode": program.Mode,
	}
	var access program.Access
	for _, name := range texts(t, "access") {
		if kinds[name] == 0 || !t.Has("path") {
			t.Fail("access", "access must be read, write, edit, delete, move or mode, on a rule with a path")
		}
		access |= kinds[name]
	}
	return access
}

// evidence is how a rule's conditions on the agent's own tools hold.
type evidence struct {
	match    match
	matched  string // the words or the path
	doubt    string // why it only may match
	indirect bool   // the rule asks, as no file that it matched is printed
}

// examine tests a rule's conditions on the agent's own tools, once for each call.
func (s *subject) examine(r *rule) evidence {
	if known, ok := s.evidence[r]; ok {
		return known
	}
	unreadable := ""
	if s.Kind == Shell {
		unreadable = s.effects().Unreadable
	}
	all := evidence{match: surely(!r.unreadable || unreadable != "")}
	and := func(applies bool, test func() evidence) {
		if !applies || all.match == no {
			return
		}
		found := test()
		settled := found.match == yes && !found.indirect
		if !settled && unreadable != "" && (!r.leavesUnreadable || unreadable == program.TooLarge) {
			found = evidence{match: maybe, doubt: unreadable}
		}
		all.match, all.indirect = min(all.match, found.match), found.indirect
		all.matched, all.doubt = cmp.Or(found.matched, all.matched), cmp.Or(all.doubt, found.doubt)
	}
	and(r.commands != nil, func() evidence { return s.runs(r, r.commands, false) })
	and(r.outputRuns != nil, func() evidence { return s.runs(r, r.outputRuns, true) })
	and(r.queries != nil, func() evidence { return s.queries(r.queries) })
	and(r.paths != nil, func() evidence { return s.touches(r) })
	const maxShown = 300
	if all.matched = program.Show(all.matched); len(all.matched) > maxShown {
		all.matched = strings.ToValidUTF8(all.matched[:maxShown], "") + "…"
	}
	s.evidence[r] = all
	return all
}
