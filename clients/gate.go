package clients

import (
	"io"
	"net/http"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/mcpconn"
)

// GateArgs are the arguments of 'ccp gate'.
type GateArgs struct {
	Name, Home string
	// Upstream is the server behind the gate. Its Env and Dir are the entry's,
	// and it has no Headers: the two fields below name their variables.
	Upstream  mcpconn.Target
	BearerEnv string
	HeaderEnv []string // NAME=VAR
	Withhold  []string // the gate's own variables, which a command does not inherit
	Needs     string   // what the home must have, if anything: [NeedsBundle] or [NeedsPlugin]
}

// What a gate may need of the home in which it starts.
const (
	NeedsBundle = "bundle" // the company's rules
	NeedsPlugin = "plugin" // the record of the added server
)

// IsForAnyHome reports whether these are the arguments of an entry from [Agent.ForAnyHome].
func (g GateArgs) IsForAnyHome() bool { return g.Needs != "" && g.Home == "" }

// Flags declares the flags that describe the upstream.
func (g *GateArgs) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&g.Upstream.URL, "url", "", "the server's `URL`")
	flags.StringVar(&g.BearerEnv, "bearer-env", "", "send the variable `VAR` as a bearer token")
	flags.StringArrayVar(&g.HeaderEnv, "header-env", nil,
		"send a variable as a header, given as `NAME=VAR`; repeatable")
	flags.StringSliceVar(&g.Withhold, "withhold", nil, "keep these `VARS`, separated by commas, from the command")
	flags.StringVar(&g.Needs, "needs", "", "refuse to start without `WHAT`: the company's bundle, or this plugin")
}

// Positional takes the name and the command from flags, once they are parsed.
func (g *GateArgs) Positional(flags *pflag.FlagSet) error {
	words := flags.Args()
	if dash := flags.ArgsLenAtDash(); dash >= 0 && dash < len(words) {
		words, g.Upstream.Command = words[:dash], words[dash:]
	}
	switch {
	case len(words) != 1 || words[0] == "":
		return fault.Usage.Errorf("give one NAME, and put the server's command after --")
	case (g.Upstream.URL == "") == (g.Upstream.Command == nil):
		return fault.Usage.Errorf("give either --url URL or -- COMMAND")
	case g.Upstream.URL == "" && (g.BearerEnv != "" || g.HeaderEnv != nil):
		return fault.Usage.Errorf("--bearer-env and --header-env need --url; a command inherits the gate's variables")
	case g.Needs != "" && g.Needs != NeedsBundle && g.Needs != NeedsPlugin:
		return fault.Usage.Errorf("--needs takes %s or %s", NeedsBundle, NeedsPlugin)
	}
	g.Name = words[0]
	return nil
}

// Gate returns the arguments of an entry that is written as 'ccp gate', or with the gate's launcher. It does
// not show that the program is the real ccp, so no decision may rest on it alone.
func (s Server) Gate() (GateArgs, bool) {
	if s.hasGateLauncher() {
		s.Command = append([]string{"ccp"}, s.Command[launcherWords:]...)
	}
	if len(s.Command) == 0 || strings.TrimSuffix(filepath.Base(s.Command[0]), ".exe") != "ccp" {
		return GateArgs{}, false
	}
	return s.GateArgs()
}

// GateArgs reads a command's arguments as those of a gate, whatever its program is called.
func (s Server) GateArgs() (GateArgs, bool) {
	if s.URL != "" || len(s.Command) < 2 || s.Command[1] != "gate" {
		return GateArgs{}, false
	}
	g := GateArgs{Upstream: mcpconn.Target{Env: s.Env, Dir: s.Dir}}
	flags := pflag.NewFlagSet("gate", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.StringVar(&g.Home, "home", "", "")
	g.Flags(flags)
	if err := flags.Parse(s.Command[2:]); err != nil {
		return GateArgs{}, false
	}
	if err := g.Positional(flags); err != nil {
		return GateArgs{}, false
	}
	return g, true
}

// Server returns the entry that runs the gate with the ccp at program. It is the
// inverse of [Server.Gate].
func (g GateArgs) Server(program string) Server {
	argv := []string{program, "gate", g.Name}
	flag := func(name string, values ...string) {
		for _, value := range values {
			if value != "" {
				argv = append(argv, name, value)
			}
		}
	}
	flag("--home", g.Home)
	flag("--needs", g.Needs)
	flag("--bearer-env", g.BearerEnv)
	flag("--header-env", g.HeaderEnv...)
	flag("--withhold", strings.Join(g.Withhold, ","))
	flag("--url", g.Upstream.URL)
	if g.Upstream.URL == "" {
		argv = append(append(argv, "--"), g.Upstream.Command...)
	}
	return Server{Name: g.Name, Target: mcpconn.Target{Command: argv, Env: g.Upstream.Env, Dir: g.Upstream.Dir}}
}

// Env returns the variables that the gate runs with, when it is started from env.
func (g GateArgs) Env(env host.Env) host.Env {
	for key, value := range g.Upstream.Env {
		env = env.With(key + "=" + value.Reveal())
	}
	env = env.Without(UnfilledVariables(env)...)
	if g.Home != "" {
		env = env.With("CCP_HOME=" + g.Home)
	}
	return env
}

// Headers reads the upstream's headers from their variables. Its errors quote no
// flag's value, which may be a credential put there by mistake.
func (g GateArgs) Headers(env host.Env) (map[string]secret.Value, error) {
	headers := map[string]secret.Value{}
	add := func(flag, name, prefix, variable string) error {
		name = http.CanonicalHeaderKey(name)
		value := strings.TrimSpace(env.Get(variable))
		if _, twice := headers[name]; twice {
			return fault.Usage.Errorf("the header %s is given twice", name)
		}
		if value == "" {
			return fault.Usage.Errorf("the variable that %s names for %s is empty or not set", flag, name).
				Hint("give the variable's name, not its value, and have the agent's entry pass it to the gate")
		}
		headers[name] = secret.New(prefix + strings.TrimPrefix(value, prefix))
		return nil
	}
	if g.BearerEnv != "" {
		if err := add("--bearer-env", "Authorization", "Bearer ", g.BearerEnv); err != nil {
			return nil, err
		}
	}
	for _, pair := range g.HeaderEnv {
		name, variable, ok := strings.Cut(pair, "=")
		if !ok || strings.ContainsAny(name, ": ") {
			return nil, fault.Usage.Errorf("--header-env takes NAME=VAR").
				Hint("for example, --header-env X-Api-Key=CRM_KEY")
		}
		if err := add("--header-env", name, "", variable); err != nil {
			return nil, err
		}
	}
	return headers, nil
}
