package rollout

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/home/program"
	"ccp/pkg/plan"
)

// LeftoverFaults says what blocks the calls of an agent that this CCP_HOME does not govern: an
// entry whose ccp is gone, as after CCP_HOME was deleted or the agent's folder came from another home.
func (m Machine) LeftoverFaults(agent clients.Agent) []clients.HookFault {
	var faults []clients.HookFault
	fix := fault.Remedy{Repair: fault.RemoveHook}
	for _, it := range m.deadStrays(agent) {
		if it.Member && len(faults) == 0 {
			faults = append(faults, clients.HookFault{Code: clients.HookUnregistered, File: it.File.Path, Fix: fix,
				Detail: "an entry runs a ccp that is not on this machine"})
		}
	}
	if m.isAbandoned(agent) {
		faults = append(faults, clients.HookFault{Code: CodeProgram, File: agent.HookDir(), Fix: fix,
			Detail: "ccp's hook is registered, but the CCP_HOME that it uses is gone"})
	} else if m.lacksLauncher(agent) {
		faults = append(faults, clients.HookFault{Code: CodeProgram, File: agent.HookDir(), Fix: fix,
			Detail: "ccp's hook is registered, but its script is missing or changed"})
	}
	return faults
}

// deadStrays returns the strays that cannot work, which is all of them without a copy of ccp.
func (m Machine) deadStrays(agent clients.Agent) []plan.Item {
	if finder, ok := agent.Client.(clients.StrayFinder); ok && m.hasCopy(m.Home) {
		return finder.StrayItems(agent, clients.Hook{Program: filepath.Join(m.Home, "none"), Home: m.Home})
	}
	return m.strays(agent)
}

func (m Machine) hasCopy(ccpHome string) bool {
	return program.Stat(program.Path(ccpHome, m.Env.OS)).Size > 0
}

func (m Machine) isAbandoned(agent clients.Agent) bool {
	if registered := m.Hook().RegisteredHome(agent); registered != "" {
		return !m.hasCopy(registered)
	}
	return m.Env.OS == "windows" && !m.hasCopy(m.Home) && m.hasOwnEntry(agent)
}

func (m Machine) lacksLauncher(agent clients.Agent) bool {
	return m.Env.OS != "windows" && agent.HookDir() != "" && !agent.HasLauncher() &&
		len(m.strays(agent)) == 0 && !m.awaitsMove(agent) && m.hasOwnEntry(agent)
}

// hasOwnEntry reports whether the user's files, and not an admin's, register the hook.
func (m Machine) hasOwnEntry(agent clients.Agent) bool {
	items, err := agent.HookItems(agent, m.usersHook())
	faults := agent.HookFaults(agent, m.usersHook())
	return err == nil && len(items) > 0 && len(faults) == 0 && (m.Env.OS == "windows" || items[0].IsTree())
}

// RemoveLeftovers ends the [Machine.LeftoverFaults] of an agent.
func (m Machine) RemoveLeftovers(ctx context.Context, agent clients.Agent) error {
	if len(m.LeftoverFaults(agent)) == 0 {
		return nil
	}
	if err := m.removeLeftovers(ctx, agent); err != nil {
		return err
	}
	if left := slices.Concat(agent.AdminFaults(), m.LeftoverFaults(agent)); len(left) > 0 {
		return fault.Failed.Errorf("%s is still blocked: %s (%s)", agent.Spec().Label, left[0].Detail, left[0].File).
			Fix(left[0].Fix)
	}
	return nil
}

// guardAgain names the commands that give rules to a machine which has none.
const guardAgain = "'ccp enroll' with an invite, or 'ccp policy enable' for a policy of your own"

// Unblocked says what [Machine.RemoveLeftovers] has left an agent with, and how to guard it again.
func (m Machine) Unblocked(label string) string {
	guard := guardAgain
	if m.IsEnrolled() {
		guard = "'ccp pull' in a terminal"
	}
	return "unblocked " + label + ", which is now unguarded; " + RestartAdvice(label) + ". To guard it, run " + guard
}

// RestartAdvice is for an agent whose hook was just removed.
func RestartAdvice(label string) string {
	return "restart " + label + " if it is open, since a session that had the hook may fail until then"
}

