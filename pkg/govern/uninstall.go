package govern

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home/counts"
	"ccp/pkg/home/identity"
	"ccp/pkg/home/installs"
	"ccp/pkg/plan"
)

// UninstallOptions adjust [Host.Uninstall].
type UninstallOptions struct {
	// Clients names the agents to remove ccp from. With none it is all, and the schedule too.
	Clients []string
	// Purge also forgets what ccp keeps in CCP_HOME, except for the user's own files.
	Purge bool
}

// Uninstalled is the outcome of [Host.Uninstall].
type Uninstalled struct {
	Steps         []plan.Step // in the agents
	Schedule      Unscheduled
	ScheduleSteps []plan.Step       // the removal of its files
	Installs      []installs.Record // whose tokens stay valid until the operator revokes them
	Aside         []string          // the agents' folders of set-aside files, which stay
	Shared        []error           // says where entries stay, because another home uses them
	Unhooked      []string          // the labels of the agents that lost the hook
	Purged        *Purged           // nil unless a purge was finished
	// Reported says that the server now shows the machine as uninstalled. ReportErr is why it does not.
	Reported  bool
	ReportErr error
}

// Uninstall removes what ccp wrote, and nothing else. It tells the server if it can,
// and needs neither that nor the keyring.
// A file that cannot be edited does not stop the others, so there is an outcome even
// beside an error. It does stop a purge, which would forget what is left to remove.
func (h *Host) Uninstall(ctx context.Context, o UninstallOptions) (*Uninstalled, error) {
	if o.Purge && len(o.Clients) > 0 {
		return nil, fault.Usage.Errorf("--purge forgets what all agents share").Hint("leave out --client or --purge")
	}
	agents, err := all.Named(h.machine.Env, o.Clients, "")
	if err != nil {
		return nil, err
	}
	unlock, err := h.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	out := &Uninstalled{}
	// In a copy of a home, the timer, the keyring's items, the sign-ins and the enrolment are the original's.
	ledger, err := plan.Read(h.home)
	isCopy := err == nil && ledger.Copied
	if len(o.Clients) == 0 {
		agents = all.Detected(h.machine.Env, "")
		h.stopUpdateCheck()
	}
	if len(o.Clients) == 0 && !isCopy {
		out.Schedule.Found, out.Schedule.StopErr = h.scheduler().Stop(ctx)
	}
	governed, _ := h.machine.Agreed() // removeEntries meets the same error
	err = h.removeEntries(ctx, o.Clients, agents, out)
	h.machine.NoteUninstalled(governed)
	if out.Schedule.Found {
		steps, scheduleErr := h.scheduler().Remove(ctx)
		err = fault.Join(err, scheduleErr)
		out.ScheduleSteps = slices.DeleteFunc(slices.Concat(out.Steps, steps), func(s plan.Step) bool {
			return s.Owner != plan.Schedule || s.Action != plan.Remove
		})
		out.Steps = slices.DeleteFunc(out.Steps, func(s plan.Step) bool { return s.Owner == plan.Schedule })
	}
	out.Aside = asideDirs(agents, out.Steps)
	// From a folder that other homes use, only the file that names this one was removed.
	out.Steps = slices.DeleteFunc(out.Steps, func(s plan.Step) bool {
		return len(out.Shared) > 0 && s.Owner == plan.Hook && s.IsTree() && safefile.Exists(s.File.Path)
	})
	for _, c := range all.Clients() {
		if slices.ContainsFunc(out.Steps, func(s plan.Step) bool {
			return s.Owner == plan.Hook && s.Client == c.Spec().ID && s.Action == plan.Remove
		}) {
			out.Unhooked = append(out.Unhooked, c.Spec().Label)
		}
	}
	if fault.CodeOf(err) == fault.Usage && len(out.Steps)+len(out.ScheduleSteps) > 0 {
		// That exit code would say that nothing was changed.
		err = fault.Failed.Errorf("ccp was only partly removed: %w", err)
	}
	if len(o.Clients) == 0 && !isCopy && !h.IsJob() { // other jobs go on using a job's identity
		out.Reported, out.ReportErr = h.reportUninstall(ctx)
	}
	if err == nil && o.Purge {
		out.Purged, err = h.purge(ctx, isCopy)
	}
	return out, err
}

