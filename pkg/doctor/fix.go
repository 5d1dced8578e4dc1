package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/govern"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/plan"
)

// A repair is one automatic remedy. Checks that call for the same repair have equal values.
type repair struct {
	fault.Remedy
	client, server string // what the check was about, for the kinds that need it
}

func repairFor(r check.Result) repair {
	switch r.Fix.Repair {
	case fault.RegisterHook, fault.RemoveHook:
		return repair{Remedy: r.Fix, client: r.Client}
	case fault.MakeOptional:
		return repair{r.Fix, r.Client, r.Server}
	}
	return repair{Remedy: r.Fix}
}

// repairAll makes the repairs that out's checks call for, in the targets alone, and reports whether it
// tried a new one. One that fails or is declined is a warning, and the next checks show its cause again.
func (d *Doctor) repairAll(ctx context.Context, targets targets, out *Outcome) bool {
	before := len(out.tried)
	// A dead hook goes first: once a gate's repair has put ccp's copy back, it would look alive.
	deadHooks := slices.DeleteFunc(slices.Clone(out.Checks), func(r check.Result) bool {
		return r.Fix.Repair != fault.RemoveHook
	})
	for _, result := range append(deadHooks, out.Checks...) {
		r := repairFor(result)
		// Replacing the user's own server is no safe repair, so it is left to 'ccp pull'.
		if !r.Automatic() || r.Repair == fault.ReplaceServer || slices.Contains(out.tried, r) || ctx.Err() != nil {
			continue
		}
		out.tried = append(out.tried, r)
		done, err := d.repair(ctx, r, targets, out)
		if err != nil {
			d.User.Warnf("not repaired: %s", fault.Describe(err))
			continue
		}
		out.Fixed = append(out.Fixed, done)
	}
	return len(out.tried) > before
}

// repair makes one repair, and says what it was.
func (d *Doctor) repair(ctx context.Context, r repair, targets targets, out *Outcome) (string, error) {
	switch r.Repair {
	case fault.MakePrivate:
		return "made " + r.Path + " private", plan.MakePrivate(r.Path)
	case fault.CopyProgram:
		m := rollout.Machine{Env: d.Env, Home: r.Path}
		return "copied ccp to " + m.Hook().Program, m.PlaceProgram()
	case fault.Pull:
		return "pulled the bundle", d.pull(ctx, targets, out)
	case fault.RegisterHook:
		return "registered the hook in " + r.client, d.registerHook(ctx, r.client, targets, out)
	case fault.RemoveHook:
		return d.Unblocked(r.client), d.removeLeftovers(ctx, r.client, targets)
	case fault.RebuildLedger:
		return "rebuilt the ledger", d.rebuildLedger(ctx, targets)
	case fault.Reschedule:
		_, err := d.Host.Schedule(ctx, nil)
		return "restored the schedule", err
	case fault.MakeOptional:
		return "set required = false for " + r.server + " in " + r.Path, d.makeOptional(ctx, r, targets)
	}
	return "", fault.Failed.Errorf("doctor does not make this repair").Fix(r.Remedy)
}

func (d *Doctor) pull(ctx context.Context, targets targets, out *Outcome) error {
	pulled, err := d.Host.Pull(ctx, govern.PullOptions{User: d.User, Only: targets.has})
	if pulled != nil {
		out.noteAside(pulled.Aside)
		out.noteSteps(pulled.Steps)
	}
	return err
}

// registerHook needs no server, unlike a pull.
func (d *Doctor) registerHook(ctx context.Context, id string, targets targets, out *Outcome) error {
	choice, err := d.Choose(nil, false)
	if err != nil {
		return err
	}
	choice.Agents = slices.DeleteFunc(choice.Agents, func(a clients.Agent) bool {
		return a.ID() != id || !targets.has(a)
	})
	if err := choice.Consent(ctx, d.User); err != nil {
		return err
	}
	if len(choice.Agents) == 0 {
		return fmt.Errorf("the hook in %s needs your consent", id)
	}
	applied, err := d.Apply(ctx, choice.Agents, nil, frost.At(time.Now()))
	out.noteSteps(applied.Steps)
	if err != nil {
		return err
	}
	return d.Remember(choice, d.User)
}

func (d *Doctor) rebuildLedger(ctx context.Context, targets targets) error {
	ledger, err := plan.Open(ctx, d.Home)
	if err != nil {
		return err
	}
	defer ledger.Close()
	return d.Recover(ctx, ledger, targets.agreed())
}

func (d *Doctor) makeOptional(ctx context.Context, r repair, targets targets) error {
	i := slices.IndexFunc(targets, func(t target) bool { return t.ID() == r.client && t.Config.Path == r.Path })
	if i < 0 {
		return fault.Failed.Errorf("%s is not your own config", r.Path).
			Hint("set required = false for %s there yourself", r.server)
	}
	agent := targets[i]
	const question = "%s is failing and keeps %s from starting. " +
		"Set required = false, so that it starts without that server?"
	if err := d.User.Confirm(ctx, question, r.server, agent.Spec().Label); err != nil {
		return err
	}
	ledger, err := plan.Open(ctx, d.Home)
	if err != nil {
		return err
	}
	defer ledger.Close()
	return ledger.Amend(ctx, agent.Config, append(agent.Spec().Dialect.At(r.server), "required"), false)
}

func (o *Outcome) noteSteps(steps []plan.Step) {
	for _, s := range steps {
		o.noteAside(s.Aside)
	}
}

func (o *Outcome) noteAside(path string) {
	if path != "" && !slices.Contains(o.SetAside, path) {
		o.SetAside = append(o.SetAside, path)
	}
}
