package codex

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

func hooksPath(a clients.Agent) string { return filepath.Join(a.Dir, "hooks.json") }

func adminLayers(a clients.Agent) []clients.Layer {
	return []clients.Layer{
		clients.LoadLayer(clients.Managed, splice.JSON, a.Admin, "hooks.json"), requirements(a),
		clients.LoadLayer(clients.Managed, splice.TOML, a.Admin, "managed_config.toml"),
		clients.LoadLayer(clients.System, splice.TOML, a.Admin, "config.toml"),
	}
}

func (c Client) inAdmin(a clients.Agent, h clients.Hook) bool {
	return c.InAdmin(a, h, adminLayers(a)...)
}

// AdminCommands implements clients.AdminLister.
func (c Client) AdminCommands(a clients.Agent) []clients.AdminCommand {
	return c.Commands(a, adminLayers(a)...)
}

// trustKey is where config.toml records trust in a handler of one of the files in Codex's folder.
func trustKey(a clients.Agent, file string, at clients.Handler) splice.Path {
	key := fmt.Sprintf("%s:pre_tool_use:%d:%d", trustedPath(a, file), at.Group, at.Index)
	return splice.Path{"hooks", "state", key}
}

// trustedPath returns how Codex spells such a file in a key.
func trustedPath(a clients.Agent, file string) string {
	dir := a.Dir
	if resolved, err := safefile.Resolve(dir); err == nil && a.Env.Get("CODEX_HOME") != "" {
		dir = resolved // Codex follows links in the variable, and not in HOME
	}
	return filepath.Join(dir, filepath.Base(file))
}

// trustHashes returns what Codex stores on trusting a handler: today's digest, and
// that of releases which ignore onFailure. Working it out here means that neither
// pull nor attest has to start Codex.
func trustHashes(event string, group any, index int) []any {
	handler := maps.Clone(clients.Map(clients.List(clients.Map(group)["hooks"])[index]))
	handler["async"] = false
	identity := map[string]any{"event_name": event, "hooks": []any{handler}}
	if matcher := clients.Map(group)["matcher"]; matcher != nil {
		identity["matcher"] = matcher
	}
	hash := func() string {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(identity) // parsed values always encode
		return fmt.Sprintf("sha256:%x", sha256.Sum256(bytes.TrimSpace(text.Bytes())))
	}
	current := hash()
	delete(handler, "onFailure")
	return []any{current, hash()}
}

// filler takes a removed group's place. Trust goes by position, so closing the gap
// would untrust the user's later hooks.
func filler() any { return map[string]any{"hooks": []any{}} }

// HookItems implements clients.Hooks. The entry is in config.toml, since Codex drops all of
// hooks.json for one wrong value, and runs on.
func (c Client) HookItems(a clients.Agent, h clients.Hook) ([]plan.Item, error) {
	if c.inAdmin(a, h) {
		return h.HomeItems(a), nil
	}
	config := a.ConfigLayer()
	entry, at := c.Register(a, h, a.Config, config)
	entry.Filler = filler()
	key, hashes := trustKey(a, config.Path, at), trustHashes("pre_tool_use", splice.Plain(entry.Value), at.Index)
	hash := hashes[0]
	if given := clients.Map(config.Get(key...))["trusted_hash"]; given == hashes[1] {
		hash = given
	}
	trust := plan.Item{
		Slot: a.HookSlot(a.Config, key...), Mark: hash.(string),
		Value: splice.Object{{Key: "enabled", Value: true}, {Key: "trusted_hash", Value: hash}},
	}
	return append(h.FolderItems(a, nil), entry, trust), config.Err
}

// StrayItems implements clients.StrayFinder.
func (c Client) StrayItems(a clients.Agent, h clients.Hook) []plan.Item {
	var items []plan.Item
	config := a.ConfigLayer()
	hooks := plan.File{Path: hooksPath(a), Format: splice.JSON}
	for _, stray := range slices.Concat(
		c.Strays(a, h, a.Config, config),
		c.Strays(a, h, hooks, clients.LoadLayer(clients.User, splice.JSON, hooks.Path)),
	) {
		stray.Filler = filler()
		items = append(items, stray.Item)
		key := trustKey(a, stray.File.Path, stray.Handler)
		if trust := config.Get(key...); trust != nil && stray.At[1] == "PreToolUse" {
			items = append(items, plan.Item{Slot: a.HookSlot(a.Config, key...), Value: trust})
		}
	}
	return items
}

// AdminEntry implements clients.Hooks.
func (c Client) AdminEntry(a clients.Agent, h clients.Hook) (plan.Item, bool) {
	return c.Item(a, h, plan.File{Path: filepath.Join(a.Admin, "hooks.json"), Format: splice.JSON}), true
}

// registration returns the file in which the user has the hook, and its place there. That
// is hooks.json only until a pull moves the entry of an earlier release.
func (c Client) registration(a clients.Agent, h clients.Hook, config clients.Layer) (clients.Layer, clients.Handler) {
	ours := func(line string) bool { return h.IsLine(a, line) }
	at, found := c.Find(a, config, ours)
	if found {
		return config, at
	}
	hooks := clients.LoadLayer(clients.User, splice.JSON, hooksPath(a))
	if earlier, found := c.Find(a, hooks, ours); found {
		return hooks, earlier
	}
	return config, at
}
