package copilot

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan/splice"
)

// A source is a file of servers.
type source struct {
	clients.Layer
	plugin, pluginDir string
	// unsure says that whether its entries replace the user's depends on how Copilot was started.
	unsure bool
}

// at returns the key of the servers. Only the user's file must have one.
func (s source) at() splice.Path {
	if isUsers := s.Scope == clients.User && s.plugin == ""; !isUsers && s.Get("mcpServers") == nil {
		return nil
	}
	return splice.Path{"mcpServers"}
}

// serverFile returns the first of a project's or a plugin's files of servers that exists.
func serverFile(scope clients.Scope, dir string) clients.Layer {
	if path := filepath.Join(dir, ".mcp.json"); safefile.Exists(path) {
		return load(scope, path)
	}
	return load(scope, dir, ".github", "mcp.json")
}

func pluginSources(state, settings clients.Layer) (sources []source) {
	for _, plain := range clients.List(state.Get("installedPlugins")) {
		plugin := clients.Input(clients.Map(plain))
		name, dir := plugin.Text("name"), plugin.Text("cache_path")
		if dir == "" || plugin["enabled"] == false ||
			settings.Get("enabledPlugins", name+"@"+plugin.Text("marketplace")) == false {
			continue
		}
		sources = append(sources, source{Layer: serverFile(clients.User, dir), plugin: name, pluginDir: dir})
		for _, folder := range []string{".", ".plugin", ".github/plugin", ".claude-plugin"} {
			manifest := load(clients.User, dir, folder, "plugin.json")
			if file, ok := manifest.Get("mcpServers").(string); ok {
				manifest = load(clients.User, dir, file)
			} else if manifest.Get("mcpServers") == nil {
				continue
			}
			sources = append(sources, source{Layer: manifest, plugin: name, pluginDir: dir})
		}
	}
	return sources
}

// Inspect implements clients.Client. Of the entries for one name, Copilot takes a plugin's, or else
// the nearest project's, or else the user's, and takes it whole.
func (Client) Inspect(a clients.Agent) clients.Survey {
	var s clients.Survey
	user, state, settings := a.ConfigLayer(), state(a), userSettings(a)
	if !s.Parsed(user) {
		return s
	}
	s.IgnoreMisspelt(a, user)
	// A user can trust a folder for one session, which leaves no record for the hook to read.
	inHook := a.Env.Get("COPILOT_HOOK_DIR") != ""
	trusted := isTrusted(a, state, a.Env.Dir)
	sources := pluginSources(state, settings)
	for _, dir := range clients.ProjectDirs(a.Env.Dir) {
		project := source{Layer: serverFile(clients.Project, dir), unsure: inHook && (!trusted || dir != a.Env.Dir)}
		if trusted || inHook {
			sources = append(sources, project)
		} else {
			s.IgnoreUntil(a, project.Layer, " in a folder that you have not trusted",
				"start Copilot CLI there, and have it remember that you trust the folder", project.at()...)
		}
	}
	switches := append(projectSettings(a, state, a.Env.Dir), settings)
	taken := map[string]*clients.Found{}
	for _, from := range append(sources, source{Layer: user}) {
		if from.Err != nil {
			err := fmt.Errorf("a config does not parse: %w", from.Err)
			s.Unparsed = append(s.Unparsed, check.Config.Failure(err, "correct the file"))
		}
		for _, name := range from.Doc.Keys(from.at()) {
			if stronger := taken[name]; stronger != nil {
				stronger.Shadows = stronger.Shadows || from.Path == user.Path
				continue
			}
			f := from.read(a, name)
			for _, l := range switches {
				if !isClaudes(l) && slices.Contains(clients.Strings(l.Get("disabledMcpServers")), name) {
					f.SwitchOff("remove it from disabledMcpServers in "+l.Path, "it is disabled in %s", l.Path)
				}
			}
			s.Servers = append(s.Servers, f)
			if !from.unsure { // With two entries for a name, the hook relies on neither.
				taken[name] = f
			}
		}
	}
	return s
}

func (s source) read(a clients.Agent, name string) *clients.Found {
	d, entry := a.Spec().Dialect, clients.Map(s.Get(append(s.at(), name)...))
	env := a.Env
	if s.plugin != "" {
		for _, variable := range []string{"PLUGIN_ROOT", "COPILOT_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"} {
			env = env.With(variable + "=" + s.pluginDir)
		}
	}
	entry = clients.Map(withBraces(env, entry))
	f := &clients.Found{Server: d.Read(name, entry), Scope: s.Scope, File: s.Path, Plugin: s.plugin}
	kind, _ := entry["type"].(string)
	isLocal := kind == "stdio" || kind == "local" || kind == "" && f.Command != nil
	if isLocal {
		f.URL = ""
	} else {
		f.Command = nil
	}
	f.Dir = cmp.Or(f.Dir, s.pluginDir)
	f.UseSSE = `set "type": "sse" in its entry in ` + f.File
	f.SuspectKeys(d, entry)
	f.Expand(env, clients.Syntax{Defaults: true}, clients.InShell)
	switch {
	case f.URL == "" && f.Command == nil:
		f.Fail(`give it a command, or "type": "http" and a url, in `+f.File,
			"Copilot CLI skips the entry, which has no url or command that fits its type")
	case kind == "sse":
		f.LeaveSSE = `set "type": "http" in its entry in ` + f.File
	case !isLocal && !clients.OneOf("", "http", "streamable-http")(kind):
		f.Fail(`set "type": "http" in `+f.File, "Copilot CLI skips the entry, since it knows no such type")
	case entry["oauthClientId"] != nil || entry["oidc"] != nil:
		f.Opaque = "Copilot CLI signs in to it itself"
	}
	for key, shape := range map[string]clients.Shape{
		"timeout": clients.Number, "args": clients.ListOf(clients.Is[string]),
		"env": clients.MapOf(clients.Is[string]), "headers": clients.MapOf(clients.Is[string]),
	} {
		if value := entry[key]; value != nil && !shape(value) && f.Problems == nil {
			f.Fail("correct "+key+" in "+f.File, "Copilot CLI skips the entry, since its %s has the wrong type", key)
		}
	}
	if entry["disabled"] == true {
		f.SwitchOff("remove disabled from its entry in "+f.File, "it is disabled in %s", f.File)
	}
	if !slices.Contains(clients.Strings(entry["tools"]), "*") {
		f.Filter("tools", f.File, true, "", entry["tools"])
	}
	f.Filter("excludeTools", f.File, false, "", entry["excludeTools"])
	for i := range f.Filters {
		f.Filters[i].Exact = true
	}
	return f
}
