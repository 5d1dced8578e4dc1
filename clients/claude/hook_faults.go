package claude

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

const (
	pluginID    = "ccp@skills-dir"
	pluginOnly  = "strictPluginOnlyCustomization"
	bareMode    = "CLAUDE_CODE_SIMPLE"
	safeMode    = "CLAUDE_CODE_SAFE_MODE"
	shellPrefix = "CLAUDE_CODE_SHELL_PREFIX" // a program to which each hook's command is handed
)

// ownSettings returns the user's settings, then those of the working directory, weakest first.
func ownSettings(a clients.Agent) []clients.Layer {
	layers := []clients.Layer{clients.LoadLayer(clients.User, splice.JSON, settingsPath(a))}
	for _, file := range projectFiles(a, a.Env.Dir) {
		scope := clients.Project
		if filepath.Base(file.path) == "settings.local.json" {
			scope = clients.Local
		}
		layers = append(layers, clients.LoadLayer(scope, splice.JSON, file.path))
	}
	return layers
}

// stateVariables returns the variables in .claude.json, which any settings override. No other key there is a setting.
func stateVariables(a clients.Agent) clients.Layer {
	data, _ := plan.ReadFile(a.Config.Path)
	env := rawjson.Value(bytes.TrimSpace(withoutBOM(data))).Get("env")
	l := clients.Layer{Scope: clients.User, Path: a.Config.Path}
	if l.Doc, l.Err = splice.Parse(splice.JSON, fmt.Appendf(nil, `{"env":%s}`, []byte(env))); l.Err != nil {
		l.Doc, _ = splice.Parse(splice.JSON, nil)
	}
	return l
}

// HookFaults implements clients.Hooks.
func (c Client) HookFaults(a clients.Agent, h clients.Hook) []clients.HookFault {
	managed, own := managedSettings(a), ownSettings(a)
	layers := slices.Concat([]clients.Layer{stateVariables(a)}, own, managed)
	if c.InAdmin(a, h, managed...) {
		return slices.Concat(hooksOff(managed), varFaults(a, beyondProjects(layers), bareMode, shellPrefix),
			movedHome(a, layers))
	}
	faults := slices.Concat(hooksOff(layers), varFaults(a, layers, shellPrefix),
		varFaults(a, beyondProjects(layers), bareMode, safeMode))
	if l, value := strongest(managed, "allowManagedHooksOnly"); value == true {
		faults = append(faults, adminOnly(l.Path, "allowManagedHooksOnly"))
	}
	if l, value := strongest(managed, pluginOnly); covers(value, "hooks") {
		faults = append(faults, adminOnly(l.Path, pluginOnly))
	}
	user := own[0]
	l, moved := strongest(beyondProjects(layers), "env", "CLAUDE_CONFIG_DIR")
	if dir, ok := moved.(string); ok && dir != "" && filepath.Clean(dir) != a.Dir {
		faults = append(faults, switchedOff(l.Scope, l.Path, "env.CLAUDE_CONFIG_DIR"))
	}
	registered, asPlugin := c.isRegistered(a, h, user)
	switch {
	case asPlugin:
		if l, value := strongest(own, "enabledPlugins", pluginID); value == false {
			faults = append(faults, switchedOff(l.Scope, l.Path, "enabledPlugins."+pluginID))
		}
	case !registered && !forbidsPlugin(a):
		faults = append(faults, clients.Unregistered(a.HookDir()))
	case user.Err != nil:
		faults = append(faults, clients.Unparsed(user.Path))
	case !registered && c.hasPlugin(a, h):
		faults = append(faults, clients.Repairable(clients.HookDisabled, a.HookDir(),
			"managed settings forbid ccp's plugin, so the hook belongs in settings.json"))
	case !registered:
		faults = append(faults, clients.Unregistered(user.Path))
	}
	return faults
}

