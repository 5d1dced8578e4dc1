package gemini

import (
	"fmt"
	"slices"
	"strings"

	"ccp/clients"
)

// HookFaults implements clients.Hooks.
func (c Client) HookFaults(a clients.Agent, h clients.Hook) []clients.HookFault {
	var faults []clients.HookFault
	holds := func(command string) bool { return a.FolderHolds(extensionFiles(command)) }
	if !slices.ContainsFunc(c.soundCommands(a, h), holds) {
		faults = append(faults, clients.Unregistered(a.HookDir()))
	}
	s := readSettings(a)
	for _, l := range s.files() {
		if l.Err != nil && l.Scope != clients.Project {
			faults = append(faults, clients.Refused(a, l.Path))
		}
	}
	return append(faults, s.switchedOff(extensionSwitches(a))...)
}

// switchedOff returns the settings that keep the extension's hook from running in the working directory.
func (s settings) switchedOff(switches clients.Layer) []clients.HookFault {
	var faults []clients.HookFault
	// 'gemini extensions list' shows the effect of some causes, and not of the others.
	const shown, unasked = false, true
	add := func(l clients.Layer, isUnasked bool, key, fix string) {
		if l.Scope == clients.Managed || l.Scope == clients.System {
			fix = "ask your admin to " + fix
		}
		f := clients.Disabled(l.Path, key+" keeps the hook from running", fix)
		if l.Scope == clients.Project {
			f = clients.DisabledIfTrusted(l.Path, key, fix)
		}
		f.Unasked = isUnasked
		faults = append(faults, f)
	}
	if s.isOff("hooksConfig", "enabled") {
		l, _ := s.strongest("hooksConfig", "enabled")
		add(l, shown, "hooksConfig.enabled", "remove hooksConfig.enabled")
	}
	env := s.variables()
	for _, l := range s.layers {
		names := clients.Input(clients.Map(l.Get("hooksConfig"))).Texts("disabled")
		if slices.ContainsFunc(names, func(name string) bool { return asLoaded(env, name) == extensionName }) {
			add(l, unasked, "hooksConfig.disabled", "take ccp out of hooksConfig.disabled")
		}
		// Gemini runs the first of two entries that are alike, with that one's time limit and variables.
		isCopy := func(line string) bool { return strings.Contains(line, " hook gemini") }
		if l.Scope != clients.Managed && slices.ContainsFunc(commandsIn(l.Get("hooks", beforeTool)), isCopy) {
			add(l, unasked, "a copy of ccp's entry in hooks."+beforeTool, "remove that entry")
		}
	}
	if l, name := s.container(); name != "" {
		add(l, unasked, "the container of "+name, "set security.toolSandboxing in place of "+name)
	}
	if l, limited := s.limitsExtensions(); limited {
		add(l, shown, "security.allowedExtensions", "remove security.allowedExtensions")
	}
	if !isEnabled(switches, extensionName, s.Env.Dir) {
		f := clients.Disabled(switches.Path, "ccp's extension is disabled", "remove the key ccp")
		faults = append(faults, f)
	}
	for _, name := range []string{homeVar, "BASH_ENV"} {
		if env.Get(name) != s.Env.Get(name) {
			add(clients.Layer{Path: s.envFile()}, unasked, name+" in a .env file", "remove "+name)
		}
	}
	return faults
}

// limitsExtensions reports whether Gemini loads only extensions that it installed from listed sources.
func (s settings) limitsExtensions() (clients.Layer, bool) {
	l, patterns := s.strongest("security", "allowedExtensions")
	return l, patterns != "" && clients.Is[string](patterns) || len(clients.List(patterns)) > 0
}

// container names the setting, if any, by which all of Gemini runs where the launcher finds no ccp.
func (s settings) container() (clients.Layer, string) {
	name := "tools.sandbox"
	l, value := s.strongest("tools", "sandbox")
	if options := clients.Map(value); options != nil {
		if value = options["enabled"]; value == true && options["command"] != nil {
			value = options["command"]
		}
	}
	if told := s.variables().Get(sandboxVar); told != "" {
		l, name, value = clients.Layer{Path: "your shell or .env file"}, sandboxVar, told
	}
	containers := []string{"docker", "podman", "runsc", "lxc"}
	if s.Env.OS != "darwin" { // whose default is the system's own sandbox
		containers = append(containers, "true", "1")
	}
	if !slices.Contains(containers, strings.ToLower(fmt.Sprint(value))) {
		return l, ""
	}
	return l, name
}
