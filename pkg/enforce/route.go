package enforce

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home/plugins"
	"ccp/pkg/home/program"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/policy"
)

// A Route is where an agent's entry leads.
type Route struct {
	// Gated says that the entry runs this ccp's gate, with this policy and the entry's name.
	Gated bool

	name   string
	target mcpconn.Target // the server itself, behind any gate
	notCCP string         // the command of an entry that looks like a gate and may be another program
	fault  error          // why a real gate would not apply this policy
}

// Upstream returns the server's URL or its argv, as rules match them. It is nil if no entry was found.
func (r Route) Upstream() []string {
	if r.target.URL != "" {
		return []string{r.target.URL}
	}
	return r.target.Command
}

// routeOf follows the entry that a call uses. It may read the agent's config, which can be huge.
func (g *Guard) routeOf(call policy.Call, caller Caller) Route {
	if caller.Server != nil {
		return Route{target: caller.Server.Target()}
	}
	if call.Kind != policy.MCP {
		return Route{}
	}
	if caller.Agent == nil { // With no entry to go by, a plugin's record may still name the server.
		r := Route{name: call.Server}
		if record, _ := (plugins.Store{Home: g.home}).Get(call.Server); record != nil {
			r.target.URL = record.URL
		}
		return r
	}
	agent := *caller.Agent
	agent.Env.Dir = call.Dir
	if caller.Entry != nil {
		return g.follow(agent.Launched(*caller.Entry), agent.Env)
	}
	entries := entriesNamed(agent, call.Server)
	if len(entries) != 1 {
		return Route{}
	}
	if !agent.Spec().Dialect.KeepsEnv {
		agent.Env = agent.Env.Without("CCP_HOME", "XDG_CONFIG_HOME")
	}
	return g.follow(agent.Launched(entries[0].Server), agent.Env)
}

// entriesNamed returns an agent's entries for a name. Two may fit, since agents respell names.
func entriesNamed(agent clients.Agent, name string) []*clients.Found {
	return slices.DeleteFunc(agent.Inspect(agent).Servers, func(entry *clients.Found) bool {
		return policy.Fold(entry.Name) != policy.Fold(name)
	})
}

// follow reads an entry whose command is started in env.
func (g *Guard) follow(entry clients.Server, env host.Env) Route {
	gate, looksGated := entry.Gate()
	if !looksGated {
		return Route{name: entry.Name, target: entry.Target}
	}
	r := Route{name: gate.Name, target: gate.Upstream}
	env = gate.Env(env)
	if !g.startsCCP(entry, env) {
		r.notCCP = entry.Command[0]
		return r
	}
	r.fault = g.gateFault(entry, gate, env)
	r.Gated = r.fault == nil
	return r
}

// gateFault says why a gate that runs in env cannot be relied on to apply g's policy.
func (g *Guard) gateFault(entry clients.Server, gate clients.GateArgs, env host.Env) error {
	for name := range entry.Env {
		if strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "DYLD_") {
			return fault.Usage.Errorf("%s in the entry of %s can load other code into its gate", name, entry.Name).
				Hint("take it out of the entry; for the server alone, start its command with 'env %s=...'", name)
		}
	}
	env.Dir = "" // A relative CCP_HOME stays so, and never counts: it depends on where the agent starts.
	theirs, _ := env.CCPHome()
	sameHome := filepath.IsAbs(theirs) && (theirs == g.home || program.SameFile(theirs, g.home))
	if sameHome && policy.Fold(gate.Name) == policy.Fold(entry.Name) {
		return nil
	}
	return fault.Usage.Errorf("the gate in front of %s has another name or another CCP_HOME, "+
		"so it does not apply this policy", entry.Name).
		Hint("make the entry start 'ccp gate %s --home %s'", entry.Name, clients.QuoteWord(g.home))
}

// startsCCP reports whether an entry's command can only be this ccp. A relative path
// never is, because a project decides what lies there.
func (g *Guard) startsCCP(entry clients.Server, env host.Env) bool {
	command := entry.Command[0]
	if filepath.Base(command) != command {
		path, found := runnable(command)
		return filepath.IsAbs(command) && found && program.IsCCP(g.home, g.env.OS, path)
	}
	folders := filepath.SplitList(env.Get("PATH"))
	if env.OS == "windows" { // which looks in the working folder first
		folders = slices.Insert(folders, 0, ".")
	}
	for _, folder := range folders {
		if !filepath.IsAbs(folder) {
			relative := filepath.Join(folder, command)
			// Not every agent starts the command in the entry's own folder.
			if existsAtOrAbove(env.Dir, relative) || existsAtOrAbove(env.Abs(entry.Dir), relative) {
				return false
			}
		} else if path, found := runnable(filepath.Join(folder, command)); found {
			return program.IsCCP(g.home, g.env.OS, path)
		}
	}
	return false
}

// runnable returns the file that runs for a path, which on Windows may have an extension more.
func runnable(path string) (string, bool) {
	path, err := exec.LookPath(path)
	return path, err == nil
}

// existsAtOrAbove looks for a program relative to dir and to each folder above it,
// since the agent may have been started in any of them.
func existsAtOrAbove(dir, relative string) bool {
	if _, found := runnable(filepath.Join(dir, relative)); found {
		return true
	}
	parent := filepath.Dir(dir)
	return parent != dir && existsAtOrAbove(parent, relative)
}

// program returns a command that counts as a gate.
func (g *Guard) program() string {
	if path := program.Path(g.home, g.env.OS); safefile.Exists(path) {
		return path
	}
	path, _ := os.Executable()
	return path
}
