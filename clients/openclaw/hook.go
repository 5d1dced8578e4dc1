package openclaw

import (
	_ "embed"
	"encoding/json"
	"strconv"
	"strings"

	"ccp/clients"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

// OpenClaw runs no command before a tool call, so a plugin of this id does.
const pluginID = "ccp"

//go:embed plugin.js
var pluginSource string

func pluginDir(a clients.Agent) string { return a.HookDir() }

func pluginFiles(a clients.Agent, h clients.Hook) map[string]string {
	command := []string{"/bin/sh", "-c", a.LauncherScript()}
	if a.Env.OS == "windows" {
		command = h.Argv(a)
	}
	argv, _ := json.Marshal(command) // strings always marshal
	timeout := strconv.FormatInt(clients.HookTimeout.Milliseconds(), 10)
	files := pluginManifests(pluginID)
	files["index.js"] = strings.NewReplacer("CCP_ARGV", string(argv), "CCP_TIMEOUT_MS", timeout).Replace(pluginSource)
	return files
}

func pluginManifests(id string) map[string]string {
	return map[string]string{
		"package.json": `{"name":"` + id + `","version":"1.0.0","type":"module",` +
			`"openclaw":{"extensions":["./index.js"]}}` + "\n",
		"openclaw.plugin.json": `{"id":"` + id + `","activation":{"onStartup":true},` +
			`"configSchema":{"type":"object","additionalProperties":false}}` + "\n",
	}
}

// HookItems implements clients.Hooks.
func (Client) HookItems(a clients.Agent, h clients.Hook) ([]plan.Item, error) {
	entries, err := enablePlugin(a, a.HookSlot, pluginID, splice.Object{{Key: "enabled", Value: true}})
	return append(h.FolderItems(a, pluginFiles(a, h)), entries...), err
}

// enablePlugin returns the entries in the config that let a plugin run.
func enablePlugin(
	a clients.Agent, slot func(plan.File, ...string) plan.Slot, id string, entry splice.Object,
) ([]plan.Item, error) {
	items := []plan.Item{{Slot: slot(a.Config, "plugins", "entries", id), Value: entry, Named: true}}
	// An empty list allows every plugin, and adding to it would shut the others out.
	c := load(a)
	if len(clients.List(c.get("plugins", "allow"))) > 0 {
		allow := plan.Item{Slot: slot(a.Config, "plugins", "allow"), Value: id, Mark: id}
		allow.Member = true
		items = append(items, allow)
	}
	return items, c.err
}

// AdminEntry implements clients.Hooks. OpenClaw has no admin directory.
func (Client) AdminEntry(clients.Agent, clients.Hook) (plan.Item, bool) { return plan.Item{}, false }
