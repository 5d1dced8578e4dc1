package clients

import (
	"maps"
	"slices"
	"strings"

	"ccp/pkg/base/host"
	"ccp/pkg/plan/splice"
)

// gateVariables are what a gate needs in order to reach the keyring, a URL and ccpd.
func gateVariables() []string {
	return []string{
		"CCP_KEYRING", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "SSL_CERT_DIR", "SSL_CERT_FILE",
		"NODE_EXTRA_CA_CERTS", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy",
	}
}

// GateDoesWithout reports whether s runs the gate, and is given a variable that the gate uses only if it is set.
func (s Server) GateDoesWithout(name string) bool {
	_, gated := s.Gate()
	return gated && slices.Contains(gateVariables(), name)
}

func (d Dialect) withholds(name string) bool { return matchesAny(d.Withheld, strings.ToUpper(name)) }

func (d Dialect) inherits(name string) bool {
	return matchesAny(d.Inherited, name) && !d.withholds(name)
}

// WithGateVariables adds to an entry that runs the gate the variables that the gate needs and would
// not get, and has the gate withhold those from a command behind it. For an agent that warns of unset
// variables, it adds only those that are set or in the entry already. So neither a scheduled sync, which
// has few variables, nor another home takes one out.
func (a Agent) WithGateVariables(s Server, isSet func(name string) bool) Server {
	spec := a.Spec()
	d := spec.Dialect
	g, gated := s.Gate()
	if !gated || d.KeepsEnv {
		return s
	}
	names := gateVariables()
	for _, name := range spec.Reach.CAVars {
		if !slices.Contains(names, name) && !d.inherits(name) {
			names = append(names, name)
		}
	}
	if d.PassEnv == "" { // Only a name in capitals is filled in by every agent.
		names = slices.DeleteFunc(names, func(name string) bool {
			return name != strings.ToUpper(name) || d.inherits(name)
		})
	} else if s.hasGateLauncher() {
		names = append(names, spec.Vars...)
	}
	if d.WarnsOfUnset {
		passed := d.Passed(Map(a.ConfigLayer().Get(d.At(s.Name)...)))
		names = slices.DeleteFunc(names, func(name string) bool {
			return !isSet(name) && !slices.Contains(passed, name)
		})
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		_, set := s.Env[name]
		return set || slices.Contains(s.PassEnv, name)
	})
	s.PassEnv = slices.Concat(s.PassEnv, names)
	if g.Upstream.URL == "" {
		g.Withhold = slices.DeleteFunc(names, d.inherits)
		s = s.withGateArgs(g)
	}
	return s
}

// Passed returns the agent's variables that an entry of a parsed config passes on to its command.
func (d Dialect) Passed(entry map[string]any) (names []string) {
	if d.PassEnv != "" {
		return Strings(entry[d.PassEnv])
	}
	for name, value := range Map(entry["env"]) {
		if value == referenceTo(name) {
			names = append(names, name)
		}
	}
	return names
}

func referenceTo(variable string) string { return "${" + variable + "}" }

// UnfilledVariables returns those of a gate's variables that the agent left as plain ${VAR}, since they are not set.
func UnfilledVariables(env host.Env) []string {
	return slices.DeleteFunc(gateVariables(), func(name string) bool { return env.Get(name) != referenceTo(name) })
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

// IsHarmless reports whether a setting is one of [Dialect.Harmless], with a value that the agent accepts.
func (d Dialect) IsHarmless(key string, value any) bool {
	shape, only := d.Settings[key], d.Harmless()[key]
	return shape != nil && shape(value) && (only == nil || only == value)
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
