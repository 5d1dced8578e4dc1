package rollout

import (
	"cmp"
	"os"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/home"
	"ccp/pkg/home/counts"
	"ccp/pkg/plan"
)

const inForceFormat = 2

// An inForce says since when a bundle has been in force, in its root or in one agent. Each has a file, so
// that jobs with different agents can share a CCP_HOME. Whatever breaks that time removes the file.
type inForce struct {
	Bundle frost.Digest `json:"bundle"`
	Since  time.Time    `json:"since"`
	// Earlier is the time from which earlier bundles were in force with no break but their updates, if any were.
	Earlier time.Time `json:"earlier,omitzero"`
}

func (m Machine) inForcePath(agent clients.Agent) string { return m.answerPath(agent, "-in-force") }

func loadInForce(path string, id frost.Digest, now time.Time) (since time.Time, found bool) {
	var kept inForce
	if safefile.LoadState(path, inForceFormat, &kept) != nil || kept.Bundle != id || kept.Since.After(now) {
		return now, false
	}
	return kept.Since, true
}

// InForceSince returns since when a bundle has been in force in its root and in all the agents, as far
// as ccp has seen. Where that is not known, it is now.
func (m Machine) InForceSince(agents []clients.Agent, id frost.Digest, now time.Time) time.Time {
	latest, _ := loadInForce(home.InForce.In(m.Home), id, now)
	for _, agent := range agents {
		if since, _ := loadInForce(m.inForcePath(agent), id, now); since.After(latest) {
			latest = since
		}
	}
	return latest
}

// onlyUpdatedSince reports whether the bundle in the root has been updated since a time, and never repaired.
func (m Machine) onlyUpdatedSince(at time.Time) bool {
	var kept inForce
	err := safefile.LoadState(home.InForce.In(m.Home), inForceFormat, &kept)
	return err == nil && kept.Since.After(at) && !kept.Earlier.IsZero() && !kept.Earlier.After(at)
}

// NoteInForce ends the time in force in each place that has findings, and starts it in the others.
func (m Machine) NoteInForce(agents []clients.Agent, id frost.Digest, now time.Time, findings []frost.Finding) {
	note := func(path string, place frost.Place) {
		if slices.ContainsFunc(findings, func(f frost.Finding) bool { return f.Place == place }) {
			_ = os.Remove(path)
		} else {
			m.startInForce(path, id, now, nil)
		}
	}
	note(home.InForce.In(m.Home), frost.PlaceBundle)
	for i, agent := range agents {
		place := placeOf(agents, i)
		note(m.inForcePath(agent), place)
		if slices.ContainsFunc(findings, func(f frost.Finding) bool { return f.Place == place && isHookFinding(f) }) {
			m.noteHookLost(agent)
		}
	}
}

// noteApplied starts the time in force after [Machine.Apply], where it is not running.
func (m Machine) noteApplied(agents []clients.Agent, src *Source) {
	if src == nil {
		return
	}
	now := time.Now()
	m.startInForce(home.InForce.In(m.Home), src.Active.ID, now, nil)
	for _, agent := range agents {
		m.startInForce(m.inForcePath(agent), src.Active.ID, now, &agent)
	}
}

// startInForce leaves a time that is running as it is. Given an agent, it starts none
// while the agent's files keep it from running the hook.
func (m Machine) startInForce(path string, id frost.Digest, now time.Time, check *clients.Agent) {
	if _, running := loadInForce(path, id, time.Now()); running || check != nil && len(m.HookFaults(*check)) > 0 {
		return
	}
	counts.In(m.Home).Divide()
	var last inForce
	_ = safefile.LoadState(path, inForceFormat, &last) // after a break there is none
	// At worst the time starts later.
	_ = safefile.SaveState(path, inForceFormat, inForce{id, now, cmp.Or(last.Earlier, last.Since)})
}

// noteWrites ends the time in force in an agent, before a plan changes that agent.
func (m Machine) noteWrites(agent clients.Agent, p *plan.Plan) {
	if slices.ContainsFunc(p.Steps(), plan.Step.Writes) {
		_ = os.Remove(m.inForcePath(agent))
	}
}
