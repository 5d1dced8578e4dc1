package rollout

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/home/bundle"
)

const (
	hookRecordFormat = 1
	// hookCodes starts the code of each fault that keeps an agent from running the hook.
	hookCodes = frost.CodePrefixCCP + "hook_"
)

// A hookRecord exists for each agent of an enrolled machine that has had the hook. The ledger cannot tell
// a hook that comes back from a new one: an uninstall empties it, and it knows nothing of the user's switches.
type hookRecord struct {
	Lost *frost.Repair `json:"lost,omitempty"` // what to report once the hook is back
}

// loadHookRecord takes a damaged record for that of an agent which has had the hook.
func (m Machine) loadHookRecord(agent clients.Agent) (r hookRecord, exists bool) {
	err := safefile.LoadState(m.answerPath(agent, "-hook"), hookRecordFormat, &r)
	return r, !errors.Is(err, fs.ErrNotExist)
}

func (m Machine) saveHookRecord(agent clients.Agent, r hookRecord) error {
	return safefile.SaveState(m.answerPath(agent, "-hook"), hookRecordFormat, r)
}

// hookLoss says why an agent's files keep it from running the hook, or is nil.
func (m Machine) hookLoss(agent clients.Agent) *frost.Repair {
	faults := m.HookFaults(agent)
	if len(faults) == 0 {
		return nil
	}
	return &frost.Repair{Code: faults[0].Code, Path: reportPath(agent, faults[0].File)}
}

// reportReturn adds a loss that has ended to the history, which also ends the time in force.
func (m Machine) reportReturn(loss frost.Repair, place frost.Place, now frost.Time) (frost.Repair, error) {
	loss.Time, loss.Place, loss.Hook = now, place, true
	return loss, bundle.In(m.Home).AddHistory([]frost.Repair{loss})
}

// registerAndRecord registers the hook, and reports its return to an agent that has had it.
// loss is what the agent lacked before anything was written.
func (m Machine) registerAndRecord(ctx context.Context, t agentRun, loss *frost.Repair) error {
	if !m.IsEnrolled() {
		return m.registerHook(ctx, t)
	}
	_, hadHook := m.loadHookRecord(t.agent)
	if err := m.registerHook(ctx, t); err != nil {
		return err
	}
	if hadHook && loss == nil || m.hookLoss(t.agent) != nil {
		return nil
	}
	covers := func(r frost.Repair) bool { // all agents share the program
		return r.Hook && r.Place == t.place || r.Code == CodeProgram && loss.Code == CodeProgram
	}
	if hadHook && !slices.ContainsFunc(t.out.Repairs, covers) {
		repair, err := m.reportReturn(*loss, t.place, t.now)
		if err != nil {
			return err
		}
		t.out.Repairs = append(t.out.Repairs, repair)
	}
	return m.saveHookRecord(t.agent, hookRecord{})
}

// NoteUninstalled records which of the governed agents an uninstall has left without the hook.
func (m Machine) NoteUninstalled(governed []clients.Agent) {
	if !m.IsEnrolled() {
		return
	}
	for _, agent := range governed {
		if loss := m.hookLoss(agent); loss != nil {
			_ = m.saveHookRecord(agent, hookRecord{loss}) // a full disk must not stop an uninstall
		}
	}
}

// NoteHooks records which agents lack the hook, by an attestation's notes. It reports
// each hook that has come back with no pull, as when the user switched it on again.
func (m Machine) NoteHooks(agents []clients.Agent, notes []frost.Finding, now frost.Time) error {
	if !m.IsEnrolled() {
		return nil
	}
	var errs []error
	for i, agent := range agents {
		place := placeOf(agents, i)
		record, hadHook := m.loadHookRecord(agent)
		at := slices.IndexFunc(notes, func(f frost.Finding) bool { return f.Place == place && isHookFinding(f) })
		var err error
		switch {
		case at >= 0 && hadHook && record.Lost == nil:
			err = m.saveHookRecord(agent, hookRecord{&frost.Repair{Code: notes[at].Code, Path: notes[at].Path}})
		case at < 0 && record.Lost != nil:
			if _, err = m.reportReturn(*record.Lost, place, now); err == nil {
				err = m.saveHookRecord(agent, hookRecord{})
			}
		case at < 0 && !hadHook:
			err = m.saveHookRecord(agent, hookRecord{})
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func isHookFinding(f frost.Finding) bool { return strings.HasPrefix(string(f.Code), hookCodes) }
