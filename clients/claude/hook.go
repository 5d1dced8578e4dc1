package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
	"ccp/pkg/policy"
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

// HookItems implements clients.Hooks. Claude Code has no consent step of its own.
func (c Client) HookItems(a clients.Agent, h clients.Hook) ([]plan.Item, error) {
	if c.InAdmin(a, h, managedSettings(a)...) {
		return nil, nil
	}
	item, _ := c.Register(a, h, clients.LoadLayer(clients.User, splice.JSON, settingsPath(a)))
	return []plan.Item{item}, nil
}

// AdminEntry implements clients.Hooks.
func (c Client) AdminEntry(a clients.Agent, h clients.Hook) (plan.Item, bool) {
	return c.Item(a, h, filepath.Join(a.Admin, "managed-settings.d", "ccp.json")), true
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
	if user.Err != nil {
		return append(faults, clients.Unparsed(user.Path))
	}
	if key := mistyped(user); key != "" {
		faults = append(faults, clients.Disabled(user.Path,
			key+" has an invalid value, so Claude Code ignores the whole file", "correct "+key))
	}
	if found, _ := c.Find(user, func(line string) bool { return line == h.GuardedLine(a) }); !found.Sound {
		faults = append(faults, clients.Unregistered(user.Path))
	}
	return faults
}

// ReadEvent implements clients.Hooks.
func (Client) ReadEvent(a clients.Agent, data []byte) (policy.Call, error) {
	var e struct {
		clients.Event
		Server struct{ Name string } `json:"mcp_server"`
	}
	if err := clients.Decode(data, &e); err != nil {
		return policy.Call{}, err
	}
	call, err := e.Call(a, map[string]policy.Kind{
		"Bash": policy.Shell, "PowerShell": policy.Shell, "Monitor": policy.Shell,
		"Read": policy.Read, "Glob": policy.Read, "Grep": policy.Read,
		"Write": policy.Write, "Edit": policy.Write, "MultiEdit": policy.Write, "NotebookEdit": policy.Write,
	})
	// The event names the server, so the config, which can be huge, stays unread.
	if name, ok := strings.CutPrefix(e.Tool, "mcp__"); ok {
		call = clients.AsMCP(call, name, "__", 0, []string{e.Server.Name})
	}
	return call, err
}

// CanAsk implements clients.Asker. It trusts only the modes that exist to prompt.
func (Client) CanAsk(data []byte) bool {
	var e struct {
		Mode string `json:"permission_mode"`
	}
	return clients.Decode(data, &e) == nil &&
		slices.Contains([]string{"", "default", "acceptEdits", "plan", "auto"}, e.Mode)
}

// Ask implements clients.Asker.
func (c Client) Ask(question string) clients.Answer { return c.Decision("ask", question) }
