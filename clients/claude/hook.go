package claude

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"ccp/clients"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

func settingsPath(a clients.Agent) string { return filepath.Join(a.Dir, "settings.json") }

func managedSettings(a clients.Agent) []clients.Layer {
	layers := []clients.Layer{clients.LoadLayer(clients.Managed, splice.JSON, a.Admin, "managed-settings.json")}
	dir := filepath.Join(a.Admin, "managed-settings.d")
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), ".json") && !strings.HasPrefix(e.Name(), ".") {
			layers = append(layers, clients.LoadLayer(clients.Managed, splice.JSON, dir, e.Name()))
		}
	}
	return layers
}

func jsonFile(path ...string) plan.File {
	return plan.File{Path: filepath.Join(path...), Format: splice.JSON}
}

// promptItems runs the hook on prompts too, which can read files and run commands with no tool call.
func (c Client) promptItems(a clients.Agent, h clients.Hook, file plan.File) []plan.Item {
	var items []plan.Item
	for _, event := range []string{promptSubmit, promptExpansion} {
		item := c.Item(a, h, file)
		item.At = splice.Path{"hooks", event}
		item.Value = splice.Object{{Key: "hooks", Value: clients.Map(splice.Plain(item.Value))["hooks"]}}
		items = append(items, item)
	}
	return items
}

// wholeFile returns all the hook's entries, for a file that holds nothing else.
func (c Client) wholeFile(a clients.Agent, h clients.Hook, file plan.File) plan.Item {
	var events splice.Object
	for _, item := range append([]plan.Item{c.Item(a, h, file)}, c.promptItems(a, h, file)...) {
		events = append(events, splice.Member{Key: item.At[1], Value: []any{item.Value}})
	}
	return plan.Item{Slot: a.HookSlot(file, "hooks"), Value: events}
}

// pluginFiles returns the plugin that Claude Code loads from the hook's folder, as ccp@skills-dir.
// A wrong value in settings.json voids every hook in that file, and none in a plugin.
func (c Client) pluginFiles(a clients.Agent, h clients.Hook) map[string]string {
	hooks, _ := c.wholeFile(a, h, jsonFile()).Document() // ccp's own values always render
	return map[string]string{
		".claude-plugin/plugin.json": `{"name":"ccp","version":"1.0.0",` +
			`"description":"Checks each tool call against the rules in force."}` + "\n",
		"hooks/hooks.json": hooks,
	}
}

func (c Client) hasPlugin(a clients.Agent, h clients.Hook) bool {
	return a.FolderHolds(c.pluginFiles(a, h))
}

// forbidsPlugin reports whether managed settings keep Claude Code from loading a plugin from the skills folder.
func forbidsPlugin(a clients.Agent) bool {
	listsFolder := func(sources any) bool {
		return slices.ContainsFunc(clients.List(sources), func(s any) bool {
			return clients.Map(s)["source"] == "skills-dir"
		})
	}
	fromServer := clients.LoadLayer(clients.Managed, splice.JSON, a.Dir, "remote-settings.json")
	return slices.ContainsFunc(append(managedSettings(a), fromServer), func(l clients.Layer) bool {
		known := l.Get("strictKnownMarketplaces")
		return known != nil && !listsFolder(known) || listsFolder(l.Get("blockedMarketplaces")) ||
			slices.Contains(clients.Strings(l.Get(pluginOnly)), "skills") ||
			l.Get("enabledPlugins", pluginID) != nil
	})
}

// inSession reports whether Claude Code is open. It notes each session under its process id.
func inSession(a clients.Agent) bool {
	entries, _ := os.ReadDir(filepath.Join(a.Dir, "sessions"))
	return slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		pid, err := strconv.Atoi(strings.TrimSuffix(e.Name(), ".json"))
		if err != nil || pid <= 0 {
			return false
		}
		process, err := os.FindProcess(pid)
		if err != nil {
			return false
		}
		defer func() { _ = process.Release() }()
		return !errors.Is(process.Signal(syscall.Signal(0)), os.ErrProcessDone)
	})
}

// staysInSettings reports whether an entry in settings.json cannot give way to the plugin yet. An
// open session drops the entry at once and loads no new plugin, and another home that shares the
// folder may be forbidden the plugin.
func (c Client) staysInSettings(a clients.Agent, h clients.Hook, user clients.Layer) bool {
	_, registered := c.Find(a, user, func(line string) bool { return h.IsLine(a, line) })
	return registered && (len(h.OtherHomes(a)) > 0 || !c.hasPlugin(a, h) && inSession(a))
}

// MoveWaits implements clients.SessionWatcher.
func (c Client) MoveWaits(a clients.Agent, h clients.Hook) bool {
	user := clients.LoadLayer(clients.User, splice.JSON, settingsPath(a))
	return c.staysInSettings(a, h, user) && len(h.OtherHomes(a)) == 0 && !forbidsPlugin(a)
}

// AdminCommands implements clients.AdminLister.
func (c Client) AdminCommands(a clients.Agent) []clients.AdminCommand {
	return c.Commands(a, managedSettings(a)...)
}

// HookItems implements clients.Hooks. Claude Code has no consent step of its own.
func (c Client) HookItems(a clients.Agent, h clients.Hook) ([]plan.Item, error) {
	// An open session fails each prompt once the plugin that it has loaded is gone.
	if c.InAdmin(a, h, managedSettings(a)...) && (!c.hasPlugin(a, h) || !inSession(a)) {
		return h.HomeItems(a), nil
	}
	user := clients.LoadLayer(clients.User, splice.JSON, settingsPath(a))
	if !forbidsPlugin(a) && !c.staysInSettings(a, h, user) {
		return h.FolderItems(a, c.pluginFiles(a, h)), nil
	}
	entry, _ := c.Register(a, h, jsonFile(user.Path), user)
	return slices.Concat(h.FolderItems(a, nil), []plan.Item{entry}, c.promptItems(a, h, entry.File)), nil
}

// isRegistered reports whether the plugin is there and may load, or else settings.json runs the hook.
func (c Client) isRegistered(a clients.Agent, h clients.Hook, user clients.Layer) (registered, asPlugin bool) {
	if c.hasPlugin(a, h) && !forbidsPlugin(a) {
		return true, true
	}
	found, _ := c.Find(a, user, func(line string) bool { return h.IsLine(a, line) })
	return found.Sound, false
}

// StrayItems implements clients.StrayFinder.
func (c Client) StrayItems(a clients.Agent, h clients.Hook) []plan.Item {
	var items []plan.Item
	user := clients.LoadLayer(clients.User, splice.JSON, settingsPath(a))
	for _, stray := range c.Strays(a, h, jsonFile(user.Path), user) {
		items = append(items, stray.Item)
	}
	return items
}

// AdminEntry implements clients.Hooks.
func (c Client) AdminEntry(a clients.Agent, h clients.Hook) (plan.Item, bool) {
	return c.wholeFile(a, h, jsonFile(a.Admin, "managed-settings.d", "ccp.json")), true
}
