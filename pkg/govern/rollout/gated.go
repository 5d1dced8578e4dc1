package rollout

import (
	"context"
	"slices"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/home/plugins"
	"ccp/pkg/home/program"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/plan"
)

// A gated entry names this home's copy of ccp. Only in a folder where another home is registered
// does it have the launcher, which starts the gate of whichever home runs the agent. The home that
// joins writes that over the first one's entry, so each ledger must follow what the other home wrote.

func (m Machine) isShared(agent clients.Agent) bool { return len(m.Hook().OtherHomes(agent)) > 0 }

func noneSet(string) bool { return false }

// forAnyHome returns a direct entry as homes share it, and false if it cannot have the launcher.
func forAnyHome(agent clients.Agent, direct clients.Server, needs string) (clients.Server, bool) {
	s := agent.ForAnyHome(direct, needs)
	return agent.WithGateVariables(s, noneSet), s.Command[0] != direct.Command[0]
}

// asWrittenBy returns a direct entry as the home with that CCP_HOME would have it. The gate's
// variables and needs are those in the config, since they depend on that home's release and environment.
func asWrittenBy(agent clients.Agent, ccpHome string, direct clients.Server) clients.Server {
	d := agent.Spec().Dialect
	entry := clients.Map(agent.ConfigLayer().Get(d.At(direct.Name)...))
	written, _ := d.Read(direct.Name, entry).GateArgs()
	gate, _ := direct.Gate()
	gate.Home, gate.Withhold, gate.Needs = ccpHome, written.Withhold, written.Needs
	direct.Command, direct.PassEnv = gate.Server(program.Path(ccpHome, agent.Env.OS)).Command, d.Passed(entry)
	return direct
}

// sharedForms returns what other homes may have written in place of a direct entry.
func (m Machine) sharedForms(agent clients.Agent, direct clients.Server, needs string) []clients.Server {
	launched, ok := forAnyHome(agent, direct, needs)
	if !ok {
		return nil
	}
	forms := []clients.Server{launched}
	for _, other := range m.Hook().OtherHomes(agent) {
		forms = append(forms, asWrittenBy(agent, other.CCPHome, direct))
	}
	return forms
}

// followServers records the bundle's gated entries that another home has written.
func (m Machine) followServers(ledger *plan.Ledger, agent clients.Agent, list serverlist.List) {
	agent = agent.ReadingConfigOnce()
	for _, e := range list.For(agent.ID()) {
		if !e.Gate || agent.GateIn(e.Name).Home == m.Home && !m.isShared(agent) {
			continue
		}
		for _, s := range m.sharedForms(agent, m.server(e), clients.NeedsBundle) {
			ledger.Follow(serverItem(agent, s))
		}
	}
}

// pluginServer returns an added server's direct entry. It always runs the gate, so that
// pins hold and no token is in the config. The entry says that it is a plugin's, since the
// gate would otherwise pass every tool once CCP_HOME is lost.
func (m Machine) pluginServer(name, url string) clients.Server {
	gate := clients.GateArgs{Name: name, Home: m.Home, Upstream: mcpconn.Target{URL: url}, Needs: clients.NeedsPlugin}
	return gate.Server(m.Hook().Program)
}

func pluginItem(agent clients.Agent, s clients.Server) plan.Item {
	it := agent.ServerItems(plan.Plugin(s.Name), s)[0]
	it.Mark = agent.GateMark(s)
	return it
}

// pluginScope selects an added server's record by its file, since one of format 1 names no home.
func pluginScope(agent clients.Agent, name string) plan.Scope {
	return func(s plan.Slot) bool { return s.Owner == plan.Plugin(name) && s.File.Path == agent.Config.Path }
}

// PluginItem returns an added server's entry.
func (m Machine) PluginItem(agent clients.Agent, name, url string) plan.Item {
	s := m.pluginServer(name, url)
	// The launcher may not find this home, since an agent needs no hook to have a plugin.
	if m.isShared(agent) && agent.GateFinds(m.Home) {
		s = agent.ForAnyHome(s, clients.NeedsPlugin)
	}
	return pluginItem(agent, agent.WithGateVariables(s, m.isSet))
}

// renewPlugins rewrites the entries of added servers that do not say what they need. A changed one stays.
func (m Machine) renewPlugins(ctx context.Context, t agentRun, added []plugins.Record) error {
	agent := t.agent.ReadingConfigOnce()
	for _, p := range added {
		if gate := agent.GateIn(p.Name); gate.Home != m.Home || gate.Needs != "" {
			continue
		}
		scope := pluginScope(agent, p.Name)
		if entries := t.ledger.Survey(scope); len(entries) != 1 || entries[0].State != plan.Intact {
			continue
		}
		if err := m.apply(ctx, t, scope, []plan.Item{m.PluginItem(t.agent, p.Name, p.URL)}); err != nil {
			return err
		}
	}
	return nil
}

// SharePlugin records another home's entry for a server that is being added, if the two can share it.
func (m Machine) SharePlugin(ledger *plan.Ledger, agent clients.Agent, name, url string) {
	if !m.isShared(agent) || !agent.GateFinds(m.Home) {
		return
	}
	for _, s := range m.sharedForms(agent, m.pluginServer(name, url), clients.NeedsPlugin) {
		ledger.Follow(pluginItem(agent, s))
	}
}

// FollowPlugins records the launcher in the entries of this home's added servers that have it.
func (m Machine) FollowPlugins(ledger *plan.Ledger) {
	added, _ := plugins.Store{Home: m.Home}.All() // those that can be read
	if len(added) == 0 {
		return
	}
	for _, agent := range m.knownAgents() {
		agent = agent.ReadingConfigOnce()
		for _, p := range added {
			if len(ledger.Owned(pluginScope(agent, p.Name))) > 0 {
				m.followPlugin(ledger, agent, p.Name, p.URL)
			}
		}
	}
}

func (m Machine) followPlugin(ledger *plan.Ledger, agent clients.Agent, name, url string) {
	if gate := agent.GateIn(name); gate.IsForAnyHome() && gate.Needs == clients.NeedsPlugin {
		s, _ := forAnyHome(agent, m.pluginServer(name, url), clients.NeedsPlugin)
		ledger.Follow(pluginItem(agent, s))
	}
}

// followLeavers records, for the last home in a folder, the gated entries that other homes left in it.
func (m Machine) followLeavers(ledger *plan.Ledger, agent clients.Agent) {
	agent = agent.ReadingConfigOnce()
	m.followServers(ledger, agent, m.activeServers())
	for name := range clients.Map(agent.ConfigLayer().Get(agent.Spec().Dialect.Servers...)) {
		m.followPlugin(ledger, agent, name, agent.GateIn(name).Upstream.URL)
	}
}

// knownAgents returns the agents that are on the machine or governed. One may be listed twice.
func (m Machine) knownAgents() []clients.Agent {
	agents := all.Detected(m.Env, "")
	if c, err := m.Choose(nil, false); err == nil {
		return slices.Concat(agents, c.Agents)
	}
	return agents
}
