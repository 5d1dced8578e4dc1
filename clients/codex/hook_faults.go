package codex

import (
	"slices"

	"ccp/clients"
)

// switchedOff returns the file whose feature flag turns all hooks off.
func switchedOff(strongestFirst []clients.Layer) (path string) {
	for _, l := range strongestFirst {
		for _, name := range []string{"hooks", "codex_hooks"} {
			switch l.Get("features", name) {
			case false:
				return l.Path
			case true:
				return ""
			}
		}
	}
	return ""
}

// HookFaults implements clients.Hooks.
func (c Client) HookFaults(a clients.Agent, h clients.Hook) []clients.HookFault {
	var faults []clients.HookFault
	configs, user := layers(a)
	pinned := requirements(a)
	if path := switchedOff(append([]clients.Layer{pinned}, configs...)); path != "" {
		faults = append(faults, clients.Disabled(path, "features.hooks is false", "remove features.hooks"))
	}
	if c.inAdmin(a, h) {
		return faults
	}
	if pinned.Get("allow_managed_hooks_only") == true {
		faults = append(faults, clients.Disabled(pinned.Path, "allow_managed_hooks_only keeps the hook from running",
			"ask your admin to deploy what 'ccp admin-entry codex' prints, or to remove allow_managed_hooks_only"))
	}
	file, at := c.registration(a, h, user)
	switch {
	case user.Err != nil:
		return append(faults, clients.Unparsed(user.Path))
	case !at.Sound:
		return append(faults, clients.Unregistered(file.Path))
	}
	state := clients.Map(user.Get(trustKey(a, file.Path, at)...))
	if state["enabled"] == false {
		faults = append(faults, clients.Repairable(clients.HookDisabled, user.Path,
			"the hook is switched off in hooks.state"))
	}
	group := clients.List(file.Get("hooks", "PreToolUse"))[at.Group]
	if !slices.Contains(trustHashes(group, at.Index), state["trusted_hash"]) {
		faults = append(faults, clients.Repairable(clients.HookUntrusted, user.Path,
			"Codex skips the hook until it is trusted"))
	}
	return faults
}
