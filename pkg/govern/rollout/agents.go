package rollout

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
	"ccp/pkg/plan"
)

const agentsFormat = 1

// An agentList is the agents that this machine governs.
type agentList struct {
	Agents []listedAgent `json:"agents"`
	// Every says that each agent on the machine is governed, also one installed later.
	// EveryAgreed is the user's consent to that.
	Every       bool `json:"every,omitempty"`
	EveryAgreed bool `json:"every_agreed,omitempty"`

	unsaved bool
}

type listedAgent struct {
	home.AgentRef
	Dir    string `json:"dir"`
	Agreed bool   `json:"agreed"` // the user agreed to the hook, and has not uninstalled it since
}

func (m Machine) agentsPath() string { return home.Agents.In(m.Home) }

// loadAgents reads the stored list. If that is missing, it lists the agents that have
// the hook. If it is damaged, every agent is governed, so that the damage hides none.
func (m Machine) loadAgents() (agentList, error) {
	var r agentList
	err := safefile.LoadState(m.agentsPath(), agentsFormat, &r)
	damaged := errors.Is(err, safefile.ErrCorrupt)
	switch {
	case !damaged && !errors.Is(err, fs.ErrNotExist):
		return r, err
	case !damaged && !m.placed():
		return agentList{}, nil
	}
	r = agentList{Every: damaged, unsaved: true}
	for _, agent := range all.Detected(m.Env, "") {
		if !slices.ContainsFunc(agent.HookFaults(agent, m.Hook()), isUnregistered) {
			r.set(agent, true)
		}
	}
	return r, nil
}

func isUnregistered(f clients.HookFault) bool { return f.Code == clients.HookUnregistered }

func (r *agentList) set(agent clients.Agent, agreed bool) {
	if i := r.find(agent); i < 0 {
		r.Agents, r.unsaved = append(r.Agents, listedAgent{agent.Ref(), agent.Dir, agreed}), true
	} else {
		r.change(&r.Agents[i].Agreed, agreed)
	}
}

// change sets one of the list's fields, and notes whether the list must be saved.
func (r *agentList) change(field *bool, to bool) {
	r.unsaved = r.unsaved || *field != to
	*field = to
}

// A Choice is the agents that one command works on.
type Choice struct {
	Agents []clients.Agent
	named  bool
	every  bool // the command asks for all agents, from now on
	list   agentList
}

// Choose returns the agents with these ids, where the environment puts them, or
// with no ids, those that this machine governs. With every set and no ids, it
// governs all agents from now on.
func (m Machine) Choose(ids []string, every bool) (*Choice, error) {
	r, err := m.loadAgents()
	if err != nil {
		return nil, err
	}
	c := &Choice{named: len(ids) > 0 || every, every: every && len(ids) == 0, list: r}
	if len(ids) > 0 {
		c.Agents, err = all.Named(m.Env, ids, "")
		return c, err
	}
	c.list.change(&c.list.Every, r.Every || every)
	for _, e := range r.Agents {
		agent, err := all.Resolve(m.Env, e.AgentRef)
		if err != nil {
			return nil, err
		}
		// An agent that was uninstalled from and then removed is left out.
		if (e.Agreed || agent.Detected()) && !c.has(agent) {
			c.Agents = append(c.Agents, agent)
		}
	}
	if c.list.Every {
		for _, agent := range all.Detected(m.Env, "") {
			if !slices.ContainsFunc(c.Agents, func(a clients.Agent) bool { return a.ID() == agent.ID() }) {
				c.Agents = append(c.Agents, agent)
			}
		}
	}
	return c, nil
}

func (c *Choice) has(agent clients.Agent) bool {
	return slices.ContainsFunc(c.Agents, func(a clients.Agent) bool {
		return a.ID() == agent.ID() && a.Dir == agent.Dir
	})
}

func (r agentList) find(agent clients.Agent) int {
	return slices.IndexFunc(r.Agents, func(e listedAgent) bool { return e.Client == agent.ID() && e.Dir == agent.Dir })
}

func (r agentList) agreed(agent clients.Agent) bool {
	if i := r.find(agent); i >= 0 {
		return r.Agents[i].Agreed
	}
	return r.EveryAgreed
}

// A User gives consent and reads warnings.
type User interface {
	plan.Asker
	Warnf(format string, args ...any)
}

// Consent asks to register the hook with each agent that has not had it yet. If
// the command named the agents, a refusal is an error. Otherwise they are left
// out with a warning, and attest reports them.
func (c *Choice) Consent(ctx context.Context, user User) error {
	var labels []string
	for _, agent := range c.Agents {
		if !c.list.agreed(agent) {
			labels = append(labels, agent.Spec().Label)
		}
	}
	if len(labels) > 0 {
		whom := strings.Join(labels, ", ")
		if c.every {
			whom += ", and any agent installed later"
		}
		err := user.Confirm(ctx,
			"Register and trust ccp's hook in %s? It checks every tool call against the rules in force.", whom)
		if err != nil && c.named {
			return err
		} else if err != nil {
			user.Warnf("ccp's hook is not registered in %s; run 'ccp pull --yes' to agree to it", whom)
			c.Agents = slices.DeleteFunc(c.Agents, func(a clients.Agent) bool { return !c.list.agreed(a) })
		}
		c.list.change(&c.list.EveryAgreed, c.list.EveryAgreed || c.every)
	}
	for _, agent := range c.Agents {
		c.list.set(agent, true)
	}
	return nil
}

// AgreeToLater records consent for agents that are installed later, where the
// user gave it without being asked.
func (c *Choice) AgreeToLater() { c.list.change(&c.list.EveryAgreed, c.list.Every) }

// Remember stores a choice that has had its consent, for later commands.
func (m Machine) Remember(c *Choice) error {
	if !c.list.unsaved { // so a pull does not undo an uninstall that ran meanwhile
		return nil
	}
	return safefile.SaveState(m.agentsPath(), agentsFormat, c.list)
}

// Withdraw takes back the consent for some clients, or all, so that no pull puts
// the hook back unasked. They stay in the list, so attest reports its absence.
func (m Machine) Withdraw(ids []string) error {
	r, err := m.loadAgents()
	if err != nil {
		return err
	}
	r.change(&r.EveryAgreed, r.EveryAgreed && len(ids) > 0)
	if r.EveryAgreed {
		named, _ := all.Named(m.Env, ids, "")
		for _, agent := range named {
			r.set(agent, false)
		}
	}
	for i, e := range r.Agents {
		r.change(&r.Agents[i].Agreed, e.Agreed && len(ids) > 0 && !slices.Contains(ids, e.Client))
	}
	return m.Remember(&Choice{list: r})
}
