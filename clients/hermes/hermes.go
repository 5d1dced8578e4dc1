// Package hermes describes Hermes Agent.
package hermes

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

// Client is Hermes Agent.
type Client struct{}

var test = clients.Command{Args: "mcp test NAME", Judge: connected, Connects: true}

// Spec implements clients.Client.
func (Client) Spec() *clients.Spec {
	names := clients.ListOf(clients.Is[string])
	return &clients.Spec{
		ID:         "hermes",
		Label:      "Hermes",
		Reload:     "An open Hermes terminal reloads by itself; in a gateway, send /reload-mcp.",
		Vars:       []string{"HERMES_HOME", "HERMES_MANAGED_DIR"},
		Profiles:   true,
		ProfileVar: "HERMES_HOME",

		KeepsShellDir: true,
		Hook:          clients.HookStyle{Folder: "ccp-hook", FolderInShell: "${HERMES_HOME:-$HOME/.hermes}/ccp-hook"},

		Dialect: clients.Dialect{
			Servers:        splice.Path{"mcp_servers"},
			Headers:        "headers",
			Timeout:        "timeout",
			StartupTimeout: "connect_timeout",
			LosesHyphens:   true,
			TimeoutUnit:    time.Second,
			Inherited:      strings.Fields("PATH HOME USER LANG LC_ALL TERM SHELL TMPDIR XDG_*"),
			Settings: map[string]clients.Shape{
				"enabled":                      clients.Is[bool],
				"skip_preflight":               clients.Is[bool],
				"supports_parallel_tool_calls": clients.Is[bool],
				"ssl_verify":                   clients.OneOf(true),
				"timeout":                      clients.Number,
				"connect_timeout":              clients.Number,
				"trust":                        clients.OneOf("full", "untrusted"),
				"tools": clients.Fields(map[string]clients.Shape{
					"include": names, "exclude": names, "resources": clients.Is[bool], "prompts": clients.Is[bool],
				}),
			},
		},
		Protection: protection(),
		Reach: clients.Reach{
			StartupTimeout: time.Minute,
			PathHasProgram: true,
			CAVars:         []string{"SSL_CERT_FILE"},
			HTTPProxy:      []string{"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"},
			HTTPSProxy:     []string{"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"},
			NoProxy:        []string{"no_proxy", "NO_PROXY"},
			SignIn:         "set auth: oauth in its entry, and run 'hermes mcp login NAME'",
		},
		ReadOnly: []clients.Command{{Args: "--version"}, {Args: "config path"}, {Args: "mcp list"}, test},
	}
}

// Locate implements clients.Client.
func (Client) Locate(env host.Env, profile string) (clients.Home, error) {
	dir, err := clients.UserDir(env, "HERMES_HOME", ".hermes")
	if err != nil {
		return clients.Home{}, err
	}
	if local := env.Get("LocalAppData"); env.OS == "windows" && env.Get("HERMES_HOME") == "" && local != "" {
		dir = filepath.Join(local, "hermes")
	}
	var home clients.Home
	if profile != "" {
		home.Flags = []string{"-p", profile}
	}
	if home.Dir, err = profileDir(dir, profile); err != nil {
		return home, err
	}
	home.Skills, home.EnvFile = filepath.Join(home.Dir, "skills"), filepath.Join(home.Dir, ".env")
	home.Admin = cmp.Or(clients.PathVar(env, "HERMES_MANAGED_DIR"), clients.SystemPath(env, "/etc/hermes"))
	home.Config = plan.File{
		Path: filepath.Join(home.Dir, "config.yaml"), Format: splice.YAML,
		Copies: []string{
			filepath.Join(home.Dir, "backups", "config", "config.yaml.*"),
			filepath.Join(home.Dir, "state-snapshots", "*", "config.yaml"),
		},
	}
	return home, nil
}

// ListProfiles implements clients.ProfileLister.
func (c Client) ListProfiles(env host.Env) (host.Env, []string) {
	root, err := c.Locate(env, "default")
	if err != nil {
		return env, nil
	}
	return env, append([]string{"default"}, clients.ProfileFolders(filepath.Join(root.Dir, "profiles"), "")...)
}

// profileDir applies Hermes' order: the named profile, a home that is itself a
// profile, the active profile, the root.
func profileDir(dir, profile string) (string, error) {
	root := dir
	if filepath.Base(filepath.Dir(dir)) == "profiles" {
		if profile == "" {
			return dir, nil
		}
		root = filepath.Dir(filepath.Dir(dir))
	}
	if profile == "" {
		path := filepath.Join(root, "active_profile")
		active, _ := plan.ReadFile(path) // Hermes, too, takes an unreadable one for none
		profile = strings.Trim(string(active), "\ufeff \t\r\n")
		if profile != "" && !clients.ValidProfile(profile) {
			return "", fault.Usage.Errorf("%s does not hold a profile name", path).
				Hint("run 'hermes profile use NAME', or pass --profile")
		}
	}
	if profile == "" || profile == "default" {
		return root, nil
	}
	return filepath.Join(root, "profiles", profile), nil
}

// Examine implements clients.Client.
func (Client) Examine(ctx context.Context, r *clients.Runner, hook *clients.Hook) []check.Result {
	return r.CheckVersion(ctx, hook, "0.21.0")
}

// Probe implements clients.Client.
func (Client) Probe(ctx context.Context, r *clients.Runner, names []string) []check.Result {
	return r.ProbeEach(ctx, test, names)
}

// connected quotes only the line with the failure, since others show the end of
// the token.
func connected(out clients.Output, _ []string) error {
	text := out.Stdout + "\n" + out.Stderr
	for line := range strings.Lines(text) {
		if strings.Contains(line, "Connection failed") || strings.Contains(line, "not found in config") {
			return errors.New(line)
		}
	}
	if !strings.Contains(text, "Connected (") || !strings.Contains(text, "Tools discovered:") {
		return errors.New("`hermes mcp test` reports no connection; " +
			"its MCP support, an optional extra, may not be installed")
	}
	if strings.Contains(text, "Tools discovered: 0") {
		return clients.ErrNoTools
	}
	return nil
}

// variables returns the environment as Hermes sees it, with its .env file.
func variables(a clients.Agent) host.Env {
	return a.Env.With(clients.DotEnv(a.EnvFile)...)
}
