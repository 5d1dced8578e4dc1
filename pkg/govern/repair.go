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
	"ccp/pkg/enforce"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home"
	"ccp/pkg/home/bundle"
	"ccp/pkg/home/identity"
)

// repairFromDisk does as much of a failed pull as needs no server, since a blocked call tells the
// user to pull. It is a best effort: the pull's own error is the one to report. It reports whether
// it brought the agents up to date without a failure.
func (h *Host) repairFromDisk(ctx context.Context, o PullOptions, cause error) bool {
	// These refusals promise that nothing was changed, and name their own way out.
	if errors.Is(cause, bundle.ErrRollback) || errors.Is(cause, bundle.ErrFork) ||
		errors.Is(cause, bundle.ErrFloorLost) {
		return false
	}
	skipped := func(a clients.Agent) bool {
		return o.Only != nil && !o.Only(a) || len(o.Clients) > 0 && !slices.Contains(o.Clients, a.ID())
	}
	governed, err := h.machine.Agreed()
	if err != nil || ctx.Err() != nil || h.IsJob() {
		return false
	}
	for _, agent := range slices.DeleteFunc(all.Detected(h.machine.Env, ""), skipped) {
		isGoverned := slices.ContainsFunc(governed, func(a clients.Agent) bool { return a.Dir == agent.Dir })
		if isGoverned || len(h.machine.LeftoverFaults(agent)) == 0 {
			continue
		}
		if err := h.machine.RemoveLeftovers(ctx, agent); err != nil {
			o.User.Warnf("%s", fault.Describe(err))
		} else {
			o.User.Warnf("%s", h.machine.Unblocked(agent.Spec().Label))
		}
	}
	if len(governed) == 0 && !safefile.Exists(home.Bundles.In(h.home)) {
		return false // before the lock makes any file
	}
	unlock, err := h.lock(ctx)
	if err != nil {
		return false
	}
	defer unlock()
	src, repairs := h.reinstallKept(ctx)
	agreed, _ := h.machine.Agreed() // an uninstall may have had the lock first
	applied, err := h.machine.Apply(ctx, slices.DeleteFunc(agreed, skipped), src, frost.At(h.now()))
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
	return err == nil
}

// explainLocalOnly tells a user who is not enrolled, and whose own policy is in force, that they need no invite.
func (h *Host) explainLocalOnly(ctx context.Context, notEnrolled error) error {
	g, err := enforce.Load(ctx, h.machine.Env, nil)
	if err != nil || safefile.Exists(home.Bundles.In(h.home)) || len(g.Layers()) == 0 || g.Layers()[0].Len() == 0 {
		return notEnrolled
	}
	agents, _ := h.machine.Agreed()
	isFaulty := func(a clients.Agent) bool { return len(h.machine.HookFaults(a)) > 0 }
	if len(agents) == 0 || slices.ContainsFunc(agents, isFaulty) {
		return notEnrolled
	}
	return fault.Usage.Errorf("%w, so there is no bundle to pull", identity.ErrNotEnrolled).
		Hint("any repair is complete: your local policy is in force, and nothing more is needed for it").
		Hint("only if you want a company's bundle too, get an invite and run 'ccp enroll'")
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
