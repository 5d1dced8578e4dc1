// Package claude describes Claude Code.
package claude

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/host"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

// Client is Claude Code.
type Client struct{ clients.PreToolUse }

var get = clients.Command{Args: "mcp get NAME", Judge: connected, Connects: true}

// Spec implements clients.Client.
func (Client) Spec() *clients.Spec {
	return &clients.Spec{
		ID:     "claude",
		Label:  "Claude Code",
		Reload: "Start a new Claude Code session; /mcp lists its servers.",
		Vars:   []string{"CLAUDE_CONFIG_DIR"},

		Hook: clients.HookStyle{
			Folder:        "skills/ccp",
			FolderInShell: "${CLAUDE_PLUGIN_ROOT:-${CLAUDE_CONFIG_DIR:-$HOME/.claude}/skills/ccp}",
			Runner:        clients.ShOrArgs,
		},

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
	if !clients.Exists(path) {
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

// Probe implements clients.Client.
func (Client) Probe(ctx context.Context, r *clients.Runner, names []string) []check.Result {
	return r.ProbeEach(ctx, get, names)
}

func connected(out clients.Output, _ []string) error {
	field := func(name string) string {
		for line := range strings.Lines(out.Stdout) {
			if value, ok := strings.CutPrefix(strings.TrimSpace(line), name+":"); ok {
				return strings.TrimSpace(value)
			}
		}
		return ""
	}
	status, scope := field("Status"), field("Scope")
	switch _, word, _ := strings.Cut(status, " "); {
	case status == "":
		return errors.New(out.Summary())
	case word != "Connected":
		return errors.New(strings.TrimSuffix(word+": "+field("Issue"), ": "))
	case strings.HasPrefix(scope, "Local") || strings.HasPrefix(scope, "Project"):
		return errors.New("in this folder it uses another entry of that name, from " + scope)
	}
	return nil
}
