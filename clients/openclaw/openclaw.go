// Package openclaw describes OpenClaw.
package openclaw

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

// Client is OpenClaw.
type Client struct{}

// maxServerName is how much of a server's name OpenClaw keeps in the names of its tools.
const maxServerName = 30

// Spec implements clients.Client.
func (Client) Spec() *clients.Spec {
	names := clients.ListOf(clients.Is[string])
	return &clients.Spec{
		ID:     "openclaw",
		Label:  "OpenClaw",
		Reload: "A running OpenClaw gateway applies the change by itself.",
		Vars:   []string{"OPENCLAW_CONFIG_PATH", "OPENCLAW_STATE_DIR", "OPENCLAW_HOME"},
		OtherVars: []string{
			"OPENCLAW_PROFILE", "OPENCLAW_INCLUDE_ROOTS", "OPENCLAW_CONFIG_READONLY", "OPENCLAW_NIX_MODE",
		},
		Profiles:       true,
		ProfileVar:     "OPENCLAW_STATE_DIR",
		MaxServerName:  maxServerName,
		RunTimeout:     90 * time.Second, // it needs most of a minute to start on a busy machine
		ProbesOneOrAll: true,
		// The plugin gives sh its own folder as the name of the script.
		Hook: clients.HookStyle{Folder: "extensions/" + pluginID, FolderInShell: "$0"},

		Dialect: clients.Dialect{
			Servers:        splice.Path{"mcp", "servers"},
			Headers:        "headers",
			Timeout:        "requestTimeoutMs",
			StartupTimeout: "connectionTimeoutMs",
			TimeoutUnit:    time.Millisecond,
			Transport:      splice.Member{Key: "transport", Value: "streamable-http"},
			WarnsOfUnset:   true,
			Inherited:      []string{"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER"},
			Settings: map[string]clients.Shape{
				"enabled":                   clients.Is[bool],
				"supportsParallelToolCalls": clients.Is[bool],
				"sslVerify":                 clients.OneOf(true),
				"requestTimeoutMs":          clients.Whole,
				"connectionTimeoutMs":       clients.Whole,
				"toolFilter": clients.Fields(map[string]clients.Shape{
					"include": names, "exclude": names,
				}),
			},
		},
		Protection: protection(),
		Reach: clients.Reach{
			StartupTimeout: 30 * time.Second,
			AddsToPath:     []string{"/usr/bin", "/bin", "/usr/local/bin"},
			CAVars:         []string{"NODE_EXTRA_CA_CERTS"},
			HTTPProxy:      []string{"http_proxy", "HTTP_PROXY"},
			HTTPSProxy:     []string{"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"},
			NoProxy:        []string{"no_proxy", "NO_PROXY"},
			SignIn:         `set auth: "oauth" in its entry, and run 'openclaw mcp login NAME'`,
		},
		// Not `mcp probe` without a name, which starts every server that the user has.
		ReadOnly: []clients.Command{
			{Args: "--version"},
			{Args: "config file"},
			{Args: "config validate"},
			{Args: "config validate --json"},
			{Args: "mcp list", Judge: clients.Mentions},
			{Args: "mcp status --verbose", Judge: clients.Mentions},
			{Args: "mcp status --verbose --json", Judge: clients.Mentions},
			{Args: "mcp probe NAME", Connects: true},
			{Args: "mcp doctor NAME --probe", Connects: true},
			{Args: "mcp doctor NAME --probe --json", Connects: true},
			probe,
		},
	}
}

// Locate implements clients.Client.
func (Client) Locate(env host.Env, profile string) (clients.Home, error) {
	var home clients.Home
	base, err := clients.UserDir(env, "OPENCLAW_HOME", "")
	if env.OS == "windows" && env.Get("OPENCLAW_HOME") == "" && env.Get("HOME") != "" {
		base, err = clients.PathVar(env, "HOME"), nil
	}
	dirs := []string{filepath.Join(base, ".openclaw"), filepath.Join(base, ".clawdbot")}
	if profile != "" {
		home.Flags = []string{"--profile", profile}
		if profile != "default" {
			dirs = []string{dirs[0] + "-" + profile}
		}
	}
	if dir := clients.PathVar(env, "OPENCLAW_STATE_DIR"); dir != "" {
		dirs, err = []string{dir}, nil
	}
	home.Dir = firstExisting(dirs)
	home.Skills, home.EnvFile = filepath.Join(home.Dir, "skills"), filepath.Join(home.Dir, ".env")
	// Creating the new name would hide a config that has the old one.
	var paths []string
	for _, dir := range dirs {
		paths = append(paths, filepath.Join(dir, "openclaw.json"), filepath.Join(dir, "clawdbot.json"))
	}
	path := cmp.Or(clients.PathVar(env, "OPENCLAW_CONFIG_PATH"),
		firstExisting(append([]string{filepath.Join(home.Dir, "openclaw.json")}, paths...)))
	home.Config = plan.File{
		Path: path, Format: splice.JSON5, Lock: plan.PIDLock, Restore: path + ".bak",
		Copies: []string{path + ".bak*", path + ".last-good", path + ".clobbered.*", path + ".rejected.*"},
	}
	for _, key := range []string{"OPENCLAW_CONFIG_READONLY", "OPENCLAW_NIX_MODE"} {
		if env.Get(key) == "1" {
			home.Config.Managed = key + "=1"
		}
	}
	return home, err
}

// ListProfiles implements clients.ProfileLister. The variables that it drops outrank a profile's name.
func (c Client) ListProfiles(env host.Env) (host.Env, []string) {
	env = env.Without("OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH")
	usual, err := c.Locate(env, "default")
	if err != nil {
		return env, nil
	}
	return env, append([]string{"default"}, clients.ProfileFolders(filepath.Dir(usual.Dir), ".openclaw-")...)
}

// firstExisting falls back on the first path.
func firstExisting(paths []string) string {
	for _, path := range paths {
		if safefile.Exists(path) {
			return path
		}
	}
	return paths[0]
}

// Examine implements clients.Client.
func (Client) Examine(ctx context.Context, r *clients.Runner, _ *clients.Hook) []check.Result {
	return r.CheckVersion(ctx, nil, "") // ccp's own plugin blocks a call whose hook times out
}
