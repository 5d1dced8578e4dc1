package rollout

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/plan"
)

// An AgentCheck says whether an agent will run the hook and load the bundle's skills.
type AgentCheck struct {
	frost.AgentRecord // whether the agent was asked; its place is not set
	Faults            []clients.HookFault
	Unloaded          []string // skills that are in place, and that the agent does not load
	Complaints        []clients.Complaint
	Said              string // what a program that gave no answer printed

	content clients.Content
	folders []clients.Folder
	said    clients.SelfReport
}

// CheckAgent looks at the working directory and at each folder that the agent knows. The
// agent's own word decides. Its files explain that, and stand in where it was not asked.
func (m Machine) CheckAgent(ctx context.Context, ledger *plan.Ledger, agent clients.Agent, when Asking) AgentCheck {
	agent = m.withActiveContent(agent).ReadingConfigOnce()
	folders, said := m.ask(ctx, ledger, agent, when)
	asked := said.Reason == ""
	c := AgentCheck{
		AgentRecord: frost.AgentRecord{ID: agent.ID(), Profile: agent.Profile, Asked: asked, Reason: said.Reason},
		Unloaded:    said.Report.Unloaded, Complaints: said.Report.Complaints, Said: said.Said,
		content: agent.Content, folders: folders, said: said.Report,
	}
	c.Faults = agent.AdminFaults()
	hook := m.Hook()
	hook.AdminUnconfirmed = asked && !said.Report.Admin
	for i, folder := range folders {
		there := agent.In(folder)
		faults := m.withOwnFaults(there, there.HookFaults(there, hook))
		if i < len(said.Report.Faults) {
			faults = reconcile(faults, said.Report.Faults[i], said.Report.Admin)
		}
		for _, f := range faults {
			if f.Unexplained && m.moveWaits(agent) {
				f.Fix = m.moveAfterSessions(agent)
			}
			if !slices.Contains(c.Faults, f) {
				c.Faults = append(c.Faults, f)
			}
		}
	}
	return c
}

// moveAfterSessions is the remedy of a hook that cannot move to its new place while the agent is open.
func (m Machine) moveAfterSessions(agent clients.Agent) fault.Remedy {
	step := "close every session of " + agent.Spec().Label
	if m.IsEnrolled() {
		return pullAfter(step)
	}
	return fault.Manual("%s, then run 'ccp policy enable --client %s'", step, agent.ID())
}

// reconcile weighs the faults that were read from files against those that the agent gave.
func reconcile(read, given []clients.HookFault, byAdmin bool) []clients.HookFault {
	// The agent knows what it runs, but not whether ccp's own files are as ccp wrote them.
	agentKnows := func(f clients.HookFault) bool {
		isOff := f.Code == clients.HookDisabled || f.Code == clients.HookUntrusted
		return isOff && !f.Unasked || byAdmin && isUnregistered(f)
	}
	switch {
	case len(given) == 0:
		return slices.DeleteFunc(read, agentKnows)
	case slices.ContainsFunc(read, agentKnows), slices.ContainsFunc(read, isUnregistered) && given[0].Unexplained:
		return read
	}
	return append(read, given...)
}

// hookFor returns the hook as it is to be registered in an agent. An admin's entry takes the
// place of the user's only once the agent has said that it is in force, since another source
// of managed settings may hide it. An agent that cannot be asked just now keeps what it has.
func (m Machine) hookFor(ctx context.Context, ledger *plan.Ledger, agent clients.Agent) clients.Hook {
	if agent.AdminKeepsUserEntry() {
		return m.usersHook()
	}
	hook := m.Hook()
	if _, askable := agent.Client.(clients.SelfReporter); !askable || !m.leavesToAdmin(agent) {
		return hook
	}
	if len(hook.OtherHomes(agent)) > 0 && agent.HasLauncher() {
		return m.usersHook() // the other homes may have no admin's entry
	}
	if _, said := m.ask(ctx, ledger, m.withActiveContent(agent), AskIfChanged); said.Reason == "" {
		hook.AdminUnconfirmed = !said.Report.Admin
	} else {
		hook.AdminUnconfirmed = slices.ContainsFunc(ledger.Owned(ownedIn(plan.Hook, agent)),
			func(r plan.Record) bool { return !onlyHomeFiles(r.Files) })
	}
	return hook
}

// placedSkills returns the names of the skill folders that ccp made in an agent.
func placedSkills(ledger *plan.Ledger, agent clients.Agent) []string {
	var names []string
	for _, record := range ledger.Owned(plan.Of(plan.Bundle, agent.ID())) {
		name := strings.TrimSuffix(filepath.Base(record.File.Path), clients.SkillSuffix)
		if record.File.Path == agent.SkillDir(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