func (m Machine) removeLeftovers(ctx context.Context, agent clients.Agent) error {
	ledger, err := plan.Open(ctx, m.Home)
	if err != nil {
		return err
	}
	defer ledger.Close()
	if err := m.noteLostHome(ledger, agent); err != nil {
		return err
	}
	t, owned := agentRun{ledger: ledger, agent: agent, out: &Outcome{}}, ownedIn(plan.Hook, agent)
	adoptStrays(ledger, m.deadStrays(agent))
	if m.isAbandoned(agent) {
		adoptStrays(ledger, m.possibleItems(agent))
		if _, err := m.leaveSharedFolder(ledger, agent); err != nil {
			return err
		}
	} else if m.lacksLauncher(agent) {
		// The entry is another home's, which needs it. With the script back, it lets this home's calls through.
		folder := m.Hook().FolderItems(agent, nil)
		folder[0].Tree.Files = slices.DeleteFunc(folder[0].Tree.Files, isHomeFile)
		return errors.Join(m.apply(ctx, t, func(plan.Slot) bool { return false }, folder), ledger.Disown(owned))
	}
	return m.apply(ctx, t, owned, nil)
}

func isHomeFile(file frost.Artifact) bool { return clients.IsHomeFile(file.Path) }

// PrepareUninstall makes the ledger hold what an uninstall must take out of some agents: also
// the entries that it has no record of, and nothing that another home still needs. It
// returns a warning for each agent whose entries stay.
func (m Machine) PrepareUninstall(ledger *plan.Ledger, agents []clients.Agent) (warnings []error, err error) {
	for _, agent := range agents {
		adoptStrays(ledger, m.strays(agent))
		others, err := m.leaveSharedFolder(ledger, agent)
		if err != nil {
			return warnings, err
		}
		if len(others) == 0 {
			m.followLeavers(ledger, agent)
			m.reclaimGates(ledger, agent)
		}
		for _, other := range others {
			warnings = append(warnings, fault.Failed.Errorf(
				"ccp's hook, skills and servers stay in %s, because %s is governed through that folder too",
				agent.Dir, other).
				Hint("if that home is gone, delete %s and run 'ccp uninstall' again", other.File))
		}
	}
	return warnings, nil
}

// leaveSharedFolder gives up the hook, skills and servers in a folder that other homes use. Of
// those, the ledger keeps only the file that names this home.
func (m Machine) leaveSharedFolder(ledger *plan.Ledger, agent clients.Agent) ([]clients.GovernedHome, error) {
	folder := m.Hook().FolderItems(agent, nil)
	if len(folder) == 0 {
		return nil, nil
	}
	own, hook := folder[0], ownedIn(plan.Hook, agent)
	for _, r := range ledger.Owned(hook) { // it may name this home as it was before a rename
		own.Tree.Files = slices.Concat(r.Files, own.Tree.Files)
	}
	own.Tree.Files = slices.DeleteFunc(own.Tree.Files, func(file frost.Artifact) bool { return !isHomeFile(file) })
	slices.SortStableFunc(own.Tree.Files, func(a, b frost.Artifact) int { return strings.Compare(a.Path, b.Path) })
	own.Tree.Files = slices.CompactFunc(own.Tree.Files, func(a, b frost.Artifact) bool { return a.Path == b.Path })
	others := slices.DeleteFunc(agent.Homes(), func(other clients.GovernedHome) bool {
		return slices.ContainsFunc(own.Tree.Files, func(file frost.Artifact) bool {
			return filepath.Base(file.Path) == filepath.Base(other.File)
		})
	})
	if len(others) == 0 {
		return nil, nil
	}
	// A later uninstall must find the entries again, once the other homes have gone.
	ledger.Partial = true
	err := ledger.Disown(func(s plan.Slot) bool {
		inFolder := strings.HasPrefix(s.File.Path, agent.Dir+string(filepath.Separator))
		isSharedPlugin := s.Owner.IsPlugin() && s.File.Path == agent.Config.Path &&
			agent.GateIn(serverName(s)).IsForAnyHome()
		return hook(s) || ownedIn(plan.Instructions, agent)(s) ||
			inFolder && (ownedIn(plan.Bundle, agent)(s) || isSharedPlugin)
	})
	ledger.Adopt(own)
	return others, err
}
