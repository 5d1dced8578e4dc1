package hermes

import (
	"path/filepath"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/check"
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
	env := variables(a)
	s.Servers = clients.Merged(c.Spec().Dialect, configs, func(f *clients.Found, entry map[string]any) {
		f.Expand(env, "in "+a.EnvFile)
		switch {
		case f.URL == "" && len(f.Command) == 0:
			f.Fail("give it a url or a command in "+f.File, "the entry is not a mapping with a url or a command")
		case entry["transport"] == "sse":
			f.Opaque = "its transport is legacy SSE"
		case entry["auth"] == "oauth":
			f.Opaque = "Hermes signs in to it by OAuth"
		}
		if clients.OneOf(false, "false", "no", "off", int64(0))(entry["enabled"]) {
			f.SwitchOff("remove enabled from its entry in "+f.File, "it is disabled in %s", f.File)
		}
		if tools := clients.Map(entry["tools"]); len(clients.List(tools["include"])) > 0 {
			f.Filter("tools.include", f.File, true, "", tools["include"])
		} else {
			f.Filter("tools.exclude", f.File, false, "", tools["exclude"])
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
