package doctor

import (
	"slices"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/home/installs"
)

// A target is an agent that the user asked about. No other is checked or repaired.
type target struct {
	clients.Agent
	governed bool
	agreed   bool // it is governed, and the user has agreed to its hook
	hookOnly bool // it is not where this environment puts the agent, so its servers are not in use here
}

type targets []target

func (list targets) index(agent clients.Agent) int {
	return slices.IndexFunc(list, func(t target) bool {
		return t.ID() == agent.ID() && t.Config.Path == agent.Config.Path
	})
}

func (list targets) has(agent clients.Agent) bool { return list.index(agent) >= 0 }

// agreed returns the agents that a pull reaches. In the others, the missing hook is the cause of all drift.
func (list targets) agreed() []clients.Agent {
	var agents []clients.Agent
	for _, t := range list {
		if t.agreed {
			agents = append(agents, t.Agent)
		}
	}
	return agents
}

// findTargets returns the agents as this environment finds them, and those that ccp set up under a
// profile or governs elsewhere, as far as Clients and Profile include them.
func (d *Doctor) findTargets(records []installs.Record) (targets, error) {
	ids, named := d.Clients, len(d.Clients) > 0
	if !named {
		ids = all.IDs()
	}
	var list targets
	for _, id := range ids {
		c, err := all.Get(id)
		if err != nil {
			return nil, err
		}
		if d.Profile != "" && !c.Spec().Profiles && !named {
			continue
		}
		agent, err := clients.Find(c, d.Env, d.Profile)
		if err != nil {
			return nil, err
		}
		moved := slices.ContainsFunc(c.Spec().Vars, func(key string) bool { return d.Env.Get(key) != "" })
		installed := slices.ContainsFunc(records, func(r installs.Record) bool { return r.Agent.Client == id })
		if (named || moved || installed || agent.Detected()) && !list.has(agent) {
			list = append(list, target{Agent: agent})
		}
	}
	wanted := func(agent clients.Agent) bool {
		return !list.has(agent) && slices.Contains(ids, agent.ID()) && (d.Profile == "" || agent.Profile == d.Profile)
	}
	for _, r := range records {
		if agent, err := all.Resolve(d.Env, r.Agent); err == nil && agent.Profile != "" && wanted(agent) {
			list = append(list, target{Agent: agent})
		}
	}
	choice, err := d.Choose(nil, false)
	if err != nil {
		return nil, err
	}
	hasCompany := d.hasCompany()
	for _, agent := range choice.Agents {
		if !hasCompany && choice.WasUninstalled(agent) {
			continue // Nobody but its user requires the hook.
		}
		if wanted(agent) {
			list = append(list, target{Agent: agent, hookOnly: true})
		}
		if i := list.index(agent); i >= 0 {
			list[i].governed, list[i].agreed = true, choice.HasConsent(agent)
		}
	}
	return list, nil
}
