package clients

import (
	"path/filepath"
	"slices"

	"ccp/pkg/base/check"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan/splice"
)

// serverKeys are where one program or another keeps its MCP servers.
func serverKeys() []splice.Path {
	return []splice.Path{
		{"mcpServers"}, {"mcp_servers"}, {"mcp", "servers"}, {"mcp-servers"},
		{"mcpservers"}, {"mcp_server"}, {"mcpServer"}, {"servers"},
	}
}

// Ignore notes the servers under a key of a file that the agent does not read.
func (s *Survey) Ignore(a Agent, l Layer, why string, at ...string) {
	s.IgnoreUntil(a, l, why, "move the entry under "+a.Spec().Dialect.Servers.String()+" in "+a.UsersConfig(), at...)
}

// UsersConfig returns the file for the user's own servers. It is Config, unless that is a file of ccp's own.
func (a Agent) UsersConfig() string {
	if c, ok := a.Client.(Configurable); ok && a.Config.Blank != "" {
		return c.SettingsFile(a).Path
	}
	return a.Config.Path
}

// IgnoreUntil is Ignore where a step other than moving them puts the servers to use.
func (s *Survey) IgnoreUntil(a Agent, l Layer, why, step string, at ...string) {
	for _, name := range l.Doc.Keys(at) {
		s.IgnoreOne(name, check.Config.Is(check.Warn, "it is under %s in %s, which %s ignores%s",
			splice.Path(at), l.Path, a.Spec().Label, why).Do("%s", step))
	}
}

// IgnoreOne notes why the agent does not use a server, unless a reason is known already.
func (s *Survey) IgnoreOne(name string, why check.Result) {
	if s.Ignored == nil {
		s.Ignored = map[string]check.Result{}
	}
	if _, noted := s.Ignored[name]; !noted {
		s.Ignored[name] = why.Leading()
	}
}

// IgnoreMisspelt notes servers under another program's key in a file that the agent reads.
func (s *Survey) IgnoreMisspelt(a Agent, l Layer) {
	own := a.Spec().Dialect.Servers
	for _, at := range serverKeys() {
		if !slices.Equal(at, own) {
			s.IgnoreUntil(a, l, "", "move the entry under "+own.String()+" in "+l.Path, at...)
		}
	}
}

// formatOf returns the format of a config, going by its name.
func formatOf(path string) (splice.Format, bool) {
	format, known := map[string]splice.Format{
		".json": splice.JSON5, ".toml": splice.TOML, ".yaml": splice.YAML, ".yml": splice.YAML,
	}[filepath.Ext(path)]
	return format, known
}

// FindStrayFiles notes the servers in files that people expect the agent to read, in its own
// folder and in the project's. It is no part of Inspect, which the hook calls.
func (s *Survey) FindStrayFiles(a Agent) {
	dirs := []string{a.Dir}
	for _, dir := range ProjectDirs(a.Env.Dir) {
		dirs = append(dirs, filepath.Join(dir, "."+a.ID()))
	}
	for _, dir := range dirs {
		for _, name := range []string{
			".mcp.json", "mcp.json", "mcp_servers.json", "mcp_config.json", "config.json", "settings.json",
			"mcp.toml", "config.toml", "mcp.yaml", "config.yaml", "config.yml", filepath.Base(a.Config.Path),
		} {
			path := filepath.Join(dir, name)
			format, known := formatOf(name)
			if !known || path == a.UsersConfig() || !safefile.Exists(path) {
				continue
			}
			l := LoadLayer(User, format, path)
			for _, at := range serverKeys() {
				s.Ignore(a, l, "", at...)
			}
		}
	}
}
