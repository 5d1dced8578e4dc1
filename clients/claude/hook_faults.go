package claude

import (
	"fmt"
	"path/filepath"

	"ccp/clients"
	"ccp/pkg/plan/splice"
)

// ownSettings returns the user's settings, then those of the working directory.
func ownSettings(a clients.Agent) []clients.Layer {
	layers := []clients.Layer{clients.LoadLayer(clients.User, splice.JSON, settingsPath(a))}
	for _, dir := range clients.ProjectDirs(a.Env.Dir) {
		if path := filepath.Join(dir, ".claude", "settings.json"); path != settingsPath(a) {
			layers = append(layers, clients.LoadLayer(clients.Project, splice.JSON, path))
		}
		layers = append(layers, clients.LoadLayer(clients.Local, splice.JSON, dir, ".claude", "settings.local.json"))
	}
	return layers
}

// HookFaults implements clients.Hooks.
func (c Client) HookFaults(a clients.Agent, h clients.Hook) []clients.HookFault {
	var faults []clients.HookFault
	switchedOff := func(layers []clients.Layer, key, fix string) {
		for _, l := range layers {
			if l.Get(key) == true {
				faults = append(faults, clients.Disabled(l.Path, key+" keeps the hook from running", fix+key))
			}
		}
	}
	managed := managedSettings(a)
	switchedOff(managed, "disableAllHooks", "ask your admin to remove ")
	if c.InAdmin(a, h, managed...) {
		return faults
	}
	switchedOff(managed, "allowManagedHooksOnly",
		"ask your admin to deploy what 'ccp admin-entry claude' prints, or to remove ")
	own := ownSettings(a)
	switchedOff(own, "disableAllHooks", "remove ")
	user := own[0]
	for _, name := range []string{"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"} { // --bare and --safe-mode
		if clients.IsOn(fmt.Sprint(user.Get("env", name))) {
			faults = append(faults, clients.Disabled(user.Path, name+" switches hooks off", "remove env."+name))
		}
	}
	registered, asPlugin := c.isRegistered(a, h, user)
	if asPlugin {
		if user.Get("enabledPlugins", "ccp@skills-dir") == false {
			faults = append(faults, clients.Disabled(user.Path, "enabledPlugins switches ccp's plugin off",
				"remove ccp@skills-dir from enabledPlugins"))
		}
		return faults
	}
	if !registered && !forbidsPlugin(a) {
		return append(faults, clients.Unregistered(a.HookDir()))
	}
	if user.Err != nil {
		return append(faults, clients.Unparsed(user.Path))
	}
	if key := mistyped(user); key != "" {
		faults = append(faults, clients.Disabled(user.Path,
			key+" has an invalid value, so Claude Code ignores the whole file", "correct "+key))
	}
	if !registered {
		faults = append(faults, clients.Unregistered(user.Path))
	}
	return faults
}
