// Package codex describes the Codex CLI.
package codex

import (
	"errors"
	"path/filepath"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

// Client is Codex.
type Client struct{ clients.PreToolUse }

// Spec implements clients.Client.
func (Client) Spec() *clients.Spec {
	approval := clients.OneOf("auto", "prompt", "writes", "approve")
	tool := clients.Fields(map[string]clients.Shape{"approval_mode": approval})
	return &clients.Spec{
		ID:     "codex",
		Label:  "Codex",
		Reload: "Start a new Codex session; an open one does not see new servers.",
		Vars:   []string{"CODEX_HOME"},

		Hook: clients.HookStyle{
			Folder: "ccp-hook", FolderInShell: "${CODEX_HOME:-$HOME/.codex}/ccp-hook", Runner: clients.UsersShell,
			FoldersForGate: []string{`"$CODEX_HOME"/ccp-hook`, "~/.codex/ccp-hook"},
		},

		ReservedNames: []string{"codex_apps"},
		Dialect: clients.Dialect{
			Servers:        splice.Path{"mcp_servers"},
			Headers:        "http_headers",
			Timeout:        "tool_timeout_sec",
			StartupTimeout: "startup_timeout_sec",
			BearerEnv:      "bearer_token_env_var",
			HeaderEnv:      "env_http_headers",
			PassEnv:        "env_vars",
			LosesHyphens:   true,
			TimeoutUnit:    time.Second,
			Inherited: strings.Fields("HOME LOGNAME PATH SHELL USER __CF_USER_TEXT_ENCODING LANG LC_ALL " +
				"TERM TMPDIR TZ CODEX_CA_CERTIFICATE SSL_CERT_FILE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE " +
				"CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT"),
			Settings: map[string]clients.Shape{
				"enabled":                      clients.Is[bool],
				"required":                     clients.Is[bool],
				"supports_parallel_tool_calls": clients.Is[bool],
				"startup_timeout_sec":          clients.Number,
				"startup_timeout_ms":           clients.Whole,
				"tool_timeout_sec":             clients.Number,
				"enabled_tools":                clients.ListOf(clients.Is[string]),
				"disabled_tools":               clients.ListOf(clients.Is[string]),
				"default_tools_approval_mode":  approval,
				"tools":                        clients.MapOf(tool),
			},
			Notes: map[string]string{
				"required=true": "Codex will not start at all, for any work, " +
					"while this server is down or its token has expired",
				"default_tools_approval_mode=approve": "Codex will run this server's tools without asking you",
			},
		},
		Protection: protection(),
		Reach: clients.Reach{
			StartupTimeout: 30 * time.Second,
			CAVars:         []string{"CODEX_CA_CERTIFICATE", "SSL_CERT_FILE"},
			HTTPProxy:      []string{"HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"},
			HTTPSProxy:     []string{"HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"},
			NoProxy:        []string{"NO_PROXY", "no_proxy"},
			PlainNoProxy:   true,
			SignIn:         "run 'codex mcp login NAME'",
		},
		ReadOnly: []clients.Command{
			{Args: "--version"},
			{Args: "mcp get NAME", Judge: enabled},
			{Args: "mcp get NAME --json", Judge: enabled},
			{Args: "mcp list", Judge: clients.Mentions},
			{Args: "mcp list --json", Judge: clients.Mentions},
		},
	}
}

func enabled(out clients.Output, names []string) error {
	for _, off := range []string{"(disabled", "enabled: false", `"enabled": false`} {
		if strings.Contains(out.Stdout, off) {
			return errors.New("the server is disabled")
		}
	}
	return clients.Mentions(out, names)
}

// Locate implements clients.Client.
func (Client) Locate(env host.Env, _ string) (clients.Home, error) {
	dir, err := clients.UserDir(env, "CODEX_HOME", ".codex")
	admin := "/etc/codex"
	if env.OS == "windows" {
		admin = filepath.Join(env.Get("ProgramData"), "OpenAI", "Codex")
	}
	return clients.Home{
		Dir:     dir,
		Config:  plan.File{Path: filepath.Join(dir, "config.toml"), Format: splice.TOML},
		Skills:  filepath.Join(dir, "skills"),
		EnvFile: filepath.Join(dir, ".env"),
		Admin:   clients.SystemPath(env, admin),
	}, err
}
