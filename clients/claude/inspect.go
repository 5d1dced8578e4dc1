package claude

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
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
	trusted  bool
}

func inspect(a clients.Agent) inspection {
	in := inspection{Agent: a, user: clients.LoadLayer(clients.User, splice.JSON, a.Config.Path)}
	in.settings, in.trusted = append(managedSettings(a), ownSettings(a)...), in.trustsFolder()
	return in
}

// Inspect implements clients.Client.
func (c Client) Inspect(a clients.Agent) clients.Survey {
	var s clients.Survey
	in := inspect(a)
	if !s.Parsed(in.user) {
		return s
	}
	servers := c.Spec().Dialect.Servers
	exclusive := source{clients.LoadLayer(clients.Managed, splice.JSON, a.Admin, "managed-mcp.json"), servers}
	sources := []source{exclusive}
	dirs := clients.ProjectDirs(a.Env.Dir)
	at := splice.Path{"projects", filepath.ToSlash(dirs[len(dirs)-1])}
	local := in.user
	local.Scope, in.project = clients.Local, clients.Map(in.user.Get(at...))
	sources = append(sources, source{local, append(at, servers...)})
	for _, dir := range clients.Ancestors(a.Env.Dir) {
		sources = append(sources, source{clients.LoadLayer(clients.Project, splice.JSON, dir, ".mcp.json"), servers})
	}
	for _, src := range append(sources, source{in.user, servers}) {
		if src.Err != nil {
			const format = "Claude Code gets no servers from a file that does not parse: %v"
			s.Unparsed = append(s.Unparsed, check.Config.Is(check.Fail, format, src.Err).Do("correct the file"))
		}
		if src.Scope == clients.Project {
			s.IgnoreMisspelt(a, src.Layer)
		}
		for _, name := range src.Doc.Keys(src.at) {
			i := slices.IndexFunc(s.Servers, func(f *clients.Found) bool { return f.Name == name })
			switch {
			case i >= 0:
				s.Servers[i].Shadows = s.Servers[i].Shadows || src.Scope == clients.User
			case src.Scope == clients.Project && in.rejectedIn(name) != "":
				file := in.rejectedIn(name)
				s.IgnoreOne(name, check.Config.Is(check.Skip, "it is disabled, by %s in %s", rejectedKey, file).
					Do("take it out of %s in %s", rejectedKey, file))
			default:
				entry := clients.Map(src.Get(append(slices.Clip(src.at), name)...))
				s.Servers = append(s.Servers, in.entry(src.Layer, name, entry))
			}
		}
	}
	s.Servers = append(s.Servers, in.pluginServers()...)
	for _, f := range s.Servers {
		if safefile.Exists(exclusive.Path) && f.Scope != clients.Managed {
			f.SwitchOff("ask your admin to add it to "+exclusive.Path, "%s replaces every other server", exclusive.Path)
		}
	}
	in.ignored(&s)
	return s
}

// trustsFolder reports whether the user has trusted the working directory. Trust in a
// folder above a repository does not reach into it.
func (in inspection) trustsFolder() bool {
	dirs := clients.ProjectDirs(in.Env.Dir)
	if !safefile.Exists(filepath.Join(dirs[len(dirs)-1], ".git")) {
		dirs = clients.Ancestors(in.Env.Dir)
	}
	return slices.ContainsFunc(dirs, func(dir string) bool {
		return in.user.Get("projects", filepath.ToSlash(dir), "hasTrustDialogAccepted") == true
	})
}

// counts reports whether a settings file may approve servers and set variables. A repository
// can ship its own, settings.local.json too, so those count only in a trusted folder.
func (in inspection) counts(l clients.Layer) bool {
	return in.trusted || l.Scope == clients.Managed || filepath.Dir(l.Path) == in.Dir
}

// variables returns the environment with what the settings of some scopes add, weakest first.
func (in inspection) variables(scopes ...clients.Scope) host.Env {
	env := in.Env
	in.eachVariable(scopes, func(_, name string, value any) { env = env.With(name + "=" + fmt.Sprint(value)) })
	return env
}

// variableFiles returns the strongest settings file that sets each variable.
func (in inspection) variableFiles(scopes ...clients.Scope) map[string]string {
	files := map[string]string{}
	in.eachVariable(scopes, func(file, name string, _ any) { files[name] = file })
	return files
}

func (in inspection) eachVariable(scopes []clients.Scope, visit func(file, name string, value any)) {
	for _, scope := range scopes {
		for _, l := range in.settings {
			if l.Scope != scope || !in.counts(l) {
				continue
			}
			for name, value := range clients.Map(l.Get("env")) {
				visit(l.Path, name, value)
			}
		}
	}
}

// rejectedKey lists the servers of .mcp.json that the user has turned down.
const rejectedKey = "disabledMcpjsonServers"

