package openclaw

import (
	_ "embed"
	"encoding/json"
	"path/filepath"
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

func pluginDir(a clients.Agent) string { return filepath.Join(a.Dir, "extensions", pluginID) }

func pluginFiles(a clients.Agent, h clients.Hook) map[string]string {
	argv, _ := json.Marshal(h.Argv(a)) // strings always marshal
	timeout := strconv.FormatInt(clients.HookTimeout.Milliseconds(), 10)
	return map[string]string{
		"index.js": strings.NewReplacer("CCP_ARGV", string(argv), "CCP_TIMEOUT_MS", timeout).Replace(pluginSource),
		"package.json": `{"name":"ccp","version":"1.0.0","type":"module",` +
			`"openclaw":{"extensions":["./index.js"]}}` + "\n",
		"openclaw.plugin.json": `{"id":"ccp","activation":{"onStartup":true},` +
			`"configSchema":{"type":"object","additionalProperties":false}}` + "\n",
	}
}

// HookItems implements clients.Hooks.
func (Client) HookItems(a clients.Agent, h clients.Hook) ([]plan.Item, error) {
	on := splice.Object{{Key: "enabled", Value: true}}
	items := []plan.Item{
		{Slot: a.HookSlot(plan.File{Path: pluginDir(a)}), Tree: plan.TextTree(pluginFiles(a, h)), Named: true},
		{Slot: a.HookSlot(a.Config, "plugins", "entries", pluginID), Value: on, Named: true},
	}
	// An empty list allows every plugin, and adding to it would shut the others out.
	c := load(a)
	if len(clients.List(c.get("plugins", "allow"))) > 0 {
		allow := plan.Item{Slot: a.HookSlot(a.Config, "plugins", "allow"), Value: pluginID, Mark: pluginID}
		allow.Member = true
		items = append(items, allow)
	}
	return items, c.err
}

// AdminEntry implements clients.Hooks. OpenClaw has no admin directory.
func (Client) AdminEntry(clients.Agent, clients.Hook) (plan.Item, bool) { return plan.Item{}, false }
