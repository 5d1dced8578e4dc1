package install

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home/installs"
	"ccp/pkg/plan"
)

// A Schedule runs ccp unattended.
type Schedule interface {
	Stop(context.Context) (found bool, err error)
	Remove(context.Context) ([]plan.Step, error)
	ForgetVariables() error
}

// A Removal is a finished uninstall.
type Removal struct {
	Steps    []plan.Step
	Stopped  bool              // there was a schedule, and it runs no more
	Schedule []plan.Step       // the removal of its files
	Grants   []installs.Record // whose tokens stay valid until the operator revokes them
}

// Uninstall removes what ccp wrote for the named clients, or for all and then the
// schedule too. It needs no server and no keyring. A file that cannot be edited
// does not stop the others, so there is a removal even beside an error. Where ccp's
// own records are damaged, it looks in the given agents' configs for entries that
// only it could have written.
func (in *Installer) Uninstall(ctx context.Context, clientIDs []string, agents []clients.Agent, schedule Schedule) (*Removal, error) {
	r, scheduled := &Removal{}, false
	if len(clientIDs) == 0 { // first, or a sync could put back what goes next
		var err error
		if scheduled, err = schedule.Stop(ctx); err != nil {
			in.User.Warnf("%s", fault.Describe(err))
		}
		r.Stopped = scheduled && err == nil
	}
	err := in.removeEntries(ctx, clientIDs, agents, r)
	if !scheduled {
		return r, err
	}
	steps, scheduleErr := schedule.Remove(ctx)
	for _, s := range slices.Concat(r.Steps, steps) {
		if s.Owner == plan.Schedule && s.Action == plan.Remove {
			r.Schedule = append(r.Schedule, s)
		}
	}
	r.Steps = slices.DeleteFunc(r.Steps, func(s plan.Step) bool { return s.Owner == plan.Schedule })
	return r, errors.Join(err, scheduleErr)
}

func (in *Installer) removeEntries(ctx context.Context, clientIDs []string, agents []clients.Agent, r *Removal) error {
	ledger, err := plan.Open(ctx, in.Home)
	if err != nil {
		return err
	}
	defer ledger.Close()
	m := rollout.Machine{Env: in.Env, Home: in.Home}
	errs := []error{m.Withdraw(clientIDs), m.Recover(ctx, ledger, agents)}
	for _, agent := range agents {
		if ledger.WasDamaged() {
			for _, it := range issued(agent, agent.Config.Path) {
				ledger.Reclaim(it)
			}
		}
		if path, err := agent.Config.StagedPath(); err == nil && clients.Exists(path) {
			errs = append(errs, os.Remove(path))
		}
	}
	chosen := plan.Of("", clientIDs...)
	for _, scope := range removalOrder(ledger.Owned(chosen), chosen) {
		p, err := ledger.Plan(scope, nil)
		if err == nil {
			err = p.Apply(ctx)
		}
		if errs = append(errs, err); err == nil {
			r.Steps = append(r.Steps, p.Steps()...)
		}
	}
	// A registered hook whose program is gone would block every tool call.
	if len(ledger.Records) == 0 && len(clientIDs) == 0 {
		errs = append(errs, m.RemoveProgram())
	}
	r.Grants, err = in.Grants().Drop(func(g installs.Record) bool {
		left := ledger.Owned(func(s plan.Slot) bool { return s.Owner == plan.Publisher && s.File.Path == g.Config })
		return len(left) == 0 && chosen(plan.Slot{Client: g.Agent.Client})
	})
	r.Grants = slices.DeleteFunc(r.Grants, func(g installs.Record) bool { return time.Now().After(g.Expires) })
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
