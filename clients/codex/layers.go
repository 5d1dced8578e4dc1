package codex

import (
	"os"
	"path/filepath"
	"strings"

	"ccp/clients"
	"ccp/pkg/plan/splice"
)

// layers returns the configs that Codex merges here, strongest first.
func layers(a clients.Agent) (all []clients.Layer, user clients.Layer) {
	user = a.ConfigLayer()
	all = []clients.Layer{clients.LoadLayer(clients.Managed, splice.TOML, a.Admin, "managed_config.toml")}
	all = append(all, projectLayers(a, user)...)
	return append(all, user, clients.LoadLayer(clients.System, splice.TOML, a.Admin, "config.toml")), user
}

// projectLayers returns the working directory's configs that are trusted, nearest first.
func projectLayers(a clients.Agent, strongestFirst ...clients.Layer) []clients.Layer {
	if a.Env.Dir == "" {
		return nil
	}
	var all []clients.Layer
	for _, dir := range clients.ProjectDirs(a.Env.Dir) {
		path := filepath.Join(dir, ".codex", "config.toml")
		if path != a.Config.Path && (a.TrustsProject || isTrusted(dir, strongestFirst...)) {
			all = append(all, clients.LoadLayer(clients.Project, splice.TOML, path))
		}
	}
	return all
}

// isTrusted reports whether Codex loads a folder's settings. Failing an entry for the folder
// itself, that of its work tree decides, and then that of the repository.
func isTrusted(dir string, strongestFirst ...clients.Layer) bool {
	dirs := clients.ProjectDirs(dir)
	root := dirs[len(dirs)-1]
	for _, d := range []string{dir, root, clients.MainWorktree(root)} {
		for _, l := range strongestFirst {
			if level := l.Get("projects", projectKey(l, d), "trust_level"); level != nil {
				return level == "trusted"
			}
		}
	}
	return false
}

// projectKey returns how a layer spells a folder. On Windows, Codex writes it in lower case and reads it in any.
func projectKey(l clients.Layer, dir string) string {
	if filepath.VolumeName(dir) != "" {
		for key := range clients.Map(l.Get("projects")) {
			if strings.EqualFold(key, dir) {
				return key
			}
		}
	}
	return dir
}

// profiles returns the files that 'codex --profile NAME' puts on top of the user's config.
func profiles(a clients.Agent) []clients.Layer {
	var all []clients.Layer
	entries, _ := os.ReadDir(a.Dir) // what cannot be listed has none
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".config.toml") {
			all = append(all, clients.LoadLayer(clients.User, splice.TOML, a.Dir, e.Name()))
		}
	}
	return all
}

// requirements is what an admin pins, whatever the layers say.
func requirements(a clients.Agent) clients.Layer {
	return clients.LoadLayer(clients.Managed, splice.TOML, a.Admin, "requirements.toml")
}
