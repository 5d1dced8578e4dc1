package codex

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
	"ccp/pkg/policy"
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

// whyIgnored says what makes Codex ignore a hooks file that parses.
func whyIgnored(file clients.Layer) string {
	if data, _ := os.ReadFile(file.Path); bytes.HasPrefix(data, []byte("\ufeff")) {
		return "a byte order mark"
	}
	unknown := func(key string) bool { return key != "hooks" && key != "description" }
	if slices.ContainsFunc(file.Doc.Keys(nil), unknown) {
		return "a top-level key other than hooks and description"
	}
	events := []string{"PreToolUse", "PostToolUse", "PermissionRequest", "SessionStart", "UserPromptSubmit", "Stop"}
	for _, event := range events {
		if groups := file.Get("hooks", event); groups != nil && !clients.ListOf(validGroup)(groups) {
			return "an invalid entry under " + event
		}
	}
	return ""
}

func validGroup(v any) bool {
	group := clients.Map(v)
	return group != nil && (group["matcher"] == nil || clients.Is[string](group["matcher"])) &&
		(group["hooks"] == nil || clients.ListOf(validHandler)(group["hooks"]))
}

func validHandler(v any) bool {
	handler := clients.Map(v)
	return clients.OneOf("mcp_tool", "prompt", "agent")(handler["type"]) ||
		handler["type"] == "command" && clients.Is[string](handler["command"]) &&
			(handler["timeout"] == nil || clients.Is[int64](handler["timeout"]))
}

// switchedOff returns the file whose feature flag turns all hooks off.
func switchedOff(strongestFirst []clients.Layer) (path string) {
	for _, l := range strongestFirst {
		for _, name := range []string{"hooks", "codex_hooks"} {
			switch l.Get("features", name) {
			case false:
				return l.Path
			case true:
				return ""
			}
		}
	}
	return ""
}

// HookFaults implements clients.Hooks.
func (c Client) HookFaults(a clients.Agent, h clients.Hook) []clients.HookFault {
	var faults []clients.HookFault
	configs, user := layers(a)
	pinned := requirements(a)
	if path := switchedOff(append([]clients.Layer{pinned}, configs...)); path != "" {
		faults = append(faults, clients.Disabled(path, "features.hooks is false", "remove features.hooks"))
	}
	if c.inAdmin(a, h) {
		return faults
	}
	if pinned.Get("allow_managed_hooks_only") == true {
		faults = append(faults, clients.Disabled(pinned.Path, "allow_managed_hooks_only keeps the hook from running",
			"ask your admin to deploy what 'ccp admin-entry codex' prints, or to remove allow_managed_hooks_only"))
	}
	file := clients.LoadLayer(clients.User, splice.JSON, hooksPath(a))
	at, _ := c.Find(file, func(line string) bool { return line == h.GuardedLine(a) })
	switch {
	case file.Err != nil:
		return append(faults, clients.Unparsed(file.Path))
	case user.Err != nil:
		return append(faults, clients.Unparsed(user.Path))
	case !at.Sound:
		return append(faults, clients.Unregistered(file.Path))
	}
	if cause := whyIgnored(file); cause != "" {
		faults = append(faults, clients.Disabled(file.Path, "Codex ignores a hooks file with "+cause, "remove "+cause))
	}
	state := clients.Map(user.Get(trustKey(a, at)...))
	if state["enabled"] == false {
		faults = append(faults, clients.Repairable(clients.HookDisabled, user.Path,
			"the hook is switched off in hooks.state"))
	}
	group := clients.List(file.Get("hooks", "PreToolUse"))[at.Group]
	if !slices.Contains(trustHashes(group, at.Index), state["trusted_hash"]) {
		faults = append(faults, clients.Repairable(clients.HookUntrusted, user.Path,
			"Codex skips the hook until it is trusted"))
	}
	return faults
}

// ReadEvent implements clients.Hooks.
func (Client) ReadEvent(a clients.Agent, data []byte) (policy.Call, error) {
	var e clients.Event
	if err := clients.Decode(data, &e); err != nil {
		return policy.Call{}, err
	}
	call, err := e.Call(a, map[string]policy.Kind{
		"Bash": policy.Shell, "apply_patch": policy.Write, "view_image": policy.Read,
	})
	if name, ok := strings.CutPrefix(e.Tool, "mcp__"); ok {
		call = clients.AsMCP(call, name, "__", 0, a.ServerNames())
	}
	return call, err
}
