// Package copilot describes GitHub Copilot CLI.
package copilot

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/host"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

const trustVar = "COPILOT_ALLOW_ALL"

// Client is Copilot CLI.
type Client struct{}

// Spec implements clients.Client.
func (Client) Spec() *clients.Spec {
	names := clients.ListOf(clients.Is[string])
	return &clients.Spec{
		ID:     "copilot",
		Label:  "Copilot CLI",
		Reload: "Start a new Copilot CLI session; /mcp lists its servers.",
		Vars:   []string{"COPILOT_HOME"},

		TrustVar: trustVar,

		Hook: clients.HookStyle{
			Folder:         "hooks/ccp",
			FolderInShell:  "${COPILOT_HOOK_DIR:-${COPILOT_HOME:-$HOME/.copilot}/hooks/ccp}",
			FoldersForGate: []string{`"$COPILOT_HOME"/hooks/ccp`, "~/.copilot/hooks/ccp"},
			Runner:         clients.ShOrArgs,
		},
		SharesHook: true,

		Dialect: clients.Dialect{
			Servers:     splice.Path{"mcpServers"},
			Headers:     "headers",
			Timeout:     "timeout",
			TimeoutUnit: time.Millisecond,
			Transport:   splice.Member{Key: "type", Value: "http"},
			KeepsEnv:    true,
			Literal:     literal,
			Settings:    map[string]clients.Shape{"timeout": clients.Whole, "tools": names, "excludeTools": names},
		},
		Protection: protection(),
		Reach: clients.Reach{
			Remove:       "copilot mcp remove NAME",
			CAVars:       []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "CURL_CA_BUNDLE"},
			HTTPProxy:    []string{"HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy"},
			HTTPSProxy:   []string{"HTTPS_PROXY", "https_proxy"},
			NoProxy:      []string{"no_proxy", "NO_PROXY"},
			PlainNoProxy: true,
			SignIn:       "sign in to NAME with /mcp in Copilot CLI",
		},
		// Not `mcp get`, which can print a token.
		ReadOnly:   []clients.Command{{Args: "--version"}},
		RunTimeout: time.Minute, // Its first start unpacks 235 MB.
	}
}

// Locate implements clients.Client.
func (Client) Locate(env host.Env, _ string) (clients.Home, error) {
	dir, err := clients.UserDir(env, "COPILOT_HOME", ".copilot")
	admin := "/etc/github-copilot"
	if env.OS == "windows" {
		admin = filepath.Join(cmp.Or(env.Get("ProgramData"), `C:\ProgramData`), "GitHub", "Copilot")
	}
	return clients.Home{
		Dir:    dir,
		Config: plan.File{Path: filepath.Join(dir, "mcp-config.json"), Format: splice.JSON5},
		Skills: filepath.Join(dir, "skills"),
		Admin:  clients.SystemPath(env, admin),
	}, err
}

// Examine implements clients.Client. No release blocks a call whose hook times out, so none is too old for that.
func (Client) Examine(ctx context.Context, r *clients.Runner, _ *clients.Hook) []check.Result {
	return r.CheckVersion(ctx, nil, "")
}

func protection() clients.Protection {
	return clients.Protection{
		Folders: []string{".copilot"},
		Settings: []string{
			"settings.json", "config.json", "mcp-config.json", "hooks", "installed-plugins", "extensions",
		},
		Instructions: "instructions/ccp",
		// A project's hook can change a call after ccp has allowed it.
		Elsewhere: []string{".github/copilot/settings*.json", ".github/mcp.json", ".github/hooks/*.json"},
		SwitchOff: []string{"config disableAllHooks true", "config disableAllHooks on", "--config-dir*"},
		Configure: []string{
			"config * *", "mcp add", "mcp remove", "mcp enable", "mcp disable",
			"plugin* install", "plugin* uninstall", "plugin* enable", "plugin* disable", "plugin* marketplace add",
		},
	}
}
