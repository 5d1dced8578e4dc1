package claude

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/plan/splice"
)

// A source is a map of entries. The strongest one with a name supplies the whole entry.
type source struct {
	clients.Layer
	at splice.Path
}

type inspection struct {
	clients.Agent
	user     clients.Layer
	project  map[string]any // the user's settings for this project
	settings []clients.Layer
}

// Inspect implements clients.Client.
func (c Client) Inspect(a clients.Agent) clients.Survey {
	var s clients.Survey
	in := inspection{Agent: a, user: clients.LoadLayer(clients.User, splice.JSON, a.Config.Path)}
	if !s.Parsed(in.user) {
		return s
	}
	in.settings = append(managedSettings(a), ownSettings(a)...)
	servers := c.Spec().Dialect.Servers
	exclusive := source{clients.LoadLayer(clients.Managed, splice.JSON, a.Admin, "managed-mcp.json"), servers}
	sources := []source{exclusive}
	for _, dir := range slices.Backward(clients.ProjectDirs(a.Env.Dir)) {
		at := splice.Path{"projects", filepath.ToSlash(dir)}
		if project := clients.Map(in.user.Get(at...)); project != nil && in.project == nil {
			local := in.user
			local.Scope, in.project = clients.Local, project
			sources = append(sources, source{local, append(at, servers...)})
		}
	}
	in.distrustClonedSettings()
	for _, dir := range clients.Ancestors(a.Env.Dir) {
		sources = append(sources, source{clients.LoadLayer(clients.Project, splice.JSON, dir, ".mcp.json"), servers})
	}
	for _, src := range append(sources, source{in.user, servers}) {
		if src.Err != nil {
			const format = "Claude Code gets no servers from a file that does not parse: %v"
			s.Problems = append(s.Problems, check.Config.Is(check.Warn, format, src.Err).Do("correct the file"))
		}
		for _, name := range src.Doc.Keys(src.at) {
			if i := slices.IndexFunc(s.Servers, func(f *clients.Found) bool { return f.Name == name }); i >= 0 {
				s.Servers[i].Shadows = s.Servers[i].Shadows || src.Scope == clients.User
			} else if src.Scope != clients.Project || !slices.Contains(in.list("disabledMcpjsonServers", true), name) {
				entry := clients.Map(src.Get(append(slices.Clip(src.at), name)...))
				s.Servers = append(s.Servers, in.entry(src.Layer, name, entry))
			}
		}
	}
	s.Servers = append(s.Servers, in.pluginServers()...)
	for _, f := range s.Servers {
		if clients.Exists(exclusive.Path) && f.Scope != clients.Managed {
			f.SwitchOff("ask your admin to add it to "+exclusive.Path, "%s replaces every other server", exclusive.Path)
		}
	}
	in.ignored(&s)
	return s
}

// distrustClonedSettings counts settings.local.json as the project's own file until
// the user has trusted the folder. A repository can ship one, to approve its own
// servers or to set the variables in the user's URLs.
func (in inspection) distrustClonedSettings() {
	trusted := slices.ContainsFunc(clients.Ancestors(in.Env.Dir), func(dir string) bool {
		return in.user.Get("projects", filepath.ToSlash(dir), "hasTrustDialogAccepted") == true
	})
	for i, l := range in.settings {
		if l.Scope == clients.Local && !trusted && filepath.Dir(l.Path) != in.Dir {
			in.settings[i].Scope = clients.Project
		}
	}
}

// list joins a list from the user's settings for this project and the settings
// files. A project's own file counts only if fromProject is set.
func (in inspection) list(key string, fromProject bool) []string {
	names := clients.Strings(in.project[key])
	for _, l := range in.settings {
		if fromProject || l.Scope != clients.Project {
			names = append(names, clients.Strings(l.Get(key))...)
		}
	}
	return names
}

