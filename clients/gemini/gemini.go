// Package gemini describes Gemini CLI.
package gemini

import (
	"path/filepath"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/host"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
)

// Client is Gemini CLI.
type Client struct{}

const (
	folderName = ".gemini" // in the user's home, and in a project
	homeVar    = "GEMINI_CLI_HOME"
	sandboxVar = "GEMINI_SANDBOX"
	trustVar   = "GEMINI_CLI_TRUST_WORKSPACE"

	systemSettingsVar = "GEMINI_CLI_SYSTEM_SETTINGS_PATH"
	systemDefaultsVar = "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"
	trustedFoldersVar = "GEMINI_CLI_TRUSTED_FOLDERS_PATH"
)

// ccp's servers are in an extension of their own. In settings.json, 'gemini mcp add' would replace
// each ${VAR} with its value, a token too, and leave the file readable by everyone.
const serversExtension = "ccp-servers"

// Spec implements clients.Client.
func (Client) Spec() *clients.Spec {
	proxies := []string{"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"}
	names := clients.ListOf(clients.Is[string])
	return &clients.Spec{
		ID:         "gemini",
		Label:      "Gemini CLI",
		Reload:     "Start a new Gemini CLI session in a trusted folder; /mcp lists its servers.",
		Vars:       []string{homeVar},
		TrustVar:   trustVar,
		OtherVars:  []string{systemSettingsVar, systemDefaultsVar, trustedFoldersVar, sandboxVar},
		RunTimeout: 90 * time.Second, // it starts once for each folder, and tries servers one after another

		Hook: clients.HookStyle{
			Folder:        "extensions/" + extensionName,
			FolderInShell: "${" + homeVar + ":-$HOME}/" + folderName + "/extensions/" + extensionName,
			FoldersForGate: []string{
				`"$` + homeVar + `"/` + folderName + "/extensions/" + extensionName,
				"~/" + folderName + "/extensions/" + extensionName,
			},
			Runner: clients.UsersShell,
		},

		Dialect: clients.Dialect{
			Servers:     splice.Path{"mcpServers"},
			Headers:     "headers",
			Timeout:     "timeout",
			TimeoutUnit: time.Millisecond,
			Transport:   splice.Member{Key: "type", Value: "http"},
			Settings: map[string]clients.Shape{
				"timeout": clients.Whole, "trust": clients.Is[bool], "includeTools": names, "excludeTools": names,
			},
			Literal:   literal,
			Inherited: []string{"*"},
			Withheld: strings.Fields("*TOKEN* *SECRET* *PASSWORD* *PASSWD* *KEY* *AUTH* *CREDENTIAL* *CREDS* " +
				"*PRIVATE* *CERT* CLIENT_ID DB_URI CONNECTION_STRING DATABASE_URL AWS_DEFAULT_REGION AZURE_CLIENT_ID " +
				"AZURE_TENANT_ID SLACK_WEBHOOK_URL TWILIO_ACCOUNT_SID GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_ACCOUNT " +
				"FIREBASE_PROJECT_ID"),
		},
		Protection: protection(),
		Reach: clients.Reach{
			Remove:     "gemini mcp remove NAME --scope SCOPE",
			CAVars:     []string{"NODE_EXTRA_CA_CERTS"},
			HTTPProxy:  proxies,
			HTTPSProxy: proxies,
			NoProxy:    []string{"NO_PROXY", "no_proxy"},
			SignIn:     "run /mcp auth NAME in Gemini CLI",
		},
		ReadOnly: []clients.Command{{Args: "--version"}},
	}
}

// Locate implements clients.Client.
func (Client) Locate(env host.Env, _ string) (clients.Home, error) {
	parent, err := clients.UserDir(env, homeVar, "")
	dir := filepath.Join(parent, folderName)
	admin := "/etc/gemini-cli"
	switch env.OS {
	case "darwin":
		admin = "/Library/Application Support/GeminiCli"
	case "windows":
		admin = `C:\ProgramData\gemini-cli`
	}
	return clients.Home{
		Dir: dir,
		Config: plan.File{
			Path: filepath.Join(dir, "extensions", serversExtension, manifestName), Format: splice.JSON,
			Blank: manifest(serversExtension, "The MCP servers that ccp has added."),
		},
		Skills:  filepath.Join(dir, "skills"),
		EnvFile: filepath.Join(dir, ".env"),
		Admin:   clients.SystemPath(env, admin),
	}, err
}
