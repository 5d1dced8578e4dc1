package clients

import (
	"maps"
	"slices"
	"strings"

	"ccp/pkg/plan/splice"
)

// gateVariables are what a gate needs in order to reach the keyring and a URL.
func gateVariables() []string {
	return []string{
		"CCP_KEYRING", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "SSL_CERT_DIR", "SSL_CERT_FILE",
		"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy",
	}
}

func (s Server) gatesURL() bool {
	g, ok := s.Gate()
	return ok && g.Upstream.URL != ""
}

// GateVariables returns the variables to add to [Server.PassEnv] if s runs the gate for
// a URL. It returns only the wanted ones, as an agent passes an unset ${VAR} as plain
// text. It returns none for an agent that passes all of them anyway.
func (d Dialect) GateVariables(s Server, wanted func(name string) bool) []string {
	if d.KeepsEnv || d.PassEnv != "" || !s.gatesURL() {
		return nil
	}
	// Only a name in capitals is filled in by every agent.
	return slices.DeleteFunc(gateVariables(), func(name string) bool {
		return !wanted(name) || name != strings.ToUpper(name)
	})
}

// Harmless returns the settings that change neither where an entry leads nor what
// it runs, as [plan.Slot.Tolerates] takes them.
func (d Dialect) Harmless() map[string]any {
	keys := map[string]any{"description": nil, "type": "stdio"}
	for key, shape := range d.Settings {
		keys[key] = nil
		if key == "enabled" || shape(true) && !shape(false) {
			keys[key] = true
		}
	}
	return keys
}

// ProjectServers is what an agent's config says about one project's servers.
type ProjectServers struct {
	Dir        string
	Servers    []string // the names of its own
	Disabled   []string
	DisabledAt splice.Path
}

// ProjectsIn returns every project in a config that has or disables servers, whatever the working directory.
func (d Dialect) ProjectsIn(config *splice.Doc) []ProjectServers {
	if d.Projects == "" {
		return nil
	}
	var projects []ProjectServers
	settings := config.Select(splice.Path{d.Projects}, d.ProjectDisabled, d.Servers[0])
	for _, dir := range slices.Sorted(maps.Keys(settings)) {
		projects = append(projects, ProjectServers{
			Dir: dir, Servers: slices.Sorted(maps.Keys(Map(settings[dir][d.Servers[0]]))),
			Disabled:   Strings(settings[dir][d.ProjectDisabled]),
			DisabledAt: splice.Path{d.Projects, dir, d.ProjectDisabled},
		})
	}
	return projects
}