// asideDirs returns the set-aside folders of these agents, and of any other that the steps changed.
func asideDirs(agents []clients.Agent, steps []plan.Step) []string {
	var dirs []string
	for _, agent := range agents {
		dirs = append(dirs, plan.AsideDir(agent.Dir))
	}
	for _, s := range steps {
		if s.Home != "" {
			dirs = append(dirs, plan.AsideDir(s.Home))
		}
	}
	slices.Sort(dirs)
	return slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool { return !safefile.Exists(dir) })
}

// reportTimeout is how long an uninstall waits for the keyring and the server together.
const reportTimeout = 3 * time.Second

// reportUninstall sends a last attestation, if the machine is enrolled. Any later one outdates it.
func (h *Host) reportUninstall(ctx context.Context) (bool, error) {
	e, err := h.enrolment()
	if errors.Is(err, identity.ErrNotEnrolled) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	key, err := h.identity.Key(ctx)
	if err != nil {
		return false, err
	}
	a := newAttestation(e)
	a.Time, a.Uninstalled = frost.At(h.now()), true
	_, _, err = h.sendCounted(ctx, h.dial(e.Server), key, a, counts.In(h.home).Report())
	if ctx.Err() != nil && err != nil {
		err = fmt.Errorf("%s gave no answer in %s", e.Server, reportTimeout)
	}
	return err == nil, err
}

// removeEntries empties the ledger of these clients' entries. If the ledger is damaged,
// it looks in the agents' configs for entries that only ccp could have written.
func (h *Host) removeEntries(ctx context.Context, clientIDs []string, agents []clients.Agent, out *Uninstalled) error {
	ledger, err := plan.Open(ctx, h.home)
	if err != nil {
		return err
	}
	defer ledger.Close()
	errs := []error{h.machine.Withdraw(clientIDs), h.machine.Recover(ctx, ledger, agents)}
	for _, agent := range agents {
		if ledger.WasDamaged() {
			for _, item := range rollout.IssuedItems(agent, agent.Config.Path) {
				ledger.Reclaim(item)
			}
		}
		if path, err := agent.Config.StagedPath(); err == nil && safefile.Exists(path) {
			errs = append(errs, os.Remove(path))
		}
	}
	out.Shared, err = h.machine.PrepareUninstall(ledger, agents)
	if err != nil {
		return err
	}
	chosen := plan.Of("", clientIDs...)
	for _, scope := range removalOrder(ledger.Owned(chosen), chosen) {
		p, err := ledger.Plan(scope, nil)
		if err == nil {
			err = p.Apply(ctx)
		}
		if err == nil {
			out.Steps = append(out.Steps, p.Steps()...)
		}
		errs = append(errs, err)
	}
	// A registered hook whose program is gone would block every tool call.
	if len(ledger.Records) == 0 && len(clientIDs) == 0 {
		errs = append(errs, h.machine.RemoveProgram())
	}
	dropped, err := installs.Store{Home: h.home}.Drop(func(r installs.Record) bool {
		left := ledger.Owned(func(s plan.Slot) bool { return s.Owner == plan.Publisher && s.File.Path == r.Config })
		return len(left) == 0 && chosen(plan.Slot{Client: r.Agent.Client})
	})
	out.Installs = slices.DeleteFunc(dropped, func(r installs.Record) bool { return h.now().After(r.Expires) })
	return errors.Join(append(errs, err)...)
}

// removalOrder returns one scope per document, those with a hook first, and then
// one for all folders, since a config may refer to them.
func removalOrder(records []plan.Record, chosen plan.Scope) []plan.Scope {
	var paths []string
	for _, hook := range []bool{true, false} {
		for _, r := range records {
			if (r.Owner == plan.Hook) == hook && !r.IsTree() && !slices.Contains(paths, r.File.Path) {
				paths = append(paths, r.File.Path)
			}
		}
	}
	var scopes []plan.Scope
	for _, path := range paths {
		scopes = append(scopes, func(s plan.Slot) bool { return chosen(s) && s.File.Path == path })
	}
	return append(scopes, func(s plan.Slot) bool { return chosen(s) && s.IsTree() })
}
