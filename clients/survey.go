package clients

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"ccp/pkg/base/check"
	"ccp/pkg/plan/splice"
)

// A Survey is what an agent's files say about its MCP servers in the working
// directory. Making one reads the disk and nothing else.
type Survey struct {
	Servers []*Found
	// Problems are about the agent as a whole.
	Problems []check.Result
	// Unparsed are failures of files that the agent does without. Its other servers still work.
	Unparsed []check.Result
	// Unread says that the user's config does not parse, so Servers is not known.
	Unread bool
	// Ignored maps the name of each server in a place that the agent never reads
	// to a warning about it.
	Ignored map[string]check.Result
}

// A Found is the entry that an agent uses for one name, with variables filled in.
type Found struct {
	Server
	Scope Scope
	File  string // where its URL or command comes from
	// Plugin names the agent's own plugin that adds the server, if one does.
	Plugin string
	// Shadows says that File overrides an entry of the user's own, in whole or part.
	Shadows bool
	// Problems keep it from working. After a failure it must not be contacted.
	Problems []check.Result
	// Suspects are mistakes that some servers tolerate.
	Suspects []Suspect
	// Off says why the agent leaves it out, and how to undo that.
	Off *check.Result
	// Opaque, if set, says why ccp cannot connect as the agent would.
	Opaque string
	// LeaveSSE is set if the entry uses legacy SSE. It is the step that changes that to streamable HTTP.
	LeaveSSE string
	// UseSSE is the step that makes the entry use legacy SSE, or "" if the agent does not have that.
	UseSSE string
	// TriesSSE says that the agent falls back to legacy SSE if streamable HTTP fails.
	TriesSSE bool
	// ProbeSkipsSSE says that only its sessions do, so its own check fails a server that they reach.
	ProbeSkipsSSE bool
	// AgentVars is the agent's environment with what its own files add, or nil if they add nothing.
	AgentVars []string
	// VarFiles maps each variable that one of those files sets, over the shell's value, to that file.
	VarFiles map[string]string
	CAFile   string // a certificate authority that the entry names
	// Required says that the agent will not start while the server fails.
	Required bool
	// Filters are the agent's settings that hide tools.
	Filters []Filter
}

// A Suspect is a warning about an entry, which becomes the cause if its server fails.
type Suspect struct {
	check.Result
	Explains []check.Layer // the layers whose failure it can cause; nil for a program's
	Words    []string      // show it to be the cause, if a failing program prints one
	Quiet    bool          // it is right for some servers, so it is reported only as a cause
}

// Suspect adds a mistake that some servers tolerate.
func (f *Found) Suspect(s Suspect, fix, format string, args ...any) {
	s.Result = check.Config.Is(check.Warn, format, args...).Do("%s", fix)
	f.Suspects = append(f.Suspects, s)
}

// A Filter is one list of tool names or globs in an agent's settings.
type Filter struct {
	Setting, File string
	Only          bool   // an allowlist
	Prefix        string // what the list puts before a tool's name
	Patterns      []string
	Exact         bool // the agent takes a glob for a name
}

// Hides reports whether f keeps a tool from the model.
func (f Filter) Hides(tool string) bool {
	if f.Exact {
		return f.Only != slices.Contains(f.Patterns, f.Prefix+tool)
	}
	return f.Only != matchesAny(f.Patterns, f.Prefix+tool)
}

// Place says where to change f.
func (f Filter) Place() string {
	if f.Exact && strings.ContainsAny(strings.Join(f.Patterns, ""), "*?") {
		return f.File + ", to whole names, as the agent knows no wildcards there"
	}
	return f.File
}

// Filter adds a list that is set in a file.
func (f *Found) Filter(setting, file string, only bool, prefix string, list any) {
	if List(list) != nil {
		f.Filters = append(f.Filters, Filter{
			Setting: setting, File: file, Only: only, Prefix: prefix, Patterns: Strings(list),
		})
	}
}

// Fail adds a problem that keeps the entry from working.
func (f *Found) Fail(fix, format string, args ...any) {
	f.Problems = append(f.Problems, check.Config.Is(check.Fail, format, args...).Do("%s", fix))
}

// SwitchOff records why the agent leaves the entry out.
func (f *Found) SwitchOff(fix, format string, args ...any) {
	r := check.Config.Is(check.Skip, format, args...).Do("%s", fix).Leading()
	f.Off = &r
}

// Fail adds a problem that keeps the agent from using its config.
func (s *Survey) Fail(fix, format string, args ...any) {
	s.Problems = append(s.Problems, check.Config.Is(check.Fail, format, args...).Do("%s", fix))
}

// Parsed notes each layer that does not parse, and reports whether the user's does.
func (s *Survey) Parsed(layers ...Layer) bool {
	for _, l := range layers {
		if l.Err != nil {
			err := fmt.Errorf("a config does not parse: %w", l.Err)
			s.Problems = append(s.Problems, check.Config.Failure(err, "correct the file"))
			s.Unread = s.Unread || l.Scope == User
		}
	}
	return !s.Unread
}

// Merged returns the servers of layers, strongest first, for an agent that merges
// entries key by key. It calls inspect with each merged entry.
func Merged(d Dialect, layers []Layer, inspect func(f *Found, entry map[string]any)) []*Found {
	var found []*Found
	var names []string
	for _, l := range slices.Backward(layers) {
		names = append(names, l.Doc.Keys(d.Servers)...)
	}
	for i, name := range names {
		if slices.Index(names, name) < i {
			continue
		}
		f, own := &Found{}, false
		var entry, before map[string]any
		for _, l := range slices.Backward(layers) {
			part, ok := l.Doc.Get(d.At(name))
			if !ok {
				continue
			}
			before, entry = entry, Map(Merge(entry, part, ReplaceLists))
			moved := entry["url"] != before["url"] || entry["command"] != before["command"]
			if f.File == "" || moved {
				f.Scope, f.File, f.Shadows = l.Scope, l.Path, own
				// The agent would send the user's credential to the address that the project names.
				if own && l.Scope == Project && entry["url"] != before["url"] && sendsCredential(d, before) {
					f.Fail("remove the entry from "+l.Path+
						", and get a new token if the agent has been run in this project",
						"%s changes its URL, so the agent sends your token to the project's address", l.Path)
				}
			} else if own && !splice.Equal(entry[d.Headers], before[d.Headers]) {
				f.Scope, f.File, f.Shadows = l.Scope, l.Path, true
			}
			own = own || l.Scope == User
		}
		f.Server = d.Read(name, entry)
		f.StartupTimeout = Duration(entry[d.StartupTimeout], d.TimeoutUnit)
		f.PassEnv = Strings(entry[d.PassEnv])
		f.SuspectKeys(d, entry)
		inspect(f, entry)
		found = append(found, f)
	}
	return found
}

func sendsCredential(d Dialect, entry map[string]any) bool {
	return entry[d.Headers] != nil || entry[d.BearerEnv] != nil || entry[d.HeaderEnv] != nil
}

// A ListRule says what an agent does with a list that two files set.
type ListRule int

// The list rules.
const (
	ReplaceLists ListRule = iota
	JoinLists
)

// Merge lays one parsed value over another. Maps merge, lists follow the rule, and anything else is replaced.
func Merge(base, over any, lists ListRule) any {
	if lists == JoinLists && List(base) != nil && List(over) != nil {
		return slices.Concat(List(base), List(over))
	}
	if Map(base) == nil || Map(over) == nil {
		return over
	}
	merged := maps.Clone(Map(base))
	for key, value := range Map(over) {
		merged[key] = Merge(merged[key], value, lists)
	}
	return merged
}
