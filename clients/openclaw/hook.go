package openclaw

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ccp/clients"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
	"ccp/pkg/policy"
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

// ReadEvent implements clients.Hooks. It takes the arguments of the plugin's
// callback, as {event, ctx}, or the event alone.
func (Client) ReadEvent(a clients.Agent, data []byte) (policy.Call, error) {
	type toolEvent struct {
		ToolName string
		Params   json.RawMessage
	}
	var in struct {
		toolEvent
		Event toolEvent
		Ctx   struct{ SessionID, Cwd string }
	}
	if err := clients.Decode(data, &in); err != nil {
		return policy.Call{}, err
	}
	if in.Event.ToolName == "" {
		in.Event = in.toolEvent
	}
	c := load(a)
	workspace, _ := c.get("agents", "defaults", "workspace").(string)
	e := clients.Event{Session: in.Ctx.SessionID, Tool: in.Event.ToolName, Input: in.Event.Params}
	e.Dir = a.Env.Expand(cmp.Or(in.Ctx.Cwd, workspace, filepath.Join(a.Dir, "workspace")))
	call, err := e.Call(a, map[string]policy.Kind{
		"exec": policy.Shell, "bash": policy.Shell, "read": policy.Read, "write": policy.Write, "edit": policy.Write,
		"apply_patch": policy.Write,
	})
	if strings.Contains(e.Tool, "__") {
		call = clients.AsMCP(call, e.Tool, "__", maxServerName,
			slices.Sorted(maps.Keys(clients.Map(c.get("mcp", "servers")))))
		call.Cut = len(e.Tool) == 64
	}
	return call, err
}

// Deny implements clients.Hooks.
func (Client) Deny(reason string) clients.Answer {
	return clients.Answer{Stdout: struct {
		Block  bool   `json:"block"`
		Reason string `json:"blockReason"`
	}{true, reason}}
}

// CanAsk implements clients.Asker. With no gateway to ask through, OpenClaw blocks.
func (Client) CanAsk([]byte) bool { return true }

// Ask implements clients.Asker.
func (Client) Ask(question string) clients.Answer {
	const limit = 512 // OpenClaw refuses a longer description
	question = strings.ToValidUTF8(question[:min(len(question), limit)], "")
	type request struct {
		Title       string `json:"title"`
		Description string `json:"description"`
	}
	return clients.Answer{Stdout: struct {
		Request request `json:"requireApproval"`
	}{request{"The policy asks for your confirmation", question}}}
}
