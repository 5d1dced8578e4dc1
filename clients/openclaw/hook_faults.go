package openclaw

import (
	"os"
	"path/filepath"
	"slices"

	"ccp/clients"
)

// HookFaults implements clients.Hooks. It reads the config, because OpenClaw
// reports a plugin as loaded whether or not its hook fires.
func (Client) HookFaults(a clients.Agent, h clients.Hook) []clients.HookFault {
	var faults []clients.HookFault
	for name, want := range pluginFiles(a, h) {
		if got, _ := os.ReadFile(filepath.Join(pluginDir(a), name)); string(got) != want {
			faults = []clients.HookFault{clients.Unregistered(pluginDir(a))}
		}
	}
	c, path := load(a), a.Config.Path
	if c.err != nil {
		return append(faults, clients.Unparsed(path))
	}
	if c.get("plugins", "enabled") == false {
		faults = append(faults, clients.Disabled(path, "plugins.enabled is false", "remove plugins.enabled"))
	}
	if slices.Contains(clients.Strings(c.get("plugins", "deny")), pluginID) {
		faults = append(faults, clients.Disabled(path, "plugins.deny lists ccp", "take ccp out of plugins.deny"))
	}
	allow, enabled := clients.Strings(c.get("plugins", "allow")), c.get("plugins", "entries", pluginID, "enabled")
	switch {
	case enabled == false:
		faults = append(faults, clients.Repairable(clients.HookDisabled, path,
			"the plugin is switched off in plugins.entries"))
	case len(faults) > 0: // the earlier faults have to be fixed first
	case enabled != true || len(allow) > 0 && !slices.Contains(allow, pluginID):
		faults = append(faults, clients.Repairable(clients.HookUntrusted, path,
			"plugins.entries or plugins.allow omits ccp, so its hook never fires"))
	}
	return faults
}
