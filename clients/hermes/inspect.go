package hermes

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan/splice"
)

// Inspect implements clients.Client. Only the file can show that it is broken:
// Hermes then runs on its last good backup, and its own probe passes.
func (c Client) Inspect(a clients.Agent) clients.Survey {
	var s clients.Survey
	user := clients.LoadLayer(clients.User, splice.YAML, a.Config.Path)
	configs := []clients.Layer{managed(a), user}
	if !s.Parsed(configs...) {
		return s
	}
	if duplicate := user.Doc.Duplicate(); duplicate != nil {
		s.Fail("merge the two in "+user.Path,
			"%s:%d repeats a key, which Hermes refuses or reads as the last one alone", user.Path, duplicate.Line)
	}
	env := withEditorVariables(variables(a))
	s.Servers = clients.Merged(c.Spec().Dialect, configs, func(f *clients.Found, entry map[string]any) {
		f.Expand(env, clients.Syntax{EnvPrefix: true}, "in "+a.EnvFile)
		f.UseSSE = "set transport: sse in its entry in " + f.File
		f.CAFile, _ = entry["ssl_verify"].(string)
		switch {
		case f.URL == "" && len(f.Command) == 0:
			f.Fail("give it a url or a command in "+f.File, "the entry is not a mapping with a url or a command")
		case f.URL == "":
			f.Command[0] = findProgram(a, f.Command[0])
		case entry["ssl_verify"] == false || entry["client_cert"] != nil:
			f.Opaque = "Hermes has TLS settings of its own for it"
		case entry["transport"] == "sse":
			f.LeaveSSE = "remove transport from its entry in " + f.File
		case entry["auth"] == "oauth":
			f.Opaque = "Hermes signs in to it by OAuth"
		}
		if isOff(entry["enabled"]) {
			f.SwitchOff("remove enabled from its entry in "+f.File, "it is disabled in %s", f.File)
		}
		tools := clients.Map(entry["tools"])
		if include := patterns(tools["include"]); include != nil {
			f.Filter("tools.include", f.File, true, "", include)
		} else {
			f.Filter("tools.exclude", f.File, false, "", patterns(tools["exclude"]))
		}
	})
	for _, platform := range user.Doc.Keys(splice.Path{"platform_toolsets"}) {
		if slices.Contains(clients.Strings(user.Get("platform_toolsets", platform)), "no_mcp") {
			s.Problems = append(s.Problems, check.Tools.Is(check.Warn,
				"platform_toolsets.%s has no_mcp, so MCP tools are hidden there", platform).
				Do("remove no_mcp in %s", user.Path))
		}
	}
	s.IgnoreMisspelt(a, user)
	if root := filepath.Dir(filepath.Dir(a.Dir)); filepath.Base(filepath.Dir(a.Dir)) == "profiles" && a.Profile == "" {
		s.Ignore(a, clients.LoadLayer(clients.User, splice.YAML, root, "config.yaml"),
			" while the profile "+filepath.Base(a.Dir)+" is active", "mcp_servers")
	}
	return s
}

// isOff reads a switch as Hermes does: any spelling of no turns it off, and what it cannot read leaves it on.
func isOff(plain any) bool {
	return slices.Contains([]string{"false", "0", "no", "off"}, strings.ToLower(strings.TrimSpace(fmt.Sprint(plain))))
}

// patterns returns a filter's list, or nil if it has none. A plain string is one pattern, commas and all,
// and an empty list is still a list: as tools.include it hides every tool.
func patterns(plain any) []any {
	switch value := plain.(type) {
	case string:
		return []any{value}
	case []any:
		return append([]any{}, value...)
	}
	return nil
}

// withEditorVariables adds the names that Hermes fills in as editors do.
func withEditorVariables(env host.Env) host.Env {
	home, _ := env.Home()
	return env.With("userHome="+home, "workspaceFolder="+env.Dir, "workspaceFolderBasename="+filepath.Base(env.Dir),
		"pathSeparator="+string(filepath.Separator))
}

// findProgram returns what Hermes runs for a command. It expands ~, and has more places for Node.js.
func findProgram(a clients.Agent, command string) string {
	command = strings.TrimSpace(command)
	if strings.HasPrefix(command, "~") {
		return a.Env.Expand(command)
	}
	if _, onPath := a.Env.LookPath(command); onPath || !slices.Contains([]string{"node", "npm", "npx"}, command) {
		return command
	}
	for _, dir := range []string{filepath.Join(a.Dir, "node", "bin"), a.Env.Expand("~/.local/bin"), "/usr/local/bin"} {
		if path := filepath.Join(dir, command); safefile.Exists(path) {
			return path
		}
	}
	return command
}
