package rollout

import (
	"context"
	"os"
	"slices"
	"sync"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
	"ccp/pkg/plan"
)

// A finder gathers the agents of a machine, each folder once.
type finder struct {
	Machine
	agents []clients.Agent
	ledger func() (*plan.Ledger, error) // read only if an agent that is not listed needs it
}

func newFinder(m Machine) *finder {
	return &finder{Machine: m, ledger: sync.OnceValues(func() (*plan.Ledger, error) { return plan.Read(m.Home) })}
}

func (f *finder) add(agents ...clients.Agent) {
	for _, agent := range agents {
		if !f.has(agent) {
			f.agents = append(f.agents, agent)
		}
	}
}

func (f *finder) has(agent clients.Agent) bool {
	return slices.ContainsFunc(f.agents, func(a clients.Agent) bool {
		return a.ID() == agent.ID() && isSameDir(a.Dir, agent.Dir)
	})
}

func isSameDir(a, b string) bool {
	if a == b {
		return true
	}
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

// addListed leaves out a folder that was thrown away, and an agent that was uninstalled
// from and then removed.
func (f *finder) addListed(list agentList) error {
	for _, e := range list.Agents {
		agent, err := all.Resolve(f.Env, e.AgentRef)
		if err != nil {
			return err
		}
		if !f.isThrownAway(e.Client, agent.Dir, nil) && (e.Agreed || f.isPresent(agent)) {
			f.add(agent)
		}
	}
	return nil
}

// addPresent adds the agents that this environment finds.
func (f *finder) addPresent() {
	for _, agent := range all.Detected(f.Env, "") {
		// For a user who keeps an agent elsewhere, its program is no reason to make the usual folder.
		elsewhere := agent.Dir == f.usualDir(agent.ID()) &&
			slices.ContainsFunc(f.agents, func(a clients.Agent) bool { return a.ID() == agent.ID() })
		if !f.has(agent) && (agent.OnPath() && !elsewhere || f.hasOwnFiles(agent)) {
			f.add(agent)
		}
	}
	for _, c := range all.Clients() { // a client may have named profiles and no default one
		f.addProfiles(c, f.Env)
	}
}

// addProfiles adds each profile of a client that env finds.
func (f *finder) addProfiles(c clients.Client, env host.Env) {
	for _, profile := range clients.Profiles(c, env) {
		if !f.has(profile) && f.isPresent(profile) {
			f.add(profile)
		}
	}
}

func (f *finder) isPresent(agent clients.Agent) bool { return agent.OnPath() || f.hasOwnFiles(agent) }

// hasOwnFiles reports whether the agent has a folder or config that is not just ccp's work.
func (f *finder) hasOwnFiles(agent clients.Agent) bool {
	return slices.ContainsFunc([]string{agent.Dir, agent.Config.Path}, func(path string) bool {
		if !safefile.Exists(path) {
			return false
		}
		ledger, err := f.ledger()
		return err != nil || !ledger.MadeAlone(path)
	})
}

// usualDir returns a client's folder where no variable moves it.
func (m Machine) usualDir(id string) string {
	agent, _ := all.Resolve(m.Env, home.AgentRef{Client: id})
	return agent.Dir
}

// isThrownAway reports whether dir was a profile, or was named by a variable, and has been
// deleted. ccp does not make such a folder again, unless it is in use or the variable is still set.
func (m Machine) isThrownAway(id, dir string, inUse []clients.Agent) bool {
	if safefile.Exists(dir) || dir == m.usualDir(id) {
		return false
	}
	here, _ := all.Named(m.Env, []string{id}, "")
	return !slices.ContainsFunc(slices.Concat(inUse, here), func(a clients.Agent) bool { return a.Dir == dir })
}

// forgetThrownAway drops the ledger's records of what a pull had put in such folders.
func (m Machine) forgetThrownAway(ctx context.Context, ledger *plan.Ledger, inUse []clients.Agent) error {
	gone, pulled := map[string]bool{}, []plan.Owner{plan.Hook, plan.Bundle, plan.Instructions, plan.Settings}
	p, err := ledger.Plan(func(s plan.Slot) bool {
		if s.Home == "" || !slices.Contains(pulled, s.Owner) {
			return false
		}
		if _, known := gone[s.Home]; !known {
			gone[s.Home] = m.isThrownAway(s.Client, s.Home, inUse)
		}
		return gone[s.Home]
	}, nil)
	if err != nil {
		return err
	}
	return p.Apply(ctx)
}
