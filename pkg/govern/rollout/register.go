package rollout

import (
	"context"
	"slices"

	"ccp/clients"
	"ccp/pkg/frost"
	"ccp/pkg/home/program"
	"ccp/pkg/plan"
)

// registerHook makes the hook's entries in an agent the wanted ones.
func (m Machine) registerHook(ctx context.Context, t agentRun) error {
	strays := m.strays(t.agent)
	items, err := t.agent.HookItems(t.agent, m.hookFor(ctx, t.ledger, t.agent))
	if err != nil {
		return err
	}
	adoptStrays(t.ledger, strays)
	err = m.replaceHookItems(ctx, t, items)
	if m.moveWaits(t.agent) {
		t.out.notice("%s is open, so ccp's hook stays where a wrong setting can switch it off; "+
			"it moves at the first pull with no session open", t.agent.Spec().Label)
	}
	for _, f := range t.agent.AdminFaults() {
		t.out.notice("every call in %s is blocked, because %s; %s", t.agent.Spec().Label, f.Detail, f.Fix)
	}
	return err
}

func (m Machine) moveWaits(agent clients.Agent) bool {
	watcher, ok := agent.Client.(clients.SessionWatcher)
	return ok && watcher.MoveWaits(agent, m.Hook())
}

// replaceHookItems removes an entry only once those that replace it are written, so a
// failure or a kill leaves the agent guarded.
func (m Machine) replaceHookItems(ctx context.Context, t agentRun, items []plan.Item) error {
	owned := ownedIn(plan.Hook, t.agent)
	p, err := t.ledger.Plan(owned, items)
	if err == nil && !slices.ContainsFunc(p.Steps(), func(s plan.Step) bool { return s.Action == plan.Remove }) {
		return m.applyPlan(ctx, t, p)
	}
	for rest := items; len(rest) > 0; {
		path := rest[0].File.Path
		n := slices.IndexFunc(rest, func(it plan.Item) bool { return it.File.Path != path })
		if n < 0 {
			n = len(rest)
		}
		// The last file is the one that takes effect, so there the old entry goes in the same write.
		last := n == len(rest)
		scope := func(s plan.Slot) bool { return last && owned(s) && s.File.Path == path }
		if err := m.apply(ctx, t, scope, rest[:n]); err != nil {
			return err
		}
		rest = rest[n:]
	}
	return m.apply(ctx, t, owned, items)
}

// Agreed returns the governed agents in which the user has agreed to the hook.
func (m Machine) Agreed() ([]clients.Agent, error) {
	c, err := m.Choose(nil, false)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(c.Agents, func(a clients.Agent) bool { return !c.list.agreed(a) }), nil
}

// strays returns the entries that run ccp's hook in a way that this machine does not register.
func (m Machine) strays(agent clients.Agent) []plan.Item {
	if finder, ok := agent.Client.(clients.StrayFinder); ok {
		return finder.StrayItems(agent, m.Hook())
	}
	return nil
}

func adoptStrays(ledger *plan.Ledger, strays []plan.Item) {
	for _, it := range strays {
		ledger.Reclaim(it)
	}
}

// share makes the skills or servers that another home has put in a shared folder this one's too, so
// that whichever pulls first can update them. It does the same for those that a lost home left.
func (m Machine) share(t agentRun, items func() []plan.Item) {
	if !m.isShared(t.agent) && !m.wasLost() {
		return
	}
	for _, it := range items() {
		t.ledger.Reclaim(it)
	}
}

// withOwnFaults adds to an agent's account of its hook what is the same for every agent: the
// state of the launcher, of the copy of ccp, and of entries that should not be there.
func (m Machine) withOwnFaults(agent clients.Agent, faults []clients.HookFault) []clients.HookFault {
	hook := m.Hook()
	_, sound := m.stamp()
	launches := hook.Launches(agent)
	if !launches && m.awaitsMove(agent) {
		launches = true
		faults = slices.DeleteFunc(faults, func(f clients.HookFault) bool {
			return isUnregistered(f) && f.File == agent.HookDir()
		})
	}
	if slices.ContainsFunc(faults, isUnregistered) {
		return faults
	}
	for _, it := range m.strays(agent) {
		if it.Member && !hook.IsLine(agent, it.Mark) {
			return append(faults, strayFault(it))
		}
	}
	if sound && launches {
		return faults
	}
	switch {
	case m.leavesToAdmin(agent): // that entry runs the installed program, and needs neither
		return append(faults, m.homeFaults(agent)...)
	case !launches:
		return append(faults, clients.Unregistered(agent.HookDir()))
	}
	return append(faults, clients.Repairable(CodeProgram, hook.Program,
		"the copy of ccp that the agent runs is missing or changed"))
}

// leavesToAdmin reports whether the agent's files have an admin's entry that makes the user's needless.
func (m Machine) leavesToAdmin(agent clients.Agent) bool {
	hook := m.Hook()
	items, _ := agent.HookItems(agent, hook)
	return len(items) > 0 && !slices.ContainsFunc(items, func(it plan.Item) bool {
		return it.IsTree() && !onlyHomeFiles(it.Tree.Files) || it.Mark == hook.Program || hook.IsLine(agent, it.Mark)
	})
}

func onlyHomeFiles(files []frost.Artifact) bool {
	return len(files) > 0 && !slices.ContainsFunc(files, func(file frost.Artifact) bool { return !isHomeFile(file) })
}

// homeFaults reports an admin's entry that would not find this CCP_HOME. Once a pull has named
// the home in the agent's folder, that must not depend on the agent's variables.
func (m Machine) homeFaults(agent clients.Agent) []clients.HookFault {
	if ledger, err := plan.Read(m.Home); err == nil &&
		slices.ContainsFunc(ledger.Owned(ownedIn(plan.Hook, agent)), plan.Record.IsTree) {
		agent = agent.WithoutHomeVariables()
	}
	if found, _ := agent.GoverningHome(); found == m.Home || program.SameFile(found, m.Home) {
		return nil
	}
	return []clients.HookFault{
		clients.Repairable(CodeProgram, agent.HookDir(), "the admin's entry does not find this CCP_HOME"),
	}
}

func strayFault(it plan.Item) clients.HookFault {
	return clients.Repairable(clients.HookUnregistered, it.File.Path,
		"an entry for ccp's hook was changed, or is from another home, and may block every call")
}

// awaitsMove reports whether an agent's entries are exactly as a release without the launcher
// wrote them. They work, and the next pull moves them.
func (m Machine) awaitsMove(agent clients.Agent) bool {
	ledger, err := plan.Read(m.Home)
	if err != nil || ledger.Moved {
		return false
	}
	entries := ledger.Survey(ownedIn(plan.Hook, agent))
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(e plan.Entry) bool {
		return e.Name != "" || e.State != plan.Intact && e.IsTree()
	})
}
