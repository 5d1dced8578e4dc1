package codex

import (
	"path/filepath"
	"slices"

	"ccp/clients"
	"ccp/pkg/plan/splice"
)

// layers returns the configs that Codex merges here, strongest first.
func layers(a clients.Agent) (all []clients.Layer, user clients.Layer) {
	user = clients.LoadLayer(clients.User, splice.TOML, a.Config.Path)
	all = []clients.Layer{clients.LoadLayer(clients.Managed, splice.TOML, a.Admin, "managed_config.toml")}
	dirs := clients.ProjectDirs(a.Env.Dir)
	trusted := func(dir string) bool { return user.Get("projects", dir, "trust_level") == "trusted" }
	if a.Env.Dir != "" && slices.ContainsFunc(dirs, trusted) {
		for _, dir := range dirs {
			if path := filepath.Join(dir, ".codex", "config.toml"); path != user.Path {
				all = append(all, clients.LoadLayer(clients.Project, splice.TOML, path))
			}
		}
	}
	return append(all, user, clients.LoadLayer(clients.System, splice.TOML, a.Admin, "config.toml")), user
}

// requirements is what an admin pins, whatever the layers say.
func requirements(a clients.Agent) clients.Layer {
	return clients.LoadLayer(clients.Managed, splice.TOML, a.Admin, "requirements.toml")
}