func (in inspection) entry(src clients.Layer, name string, entry map[string]any) *clients.Found {
	f := &clients.Found{Server: in.Spec().Dialect.Read(name, entry), Scope: src.Scope, File: src.Path}
	env := in.Env
	for _, l := range in.settings {
		for key, value := range clients.Map(l.Get("env")) {
			if text, ok := value.(string); ok && l.Scope != clients.Project {
				env = env.With(key + "=" + text)
			}
		}
	}
	f.Expand(env, clients.InShell)
	switch kind := entry["type"]; {
	case f.URL == "" && len(f.Command) == 0:
		f.Fail("give it a url or a command in "+f.File, "the entry has neither a url nor a command")
	case f.URL != "" && kind == nil:
		f.Fail(`add "type": "http" to its entry in `+f.File, "the entry has no type, so Claude Code drops it silently")
	case f.URL != "" && kind != "http" && kind != "streamable-http":
		f.Opaque = "its type is not http"
	case entry["headersHelper"] != nil:
		f.Opaque = "its headers come from a program"
	}
	if timeout, ok := entry["timeout"].(int64); ok && timeout < 1000 {
		f.Problems = append(f.Problems, check.Config.Is(check.Warn, "its timeout of %d is in milliseconds", timeout).
			Do("multiply it by 1000 in %s", f.File))
	}
	in.restrict(f)
	return f
}

// restrict applies the settings that keep a server, or its tools, from the model.
func (in inspection) restrict(f *clients.Found) {
	approved := slices.Contains(in.list("enabledMcpjsonServers", false), f.Name)
	for _, l := range in.settings {
		approved = approved || l.Scope != clients.Project && l.Get("enableAllProjectMcpServers") == true
		deny := clients.Strings(l.Get("permissions", "deny"))
		if slices.Contains(deny, "mcp__"+f.Name) {
			deny = []string{"*"}
		}
		f.Filters = append(f.Filters, clients.Filter{
			Setting: "permissions.deny", File: l.Path, Prefix: "mcp__" + f.Name + "__", Patterns: deny,
		})
		if allow := clients.List(l.Get("allowedMcpServers")); allow != nil && !listed(allow, f) {
			f.SwitchOff("ask your admin to add it to allowedMcpServers in "+l.Path,
				"allowedMcpServers in %s leaves it out", l.Path)
		}
		if listed(clients.List(l.Get("deniedMcpServers")), f) {
			f.SwitchOff("ask your admin to take it out of deniedMcpServers in "+l.Path,
				"deniedMcpServers in %s lists it", l.Path)
		}
	}
	if f.Scope == clients.Project && !approved {
		// Contacting it could hand a cloned repository the user's variables.
		f.SwitchOff("approve it when Claude Code asks",
			"you have not approved it from %s, though `claude -p` uses it regardless", f.File)
	}
	if slices.Contains(clients.Strings(in.project["disabledMcpServers"]), f.Name) {
		f.SwitchOff("enable it with /mcp in Claude Code",
			"it is disabled for this project, by disabledMcpServers in %s", in.user.Path)
	}
}

func listed(rules []any, f *clients.Found) bool {
	return slices.ContainsFunc(rules, func(plain any) bool {
		rule := clients.Map(plain)
		if glob, ok := rule["serverUrl"].(string); ok {
			matches, _ := regexp.MatchString("^"+strings.ReplaceAll(regexp.QuoteMeta(glob), `\*`, ".*")+"$", f.URL)
			return matches
		}
		return rule["serverName"] == f.Name ||
			len(f.Command) > 0 && slices.Equal(clients.Strings(rule["serverCommand"]), f.Command)
	})
}

func (in inspection) ignored(s *clients.Survey) {
	s.IgnoreMisspelt(in.Agent, in.user)
	for _, l := range in.settings {
		s.Ignore(in.Agent, l, "", "mcpServers")
	}
	home, _ := in.Env.Home()
	for _, path := range []string{
		filepath.Join(home, ".claude.json"), filepath.Join(in.Dir, ".claude.json"), filepath.Join(in.Dir, "mcp.json"),
	} {
		if path != in.Config.Path {
			s.Ignore(in.Agent, clients.LoadLayer(clients.User, splice.JSON, path), "", "mcpServers")
		}
	}
}