// OtherHooks implements clients.Rewriter. Claude Code runs all hooks at once, on the call as the model made it.
func (Client) OtherHooks(a clients.Agent) []clients.OtherHook {
	if _, value := strongest(managedSettings(a), "allowManagedHooksOnly"); value == true {
		return nil
	}
	layers := ownSettings(a)
	for _, p := range plugins(a, a.Env.Dir) {
		layers = append(layers, p.manifest)
		files := append(p.paths("hooks"), filepath.Join(p.root, "hooks", "hooks.json"))
		for _, path := range slices.Compact(files) {
			layers = append(layers, clients.LoadLayer(clients.User, splice.JSON, path))
		}
	}
	hooks := clients.OtherHooksIn("PreToolUse", layers...)
	// The answer to a request for permission may also carry a new input.
	return append(hooks, clients.OtherHooksIn("PermissionRequest", layers...)...)
}

// movedHome reports a setting that gives hooks another HOME, in which an admin's entry finds no rules.
func movedHome(a clients.Agent, layers []clients.Layer) []clients.HookFault {
	l, value := strongest(layers, "env", "HOME")
	if dir, ok := value.(string); !ok || filepath.Clean(dir) == filepath.Clean(a.Env.Get("HOME")) {
		return nil
	}
	f := switchedOff(l.Scope, l.Path, "env.HOME")
	f.Code, f.Detail = clients.HookProgram, "env.HOME keeps the admin's entry from finding the rules"
	return []clients.HookFault{f}
}

// strongest returns the last of the layers that has a setting, and its value there.
func strongest(layers []clients.Layer, at ...string) (clients.Layer, any) {
	for _, l := range slices.Backward(layers) {
		if value := l.Get(at...); value != nil {
			return l, value
		}
	}
	return clients.Layer{}, nil
}

// beyondProjects leaves out a project's settings, which choose no mode and have no say over an admin's hooks.
func beyondProjects(layers []clients.Layer) []clients.Layer {
	return slices.DeleteFunc(slices.Clone(layers), func(l clients.Layer) bool {
		return l.Scope == clients.Project || l.Scope == clients.Local
	})
}

func hooksOff(layers []clients.Layer) []clients.HookFault {
	if l, value := strongest(layers, "disableAllHooks"); value == true {
		return []clients.HookFault{switchedOff(l.Scope, l.Path, "disableAllHooks")}
	}
	return nil
}

// varFaults reports those of the variables that are set. An admin's prefix is taken to run the hook,
// and on Windows the hook goes through no shell.
func varFaults(a clients.Agent, layers []clients.Layer, names ...string) []clients.HookFault {
	var faults []clients.HookFault
	for _, name := range names {
		l, value := strongest(layers, "env", name)
		text := fmt.Sprint(value)
		if value == nil {
			text = a.Env.Get(name)
		}
		switch {
		case name == shellPrefix && (text == "" || l.Scope == clients.Managed || a.Env.OS == "windows"):
		case name != shellPrefix && !clients.IsOn(text):
		case value == nil:
			faults = append(faults, clients.Disabled(settingsPath(a), name+" keeps the hook from running",
				"unset "+name+" in your shell and"))
		default:
			faults = append(faults, switchedOff(l.Scope, l.Path, "env."+name))
		}
	}
	return faults
}

func switchedOff(scope clients.Scope, file, key string) clients.HookFault {
	fix := "remove " + key
	if scope == clients.Managed {
		fix = "ask your admin to " + fix
	}
	return clients.Disabled(file, key+" keeps the hook from running", fix)
}

func adminOnly(file, key string) clients.HookFault {
	return clients.Disabled(file, key+" keeps the hook from running",
		"ask your admin to deploy what 'ccp admin-entry claude' prints, or to remove "+key)
}

// covers reports whether a value of strictPluginOnlyCustomization applies to a kind of customisation.
func covers(value any, kind string) bool {
	return value == true || slices.Contains(clients.Strings(value), kind)
}
