package govern

import (
	"context"
	"errors"
	"slices"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home"
	"ccp/pkg/home/bundle"
)

// repairFromDisk does as much of a failed pull as needs no server, since a blocked call tells the
// user to pull. It is a best effort: the pull's own error is the one to report.
func (h *Host) repairFromDisk(ctx context.Context, o PullOptions, cause error) {
	// These refusals promise that nothing was changed, and name their own way out.
	if errors.Is(cause, bundle.ErrRollback) || errors.Is(cause, bundle.ErrFork) ||
		errors.Is(cause, bundle.ErrFloorLost) {
		return
	}
	skipped := func(a clients.Agent) bool {
		return o.Only != nil && !o.Only(a) || len(o.Clients) > 0 && !slices.Contains(o.Clients, a.ID())
	}
	governed, err := h.machine.Agreed()
	if err != nil || ctx.Err() != nil || h.IsJob() {
		return
	}
	for _, agent := range slices.DeleteFunc(all.Detected(h.machine.Env, ""), skipped) {
		isGoverned := slices.ContainsFunc(governed, func(a clients.Agent) bool { return a.Dir == agent.Dir })
		if isGoverned || len(h.machine.LeftoverFaults(agent)) == 0 {
			continue
		}
		if err := h.machine.RemoveLeftovers(ctx, agent); err != nil {
			o.User.Warnf("%s", fault.Describe(err))
		} else {
			o.User.Warnf("unblocked %s, which is not governed here; %s",
				agent.Spec().Label, rollout.RestartAdvice(agent.Spec().Label))
		}
	}
	if len(governed) == 0 && !safefile.Exists(home.Bundles.In(h.home)) {
		return // before the lock makes any file
	}
	unlock, err := h.lock(ctx)
	if err != nil {
		return
	}
	defer unlock()
	src, repairs := h.reinstallKept(ctx)
	agreed, _ := h.machine.Agreed() // an uninstall may have had the lock first
	applied, _ := h.machine.Apply(ctx, slices.DeleteFunc(agreed, skipped), src, frost.At(h.now()))
	for _, notice := range applied.Notices {
		o.User.Warnf("%s", notice)
	}
	repairs = append(repairs, applied.Repairs...)
	if len(repairs) > 0 {
		o.User.Notef("Made %s from what is on this machine.", ui.Count(len(repairs), "repair"))
	}
	for _, r := range repairs {
		o.User.Notef("  repaired %s in %s", r.Path, r.Place)
	}
}

// reinstallKept repairs the installed bundle from its signed manifest. The source is nil if it cannot.
func (h *Host) reinstallKept(ctx context.Context) (*rollout.Source, []frost.Repair) {
	e, err := h.enrolment()
	if err != nil {
		return nil, nil
	}
	if e.FromSpare {
		_ = h.identity.Save(e) // the spare serves meanwhile
	}
	offer, err := h.bundles.Kept(e.Trust, e.Channel, frost.At(h.now()))
	if err != nil {
		return nil, nil
	}
	change, err := h.bundles.Install(ctx, offer)
	if err != nil {
		return nil, nil
	}
	return &rollout.Source{Active: change.Active, Bundle: offer.Bundle}, change.Repairs
}
