package enforce

import (
	"cmp"
	"os"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/policy"
)

// A Route is where an entry leads.
type Route struct {
	Upstream []string // the server's URL, or its argv
	Gated    bool     // by a gate that applies the same policy under the same name
	// Fault says why a gate that is there does not count.
	Fault error
}

// RouteOf reads an entry. home is the CCP_HOME whose policy applies, and given is
// the one that a gate would use if its entry named none.
func RouteOf(agent clients.Agent, entry clients.Server, home, given string) Route {
	var r Route
	target := entry.Target
	if gate, ok := entry.Gate(); ok {
		target = gate.Upstream
		theirs := agent.Env.Abs(cmp.Or(gate.Home, entry.Env["CCP_HOME"].Reveal(), given))
		if r.Gated = policy.Fold(gate.Name) == policy.Fold(entry.Name) && sameFolder(theirs, home); !r.Gated {
			r.Fault = fault.Usage.Errorf("the gate in front of %s has another name or another CCP_HOME, so it does not apply this policy", entry.Name).
				Hint("make the entry start 'ccp gate %s --home %s'", entry.Name, clients.QuoteWord(home))
		}
	}
	if r.Upstream = target.Command; target.URL != "" {
		r.Upstream = []string{target.URL}
	}
	return r
}

func sameFolder(a, b string) bool {
	x, _ := os.Stat(a)
	y, _ := os.Stat(b)
	return a == b || os.SameFile(x, y)
}

// route finds the entry that the agent uses for a call. It reads the agent's
// config, which can be huge.
func (h Hook) route(agent clients.Agent, call policy.Call) Route {
	agent.Env.Dir = call.Dir
	servers := agent.Inspect(agent).Servers
	// The agent may have respelt the name, and then two entries may fit it.
	servers = slices.DeleteFunc(servers, func(f *clients.Found) bool { return policy.Fold(f.Name) != policy.Fold(call.Server) })
	if len(servers) != 1 {
		return Route{}
	}
	theirs := h.AgentEnv
	if !agent.Spec().Dialect.KeepsEnv {
		theirs = theirs.Without("CCP_HOME")
	}
	home, _ := h.Env.CCPHome() // the policy was loaded from it
	given, _ := theirs.CCPHome()
	return RouteOf(agent, servers[0].Server, home, given)
}
