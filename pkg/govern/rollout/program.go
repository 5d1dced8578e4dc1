package rollout

import (
	"context"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home/program"
	"ccp/pkg/plan"
)

// Hook returns what agents run: a copy of ccp under CCP_HOME, whose path outlasts
// any upgrade or move of the installed program.
func (m Machine) Hook() clients.Hook {
	return clients.Hook{Program: program.Path(m.Home, m.Env.OS), Home: m.Home}
}

// usersHook is the hook as the user's own files have it, whatever an admin has deployed.
func (m Machine) usersHook() clients.Hook {
	hook := m.Hook()
	hook.AdminUnconfirmed = true
	return hook
}

// possibleItems returns all that a pull may have written for the hook, with or without an admin's entry.
func (m Machine) possibleItems(agent clients.Agent) []plan.Item {
	alone, _ := agent.HookItems(agent, m.usersHook()) // a broken file holds none
	beside, _ := agent.HookItems(agent, m.Hook())
	return append(alone, beside...)
}

func (m Machine) stamp() (s program.Stamp, sound bool) { return program.ReadStamp(m.Home, m.Env.OS) }

// placed reports whether the copy was made, and not removed by an uninstall.
func (m Machine) placed() bool { return safefile.Exists(program.StampPath(m.Home)) }

// PlaceProgram makes the copy of ccp, or brings it up to date.
func (m Machine) PlaceProgram() error { return program.Place(m.Home, m.Env.OS) }

// FollowUpgrade is PlaceProgram for a machine that has a sound copy already. A
// damaged one is left for attest to report and pull to repair.
func (m Machine) FollowUpgrade() error {
	// A release that stamps no version would take the new copy for damage, and attest to drift.
	// With the ledger upgraded, it asks to be upgraded too.
	if s, sound := m.stamp(); sound && s.Version == "" {
		if err := plan.Upgrade(context.Background(), m.Home); err != nil {
			return err
		}
	}
	return program.Follow(m.Home, m.Env.OS)
}

// RemoveProgram deletes the copy, once nothing is left to run it.
func (m Machine) RemoveProgram() error { return program.Remove(m.Home, m.Env.OS) }
