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
	"ccp/pkg/frost"
	"ccp/pkg/home"
	"ccp/pkg/plan"
)

const agentsFormat = 1

// maxListed bounds the list where each run has a folder of its own and leaves it behind.
// A folder that drops out keeps its hook, and is listed again when ccp next runs with it.
const maxListed = 64

// An agentList is the agents that this machine governs.
type agentList struct {
	Agents []listedAgent `json:"agents"`
	// Every says that each agent on the machine is governed, also one installed later, as is
	// so on any enrolled machine. EveryAgreed is the user's consent to that.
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

func (m Machine) saveAgents(r agentList) error {
	if !r.unsaved {
		return nil
	}
	return safefile.SaveState(m.agentsPath(), agentsFormat, r)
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

func (r agentList) find(agent clients.Agent) int {
	return slices.IndexFunc(r.Agents, func(e listedAgent) bool { return e.Client == agent.ID() && e.Dir == agent.Dir })
}

// agreed reports whether the user has agreed to the hook in agent. What they said of a client
// holds for its new profiles and folders.
func (r agentList) agreed(agent clients.Agent) bool {
	if i := r.find(agent); i >= 0 {
		return r.Agents[i].Agreed
	}
	others := slices.DeleteFunc(slices.Clone(r.Agents), func(e listedAgent) bool { return e.Client != agent.ID() })
	if len(others) == 0 {
		return r.EveryAgreed
	}
	return slices.ContainsFunc(others, func(e listedAgent) bool { return e.Agreed })
}

// A Choice is the agents that one command works on.
type Choice struct {
	Agents  []clients.Agent
	named   bool
	every   bool // the command asks for all agents, from now on
	list    agentList
	machine Machine

	// The consent that this command got, until it is stored.
	agreedNow   []clients.Agent
	agreedLater bool
}

// Choose returns the agents that this machine governs or, given ids, those agents where the
// environment puts them. With every set it returns all on the machine, and those with the ids
// even if they are not there yet. An agent comes with all its profiles.
func (m Machine) Choose(ids []string, every bool) (*Choice, error) {
	list, err := m.loadAgents()
	if err != nil {
		return nil, err
	}
	named, err := all.Named(m.Env, ids, "")
	if err != nil {
		return nil, err
	}
	found := newFinder(m)
	if len(ids) == 0 || every {
		if err := found.addListed(list); err != nil {
			return nil, err
		}
		if every || list.Every || m.IsEnrolled() {
			found.addPresent()
		}
	}
	found.add(named...)
	for _, agent := range slices.Clone(found.agents) {
		found.addProfiles(agent.Client, agent.Env)
	}
	return &Choice{Agents: found.agents, named: len(ids) > 0 || every, every: every, list: list, machine: m}, nil
}

// IsEnrolled reports whether the machine has an identity, sound or not.
func (m Machine) IsEnrolled() bool {
	return safefile.Exists(home.Identity.In(m.Home)) || safefile.Exists(home.SpareIdentity.In(m.Home))
}

// hookCommand returns the command that registers the hook, since a pull fails unless the machine is enrolled.
func (m Machine) hookCommand() string {
	if m.IsEnrolled() {
		return "ccp pull"
	}
	return "ccp doctor --fix"
}

// HasConsent reports whether the user has agreed to the hook in an agent.
func (c *Choice) HasConsent(agent clients.Agent) bool { return c.list.agreed(agent) }

// WasUninstalled reports whether the user has taken back their consent to the hook in an agent.
func (c *Choice) WasUninstalled(agent clients.Agent) bool {
	isListed := slices.ContainsFunc(c.list.Agents, func(e listedAgent) bool { return e.Client == agent.ID() })
	return isListed && !c.list.agreed(agent)
}

// WithoutConsent returns the places of the agents that no pull reaches unless the user agrees.
func (c *Choice) WithoutConsent() []frost.Place {
	var places []frost.Place
	for i, agent := range c.Agents {
		if !c.list.agreed(agent) {
			places = append(places, placeOf(c.Agents, i))
		}
	}
	return places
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
	pending := slices.DeleteFunc(slices.Clone(c.Agents), c.list.agreed)
	var labels []string
	for _, agent := range pending {
		if label := agent.Spec().Label; !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	if len(labels) == 0 {
		return nil
	}
	whom := strings.Join(labels, ", ")
	if c.every {
		whom += ", and any agent installed later"
	}
	err := user.Confirm(ctx,
		"Register and trust ccp's hook in %s? It checks every tool call against the rules in force.", whom)
	switch {
	case err == nil:
		c.agreedNow, c.agreedLater = pending, c.every
	case c.named:
		return err
	default:
		user.Warnf("ccp's hook is not registered in %s; run '%s --yes' to agree to it", whom, c.machine.hookCommand())
		c.Agents = slices.DeleteFunc(c.Agents, func(a clients.Agent) bool { return !c.list.agreed(a) })
	}
	return nil
}

// AgreeToLater records consent for agents that are installed later, where the
// user gave it without being asked.
func (c *Choice) AgreeToLater() { c.agreedLater = true }

// Remember stores a choice that has had its consent, for later commands. It starts from the list
// as it is now, and takes out of the choice any agent that was uninstalled from meanwhile.
func (m Machine) Remember(c *Choice, user User) error {
	list, err := m.loadAgents()
	if err != nil {
		return err
	}
	list.change(&list.Every, list.Every || c.every)
	list.change(&list.EveryAgreed, list.EveryAgreed || c.agreedLater)
	for _, agent := range c.agreedNow {
		list.set(agent, true)
	}
	c.agreedNow, c.agreedLater = nil, false
	c.Agents = slices.DeleteFunc(c.Agents, func(a clients.Agent) bool { return !list.agreed(a) })
	for _, agent := range c.Agents {
		list.set(agent, true)
	}
	for _, dir := range list.trim(m, c.Agents) {
		user.Warnf("ccp follows at most %d agents' folders, so it no longer updates or attests %s; "+
			"delete the folders that are not in use, then run this again with the variable that names this one",
			maxListed, dir)
	}
	return m.saveAgents(list)
}

// trim drops the folders that were thrown away and, past the limit, the oldest of each client
// but its first. A refusal is never dropped. It returns the folders that were past the limit.
func (r *agentList) trim(m Machine, chosen []clients.Agent) (overLimit []string) {
	before := len(r.Agents)
	r.Agents = slices.DeleteFunc(r.Agents, func(e listedAgent) bool {
		return e.Agreed && m.isThrownAway(e.Client, e.Dir, chosen)
	})
	excess, seen := len(r.Agents)-maxListed, map[string]bool{}
	var kept []listedAgent
	for _, e := range r.Agents {
		if excess > 0 && e.Agreed && seen[e.Client] && e.Profile == "" {
			excess--
			overLimit = append(overLimit, e.Dir)
			continue
		}
		kept, seen[e.Client] = append(kept, e), true
	}
	r.Agents, r.unsaved = kept, r.unsaved || len(kept) != before
	return overLimit
}

// Withdraw takes back the consent for some clients, or all, so that no pull puts
// the hook back unasked. They stay in the list, so attest reports its absence.
func (m Machine) Withdraw(ids []string) error {
	r, err := m.loadAgents()
	if err != nil {
		return err
	}
	r.change(&r.Every, r.Every && len(ids) > 0)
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
	return m.saveAgents(r)
}
