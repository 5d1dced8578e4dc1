package codex

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

func hooksPath(a clients.Agent) string { return filepath.Join(a.Dir, "hooks.json") }

func (c Client) inAdmin(a clients.Agent, h clients.Hook) bool {
	file := clients.LoadLayer(clients.Managed, splice.JSON, a.Admin, "hooks.json")
	return whyIgnored(file) == "" && c.InAdmin(a, h, file) || c.InAdmin(a, h, requirements(a),
		clients.LoadLayer(clients.Managed, splice.TOML, a.Admin, "managed_config.toml"),
		clients.LoadLayer(clients.System, splice.TOML, a.Admin, "config.toml"))
}

// trustKey is where config.toml records trust in a handler of hooks.json.
func trustKey(a clients.Agent, at clients.Handler) splice.Path {
	dir := a.Dir
	if resolved, err := safefile.Resolve(dir); err == nil && a.Env.Get("CODEX_HOME") != "" {
		dir = resolved // Codex follows links in the variable, and not in HOME
	}
	handler := fmt.Sprintf("%s:pre_tool_use:%d:%d", filepath.Join(dir, "hooks.json"), at.Group, at.Index)
	return splice.Path{"hooks", "state", handler}
}

// trustHashes returns what Codex stores on trusting a handler: today's digest, and
// that of releases which ignore onFailure. Working it out here means that neither
// pull nor attest has to start Codex.
func trustHashes(group any, index int) []any {
	handler := maps.Clone(clients.Map(clients.List(clients.Map(group)["hooks"])[index]))
	handler["async"] = false
	identity := map[string]any{"event_name": "pre_tool_use", "hooks": []any{handler}}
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

// HookItems implements clients.Hooks.
func (c Client) HookItems(a clients.Agent, h clients.Hook) ([]plan.Item, error) {
	if c.inAdmin(a, h) {
		return nil, nil
	}
	file := clients.LoadLayer(clients.User, splice.JSON, hooksPath(a))
	entry, at := c.Register(a, h, file)
	// Trust goes by position, so closing the gap would untrust the user's later hooks.
	entry.Filler = map[string]any{"hooks": []any{}}
	key, hashes := trustKey(a, at), trustHashes(splice.Plain(entry.Value), at.Index)
	hash := hashes[0]
	config := clients.LoadLayer(clients.User, splice.TOML, a.Config.Path)
	if given := clients.Map(config.Get(key...))["trusted_hash"]; given == hashes[1] {
		hash = given
	}
	trust := plan.Item{
		Slot: a.HookSlot(a.Config, key...), Mark: hash.(string),
		Value: splice.Object{{Key: "enabled", Value: true}, {Key: "trusted_hash", Value: hash}},
	}
	return []plan.Item{entry, trust}, file.Err
}

// AdminEntry implements clients.Hooks.
func (c Client) AdminEntry(a clients.Agent, h clients.Hook) (plan.Item, bool) {
	return c.Item(a, h, filepath.Join(a.Admin, "hooks.json")), true
}
