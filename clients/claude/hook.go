package claude

import (
	"os"
	"path/filepath"
	"strings"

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
