package claude

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan/splice"
)

// A plugin is one of Claude Code's plugins.
type plugin struct {
	name     string
	root     string
	manifest clients.Layer
	listing  map[string]any // its entry in its marketplace, which may declare parts too
}

// plugins returns the plugins that are switched on for work in dir.
func plugins(a clients.Agent, dir string) []plugin {
	a.Env.Dir = dir
	enabled := map[string]any{}
	for _, l := range append(ownSettings(a), managedSettings(a)...) { // the strongest last
		maps.Copy(enabled, clients.Map(l.Get("enabledPlugins")))
	}
	return append(installedPlugins(a, enabled), folderPlugins(a, enabled)...)
}

func loadPlugin(name, root string, listing map[string]any) plugin {
	manifest := clients.LoadLayer(clients.User, splice.JSON, root, ".claude-plugin", "plugin.json")
	declared, _ := manifest.Get("name").(string)
	return plugin{cmp.Or(declared, name), root, manifest, listing}
}

// installedPlugins returns those that came from a marketplace.
func installedPlugins(a clients.Agent, enabled map[string]any) []plugin {
	store := cmp.Or(clients.PathVar(a.Env, "CLAUDE_CODE_PLUGIN_CACHE_DIR"), filepath.Join(a.Dir, "plugins"))
	installed := clients.LoadLayer(clients.User, splice.JSON, store, "installed_plugins.json")
	markets := clients.LoadLayer(clients.User, splice.JSON, store, "known_marketplaces.json")
	var found []plugin
	for _, id := range installed.Doc.Keys(splice.Path{"plugins"}) {
		copies := clients.List(installed.Get("plugins", id))
		if enabled[id] == nil || enabled[id] == false || len(copies) == 0 {
			continue
		}
		name, market, _ := strings.Cut(id, "@")
		root, _ := clients.Map(copies[0])["installPath"].(string)
		folder, _ := markets.Get(market, "installLocation").(string)
		listing := listingOf(folder, name)
		// A plugin of a marketplace on this machine is loaded from there, and not from its copy.
		if source, ok := listing["source"].(string); ok && markets.Get(market, "source", "source") == "directory" {
			root = filepath.Join(folder, source)
		}
		found = append(found, loadPlugin(name, root, listing))
	}
	return found
}

func listingOf(market, name string) map[string]any {
	catalog := clients.LoadLayer(clients.User, splice.JSON, market, ".claude-plugin", "marketplace.json")
	for _, listing := range clients.List(catalog.Get("plugins")) {
		if clients.Map(listing)["name"] == name {
			return clients.Map(listing)
		}
	}
	return nil
}

// folderPlugins returns those in the skills folder, which need no install step.
func folderPlugins(a clients.Agent, enabled map[string]any) []plugin {
	entries, _ := os.ReadDir(a.Skills) // with no folder there are none
	var found []plugin
	for _, entry := range entries {
		p := loadPlugin(entry.Name(), filepath.Join(a.Skills, entry.Name()), nil)
		if safefile.Exists(p.manifest.Path) && enabled[p.name+"@skills-dir"] != false {
			found = append(found, p)
		}
	}
	return found
}

// paths returns the files or folders that the plugin declares for one kind of part.
func (p plugin) paths(key string) []string {
	paths := append(clients.Input(clients.Map(p.manifest.Get())).Texts(key), clients.Input(p.listing).Texts(key)...)
	for i, path := range paths {
		paths[i] = filepath.Join(p.root, path)
	}
	return paths
}

// skills returns the plugin's skills and commands of a name.
func (p plugin) skills(name string) []skill {
	found := append(skillsIn(name, "", p.root), skillsUnder(p.root, p.root, name)...)
	for _, path := range append(p.paths("skills"), p.paths("commands")...) {
		if filepath.Base(path) == name+".md" {
			path = filepath.Dir(path)
		}
		for _, s := range append(skillsUnder(p.root, path, name), commandsIn(p.root, path, name)...) {
			if !slices.Contains(found, s) {
				found = append(found, s)
			}
		}
	}
	return found
}

// sources returns the maps of the plugin's MCP servers.
func (p plugin) sources() []source {
	servers := splice.Path{"mcpServers"}
	sources := []source{{p.manifest, servers}}
	for _, path := range append(p.paths("mcpServers"), filepath.Join(p.root, ".mcp.json")) {
		file := clients.LoadLayer(clients.User, splice.JSON, path)
		if file.Get(servers...) != nil {
			sources = append(sources, source{file, servers})
		} else {
			sources = append(sources, source{file, nil}) // a plugin's file may hold the servers alone
		}
	}
	return sources
}

// pluginServers returns the servers that plugins add, under the names that Claude Code
// gives them.
func (in inspection) pluginServers() []*clients.Found {
	var found []*clients.Found
	for _, p := range plugins(in.Agent, in.Env.Dir) {
		in.Env = in.Env.With("CLAUDE_PLUGIN_ROOT=" + p.root)
		for _, src := range p.sources() {
			for _, key := range src.Doc.Keys(src.at) {
				name := "plugin:" + p.name + ":" + key
				entry := clients.Map(src.Get(append(slices.Clip(src.at), key)...))
				if entry != nil && !slices.ContainsFunc(found, func(f *clients.Found) bool { return f.Name == name }) {
					f := in.entry(src.Layer, name, entry)
					// Claude Code fills in the plugin's own settings, and its files are not the user's to repair.
					f.Plugin, f.Opaque = p.name, "it belongs to the plugin "+p.name
					f.Problems, f.Suspects, f.LeaveSSE = nil, nil, ""
					found = append(found, f)
				}
			}
		}
	}
	return found
}
