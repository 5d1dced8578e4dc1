// Package clients is what ccp knows about AI coding agents. A [Client] describes
// one agent and never writes: it turns what ccp wants into plan items.
package clients

import (
	"context"
	"path/filepath"
	"time"

	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/lazy"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
	"ccp/pkg/plan"
)

// A Client is one agent.
type Client interface {
	// Spec returns the facts that the shared code works from.
	Spec() *Spec
	// Locate finds the agent's files as the agent would. It starts nothing, and
	// none of them has to exist. An empty profile is the agent's own choice.
	Locate(env host.Env, profile string) (Home, error)
	// Inspect finds the servers that the agent would use in the working directory,
	// and the known mistakes in their settings.
	Inspect(a Agent) Survey
	// Probe has the agent itself connect to the named servers, and to no others.
	Probe(ctx context.Context, r *Runner, names []string) []check.Result
	// Examine asks the agent's program about what its files alone cannot show. hook
	// is nil unless the files say that the agent runs it.
	Examine(ctx context.Context, r *Runner, hook *Hook) []check.Result
	Hooks
}

// A Spec is the fixed facts about an agent.
type Spec struct {
	ID     string // also the name of its program
	Label  string // as its makers write it
	Reload string // how a running agent gets to see a new server

	Vars       []string // the variables that move its files
	OtherVars  []string // the other variables that ccp reads for it, which a scheduled sync must keep
	Profiles   bool
	ProfileVar string // the one of Vars that can name a profile's folder

	Hook HookStyle

	Dialect       Dialect
	Reach         Reach
	MaxServerName int      // the length at which it cuts a server's name; 0 if it does not
	ReservedNames []string // the names of its built-in servers, in lower case and with _ for -

	// ProbesOneOrAll says that a probe of only some servers takes a start of its program for each.
	ProbesOneOrAll bool

	// KeepsShellDir says that a cd lasts for the session, and that events do not tell of it.
	KeepsShellDir bool

	// TrustVar is a variable which, set to true, has the agent trust its folder for one run and keep no record of that.
	TrustVar string

	// SharesHook says that other programs run the agent's hook entry too, with events of their own.
	SharesHook bool

	Protection Protection

	ReadOnly   []Command     // what a manifest may ask ccp to run
	RunTimeout time.Duration // how long one run of its program may take; 0 for a minute
}

// A Home is where an agent keeps its files.
type Home struct {
	Dir     string // the agent's own folder
	Config  plan.File
	Skills  string   // the folder from which it loads skills
	EnvFile string   // the file from which it loads variables, if it has one
	Admin   string   // the folder of its machine-wide settings, if it has one
	Flags   []string // select the profile on the agent's command line
}

// An Agent is a client, located.
type Agent struct {
	Client
	Home
	Env     host.Env
	Profile string
	// ShellDir is where an earlier call left the agent's shell. See [Spec.KeepsShellDir].
	ShellDir string
	// TrustsProject describes the agent as it is once it trusts the working directory.
	TrustsProject bool
	// Content is set where the bundle is delivered or observed.
	Content Content

	spec   *Spec
	config func() Layer // set by ReadingConfigOnce
}

// Spec returns the client's, made once.
func (a Agent) Spec() *Spec { return a.spec }

var profileName = lazy.Regexp(`^\w[\w-]{0,63}$`)

// ValidProfile reports whether name is safe as a folder's name and as an argument.
func ValidProfile(name string) bool { return profileName().MatchString(name) }

// Find locates an agent.
func Find(c Client, env host.Env, profile string) (Agent, error) {
	switch {
	case profile == "":
	case !c.Spec().Profiles:
		return Agent{}, fault.Usage.Errorf("%s keeps one config for all profiles", c.Spec().Label).
			Hint("leave out --profile")
	case !ValidProfile(profile):
		return Agent{}, fault.Usage.Errorf("%q is not a profile name", profile).Hint("use letters, digits, - and _")
	}
	files, err := c.Locate(env, profile)
	return Agent{Client: c, Home: files, Env: env, Profile: profile, spec: c.Spec()}, err
}

// ID returns the agent's client id.
func (a Agent) ID() string { return a.Spec().ID }

// OnPath reports whether the agent's program can be run.
func (a Agent) OnPath() bool {
	_, ok := a.Env.LookPath(a.ID())
	return ok
}

// Detected reports whether this user seems to use the agent.
func (a Agent) Detected() bool {
	return a.OnPath() || safefile.Exists(a.Config.Path) || safefile.Exists(a.Dir)
}

// Ref returns what is needed to locate a again.
func (a Agent) Ref() home.AgentRef {
	ref := home.AgentRef{Client: a.ID(), Profile: a.Profile}
	for _, key := range a.Spec().Vars {
		if path := PathVar(a.Env, key); path != "" {
			ref.Vars = append(ref.Vars, key+"="+path)
		}
	}
	return ref
}

// PathVar returns the absolute path that a variable names, or "" if it is unset.
func PathVar(env host.Env, key string) string {
	path := env.Get(key)
	if path == "" {
		return ""
	}
	return env.Expand(path)
}

// UserDir returns the folder that a variable names, or else the one with this
// name in the user's home.
func UserDir(env host.Env, key, name string) (string, error) {
	if dir := PathVar(env, key); dir != "" {
		return dir, nil
	}
	userHome, err := env.Home()
	return filepath.Join(userHome, name), err
}

// SystemPath returns a machine-wide path, moved below CCP_SYSTEM_ROOT if that is
// set, as when building an image.
func SystemPath(env host.Env, path string) string {
	if root := PathVar(env, "CCP_SYSTEM_ROOT"); root != "" {
		return filepath.Join(root, path[len(filepath.VolumeName(path)):])
	}
	return path
}
