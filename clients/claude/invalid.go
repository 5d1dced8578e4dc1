package claude

import (
	"maps"
	"math"
	"slices"
	"strings"

	"ccp/clients"
)

// mistyped returns a well-known setting whose value makes Claude Code ignore the
// whole file. It forgives many others, so list only what has been seen to do that.
func mistyped(l clients.Layer) string {
	object, list := clients.Is[map[string]any], clients.Is[[]any]
	text, flag := clients.Is[string], clients.Is[bool]
	shapes := map[string]clients.Shape{
		"env": object, "enabledPlugins": object, "sandbox": object, "sandbox.enabled": flag,
		"model": text, "apiKeyHelper": text, "outputStyle": text, "language": text,
		"includeCoAuthoredBy": flag, "alwaysThinkingEnabled": flag, "disableAllHooks": flag,
		"enableAllProjectMcpServers": flag, "spinnerTipsEnabled": flag, "respectGitignore": flag,
		"permissions": object, "permissions.allow": list, "permissions.ask": list, "permissions.deny": list,
		"permissions.additionalDirectories": clients.ListOf(text),
		"permissions.defaultMode": clients.OneOf("default", "manual", "auto", "acceptEdits", "plan",
			"dontAsk", "bypassPermissions"),
		"attribution":        func(v any) bool { return object(v) || flag(v) },
		"attribution.commit": text,
		"statusLine":         func(v any) bool { return text(clients.Map(v)["type"]) && runnable(v) },
		"cleanupPeriodDays":  days,
		// A bad entry under the other events is only skipped.
		"hooks.PreToolUse": clients.ListOf(group), "hooks.PermissionRequest": clients.ListOf(group),
	}
	for _, key := range slices.Sorted(maps.Keys(shapes)) {
		if value, set := l.Doc.Get(strings.Split(key, ".")); set && !shapes[key](value) {
			return key
		}
	}
	return ""
}

func days(v any) bool {
	whole, _ := v.(int64)
	n, _ := v.(float64)
	return whole > 0 || n > 0 && n == math.Trunc(n)
}

func runnable(v any) bool {
	return clients.Map(v)["type"] != "command" || clients.Is[string](clients.Map(v)["command"])
}

func group(v any) bool {
	matcher, set := clients.Map(v)["matcher"]
	return (!set || clients.Is[string](matcher)) && clients.ListOf(handler)(clients.Map(v)["hooks"])
}

func handler(v any) bool {
	return clients.Is[string](clients.Map(v)["type"]) && runnable(v) && !clients.Is[string](clients.Map(v)["timeout"])
}