// rejectedIn returns the file that lists a server under rejectedKey, if any. That needs no trust.
func (in inspection) rejectedIn(name string) string {
	if slices.Contains(clients.Strings(in.project[rejectedKey]), name) {
		return in.user.Path
	}
	for _, l := range in.settings {
		if slices.Contains(clients.Strings(l.Get(rejectedKey)), name) {
			return l.Path
		}
	}
	return ""
}

// list joins a list from the user's settings for this project and the settings
// files. What is about the project needs the user's trust in it.
func (in inspection) list(key string) []string {
	var names []string
	if in.trusted {
		names = clients.Strings(in.project[key])
	}
	for _, l := range in.settings {
		if in.counts(l) {
			names = append(names, clients.Strings(l.Get(key))...)
		}
	}
	return names
}

func (in inspection) entry(src clients.Layer, name string, entry map[string]any) *clients.Found {
	f := &clients.Found{Server: in.Spec().Dialect.Read(name, entry), Scope: src.Scope, File: src.Path}
	scopes := []clients.Scope{clients.User, clients.Project, clients.Local, clients.Managed}
	env := in.variables(scopes...)
	f.VarFiles = in.variableFiles(scopes...)
	f.SuspectKeys(in.Spec().Dialect, entry)
	f.Expand(env, clients.Syntax{Defaults: true}, clients.InShell)
	f.Dir, f.AgentVars = "", env.With("CLAUDE_PROJECT_DIR="+env.Dir).Vars // It ignores cwd.
	if ms, err := strconv.Atoi(env.Get(in.Spec().Reach.StartupVar)); err == nil {
		f.StartupTimeout = time.Duration(max(ms, 0)) * time.Millisecond
	}
	f.TriesSSE, f.UseSSE = true, `set "type": "sse" in its entry in `+f.File
	text := clients.Is[string]
	switch kind := entry["type"]; {
	case f.URL == "" && len(f.Command) == 0:
		f.Fail("give it a url or a command in "+f.File, "the entry has neither a url nor a command")
	case len(f.Command) > 0 && (kind == nil || kind == "stdio"):
		f.URL = ""
		if entry["args"] != nil && !clients.ListOf(text)(entry["args"]) {
			f.Fail("make args a list of strings in "+f.File, "its args are invalid, so Claude Code drops it silently")
		}
		if entry["env"] != nil && !clients.MapOf(text)(entry["env"]) {
			f.Fail("put each value of env in quotes in "+f.File, "its env is invalid, so Claude Code drops it silently")
		}
	case kind == nil:
		f.Fail(`add "type": "http" to its entry in `+f.File, "the entry has no type, so Claude Code drops it silently")
	case kind == "sse":
		f.LeaveSSE = `set "type": "http" in its entry in ` + f.File
	case kind == "ws":
		f.Opaque = "it is a WebSocket server"
	case f.URL == "" || kind != "http" && kind != "streamable-http":
		f.Opaque = "ccp does not know its type"
		f.Suspect(clients.Suspect{}, `set "type": "http" for a url, or "stdio" for a command, in `+f.File,
			"Claude Code drops an entry whose type it does not know")
	case entry["headersHelper"] != nil:
		f.Opaque = "its headers come from a program"
	case strings.HasPrefix(f.URL, "https:") && env.Get("NODE_TLS_REJECT_UNAUTHORIZED") == "0":
		f.Opaque = "NODE_TLS_REJECT_UNAUTHORIZED turns off the check of certificates"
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
	approved := slices.Contains(in.list("enabledMcpjsonServers"), f.Name) ||
		in.trusted && in.project["enableAllProjectMcpServers"] == true
	for _, l := range in.settings {
		approved = approved || in.counts(l) && l.Get("enableAllProjectMcpServers") == true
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
		f.SwitchOff("start Claude Code in this folder, and approve the server when it asks",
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
	for _, path := range []string{filepath.Join(home, ".claude.json"), filepath.Join(in.Dir, ".claude.json")} {
		if path != in.Config.Path {
			s.Ignore(in.Agent, clients.LoadLayer(clients.User, splice.JSON, path), "", "mcpServers")
		}
	}
	dirs := clients.Ancestors(in.Env.Dir)
	if len(s.Servers) == 0 { // Plain `claude mcp add` adds a server for one folder, which surprises many.
		for _, project := range in.Spec().Dialect.ProjectsIn(in.user.Doc) {
			if len(project.Servers) > 0 {
				dirs = append(dirs, project.Dir)
			}
		}
	}
	for _, dir := range dirs {
		s.IgnoreUntil(in.Agent, in.user, " in this folder", "add it here too, or with 'claude mcp add --scope user'",
			"projects", filepath.ToSlash(dir), "mcpServers")
	}
}
