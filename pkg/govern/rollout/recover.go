package rollout

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/enforce"
	"ccp/pkg/frost"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/home"
	"ccp/pkg/home/bundle"
	"ccp/pkg/home/plugins"
	"ccp/pkg/plan"
)

// Recover puts the hook, plugins, skills and servers back in a ledger that was damaged or
// deleted, for these agents and any other that it can find. A skill or server counts as
// ccp's only if it is the same as the active bundle's. Any ledger then follows the shared plugins.
func (m Machine) Recover(ctx context.Context, ledger *plan.Ledger, agents []clients.Agent) error {
	defer m.FollowPlugins(ledger)
	if !ledger.Partial {
		return nil
	}
	agents = slices.Concat(agents, m.knownAgents())
	if err := m.noteLostHome(ledger, agents...); err != nil {
		return err
	}
	var items []plan.Item
	skills, servers := m.activeSkills(ctx), m.activeServers()
	plugins, _ := plugins.Store{Home: m.Home}.All() // those that can be read
	for _, agent := range agents {
		instructions, _ := instructionItems(m.withActiveContent(agent)) // a broken file holds none
		items = slices.Concat(items, withoutAbsentHomes(m.possibleItems(agent)), instructions)
		entries := m.recognisable(agent, servers)
		for _, p := range plugins {
			it := m.PluginItem(agent, p.Name, p.URL)
			it.Mark = agent.GateMark(agent.ForAnyHome(m.pluginServer(p.Name, p.URL), clients.NeedsPlugin))
			entries = append(entries, it)
		}
		for _, it := range entries {
			if direct := it; it.Mark != "" { // A gated entry has the launcher or the copy of ccp.
				direct.Mark = m.Hook().Program
				items = append(items, direct)
			}
			items = append(items, it)
		}
		for _, s := range skills {
			items = append(items, plan.Item{Slot: s.slot(agent), Tree: &plan.Tree{Files: s.files}})
		}
	}
	return ledger.Recover(items)
}

// noteLostHome leaves an empty file if a new ledger meets the hook of a CCP_HOME that is gone. The
// skills and servers beside that hook are then ccp's too, but only the next bundle can say which.
func (m Machine) noteLostHome(ledger *plan.Ledger, agents ...clients.Agent) error {
	if !ledger.Partial || !slices.ContainsFunc(agents, m.isAbandoned) {
		return nil
	}
	return safefile.Write(home.LostBefore.In(m.Home), nil, safefile.Private)
}

func (m Machine) wasLost() bool { return safefile.Exists(home.LostBefore.In(m.Home)) }

// CheckRulesNotLost fails if a new copy of ccp would bring a hook back to life without the rules that it had.
func (m Machine) CheckRulesNotLost() error {
	if m.hasCopy(m.Home) || m.IsEnrolled() || safefile.Exists(enforce.LocalPath(m.Home)) {
		return nil
	}
	for _, agent := range m.knownAgents() {
		if registered := m.Hook().RegisteredHome(agent); m.isAbandoned(agent) && cmp.Or(registered, m.Home) == m.Home {
			return fault.Usage.Errorf("%s has ccp's hook, but its rules in %s are gone", agent.Spec().Label, m.Home).
				Hint("first run %s; to go on unguarded, run 'ccp doctor --fix'", guardAgain)
		}
	}
	return nil
}

// reclaimGates records the entries that run this home's copy of ccp, which an uninstall deletes.
func (m Machine) reclaimGates(ledger *plan.Ledger, agent clients.Agent) {
	agent = agent.ReadingConfigOnce()
	for name := range clients.Map(agent.ConfigLayer().Get(agent.Spec().Dialect.Servers...)) {
		if gate := agent.GateIn(name); gate.Home == m.Home {
			ledger.Reclaim(pluginItem(agent, m.pluginServer(name, gate.Upstream.URL)))
		}
	}
}

// ReclaimPlugin records the entries that a lost CCP_HOME wrote for an added server.
func (m Machine) ReclaimPlugin(ledger *plan.Ledger, name string) {
	for _, agent := range m.knownAgents() {
		if gate := agent.GateIn(name); gate.Home == m.Home && gate.Needs == clients.NeedsPlugin {
			ledger.Reclaim(pluginItem(agent, m.pluginServer(name, gate.Upstream.URL)))
		}
	}
}

// withoutAbsentHomes leaves a home's own file out of the hook's folder if it is not there. A home that
// joins a shared folder has never had that file, so writing it is no repair.
func withoutAbsentHomes(items []plan.Item) []plan.Item {
	var kept []plan.Item
	for _, it := range items {
		if it.Tree != nil {
			it.Tree.Files = slices.DeleteFunc(it.Tree.Files, func(file frost.Artifact) bool {
				return isHomeFile(file) && !safefile.Exists(filepath.Join(it.File.Path, file.Path))
			})
		}
		if it.Tree == nil || len(it.Tree.Files) > 0 {
			kept = append(kept, it)
		}
	}
	return kept
}

// activeSkills reads the skills from the bundle root, as an uninstall may have no
// trust root for its manifest. There are none if no agent was ever given any.
func (m Machine) activeSkills(ctx context.Context) []skill {
	active, err := bundle.In(m.Home).Active()
	if err != nil || !m.placed() {
		return nil
	}
	var list []skill
	entries, _ := os.ReadDir(filepath.Join(active.Root, "skills"))
	for _, e := range entries {
		s := skill{name: e.Name()}
		found, _ := bundle.Observe(ctx, bundle.Site{Dir: filepath.Join(active.Root, "skills", s.name)})
		for _, o := range found {
			s.files = append(s.files, frost.Artifact{
				Kind: frost.KindSkill, Path: o.Path, Mode: frost.ModePlain, Size: o.Size, SHA256: o.SHA256,
			})
		}
		if len(s.files) > 0 {
			list = append(list, s)
		}
	}
	return list
}

// activeServers reads servers.toml from the bundle root, for the same reason as activeSkills.
func (m Machine) activeServers() serverlist.List {
	active, err := bundle.In(m.Home).Active()
	if err != nil || !m.placed() {
		return serverlist.List{}
	}
	data, _ := os.ReadFile(filepath.Join(active.Root, serverlist.Path))
	list, _ := serverlist.Parse(data)
	return list
}
