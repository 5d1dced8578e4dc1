package copilot

import (
	"path/filepath"
	"slices"

	"ccp/clients"
	"ccp/pkg/plan/splice"
)

// load reads one of Copilot's files, which may have comments.
func load(scope clients.Scope, path ...string) clients.Layer {
	return clients.LoadLayer(scope, splice.JSON5, path...)
}

func settingsPath(a clients.Agent) string { return filepath.Join(a.Dir, "settings.json") }

func userSettings(a clients.Agent) clients.Layer { return load(clients.User, settingsPath(a)) }

// state is what Copilot keeps for itself: the trusted folders and the installed plugins.
func state(a clients.Agent) clients.Layer { return load(clients.User, a.Dir, "config.json") }

func managedSettings(a clients.Agent) clients.Layer {
	return load(clients.Managed, a.Admin, "managed-settings.json")
}

// isTrusted reports whether Copilot takes settings and servers from the project in dir without asking.
func isTrusted(a clients.Agent, state clients.Layer, dir string) bool {
	above := clients.Ancestors(dir)
	return a.TrustsProject || a.Env.Get(trustVar) == "true" ||
		slices.ContainsFunc(clients.Strings(state.Get("trustedFolders")), func(folder string) bool {
			return slices.Contains(above, filepath.Clean(folder))
		})
}

// projectSettings returns the settings of the project that dir is in, weakest first, if it is trusted.
// Copilot reads Claude Code's too.
func projectSettings(a clients.Agent, state clients.Layer, dir string) (layers []clients.Layer) {
	if !isTrusted(a, state, dir) {
		return nil
	}
	dirs := clients.ProjectDirs(dir)
	root := dirs[len(dirs)-1]
	folders := []string{".claude", ".github/copilot"}
	if home, _ := a.Env.Home(); root == home { // There .claude holds the user's settings.
		folders = folders[1:]
	}
	for _, folder := range folders {
		layers = append(layers,
			load(clients.Project, root, folder, "settings.json"),
			load(clients.Local, root, folder, "settings.local.json"))
	}
	return layers
}

// isClaudes reports whether a project's file is Claude Code's, from which Copilot takes only hooks and plugins.
func isClaudes(l clients.Layer) bool { return filepath.Base(filepath.Dir(l.Path)) == ".claude" }
