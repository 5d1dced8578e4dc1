// Package claude describes Claude Code.
package claude

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

// Client is Claude Code.
type Client struct{ clients.PreToolUse }

// Spec implements clients.Client.
func (Client) Spec() *clients.Spec {
	proxies := []string{"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"}
	return &clients.Spec{
		ID:     "claude",
		Label:  "Claude Code",
		Reload: "Start a new Claude Code session; /mcp lists its servers.",
		Vars:   []string{"CLAUDE_CONFIG_DIR"},

		Hook: clients.HookStyle{
			Folder:         "skills/ccp",
			FolderInShell:  "${CLAUDE_PLUGIN_ROOT:-${CLAUDE_CONFIG_DIR:-$HOME/.claude}/skills/ccp}",
			PluginVar:      "CLAUDE_PLUGIN_ROOT",
			Runner:         clients.ShOrArgs,
			FoldersForGate: []string{`"$CLAUDE_CONFIG_DIR"/skills/ccp`, "~/.claude/skills/ccp"},
		},

		SharesHook: true,

		ReservedNames: []string{"workspace", "claude_in_chrome", "computer_use"},
		Dialect: clients.Dialect{
			Servers:         splice.Path{"mcpServers"},
			Headers:         "headers",
			Timeout:         "timeout",
			KeepsEnv:        true,
			Projects:        "projects",
			ProjectDisabled: "disabledMcpServers",
			TimeoutUnit:     time.Millisecond,
			Transport:       splice.Member{Key: "type", Value: "http"},
			Settings:        map[string]clients.Shape{"timeout": clients.Whole, "alwaysLoad": clients.Is[bool]},
		},
		Protection: protection(),
		Reach: clients.Reach{
			StartupTimeout: 30 * time.Second,
			StartupVar:     "MCP_TIMEOUT",
			Remove:         "claude mcp remove NAME --scope SCOPE",
			CAVars:         []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"},
			HTTPProxy:      proxies,
			HTTPSProxy:     proxies,
			NoProxy:        []string{"no_proxy", "NO_PROXY"},
			SignIn:         "sign in to NAME with /mcp in Claude Code",
		},
		// Not `mcp list`, which starts every stdio server that the user has.
		ReadOnly: []clients.Command{{Args: "--version"}, get},
	}
}

// Locate implements clients.Client.
func (Client) Locate(env host.Env, _ string) (clients.Home, error) {
	dir, err := clients.UserDir(env, "CLAUDE_CONFIG_DIR", ".claude")
	if err != nil {
		return clients.Home{}, err
	}
	path := filepath.Join(dir, ".config.json") // the legacy name wins while it exists
	if !safefile.Exists(path) {
		path = filepath.Join(cmp.Or(clients.PathVar(env, "CLAUDE_CONFIG_DIR"), filepath.Dir(dir)), ".claude.json")
	}
	admin := "/etc/claude-code"
	switch env.OS {
	case "darwin":
		admin = "/Library/Application Support/ClaudeCode"
	case "windows":
		admin = `C:\Program Files\ClaudeCode`
	}
	return clients.Home{
		Dir: dir,
		Config: plan.File{
			Path: path, Format: splice.JSON, Lock: plan.DirLock,
			Copies: []string{filepath.Join(dir, "backups", filepath.Base(path)+".*")},
		},
		Skills: filepath.Join(dir, "skills"),
		Admin:  clients.SystemPath(env, admin),
	}, nil
}

// Examine implements clients.Client.
func (Client) Examine(ctx context.Context, r *clients.Runner, hook *clients.Hook) []check.Result {
	return r.CheckVersion(ctx, hook, "2.1.295")
}
