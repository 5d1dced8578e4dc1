package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/plan"
)

// Fix makes the repairs that results call for, and says what it did. One that
// fails or is declined is a warning, and the next run shows its cause again.
func (d *Doctor) Fix(ctx context.Context, results []check.Result, user rollout.User) []string {
	done, tried := []string{}, map[string]bool{}
	for _, r := range results {
		if !r.Fix.Automatic() || r.Fix.Repair == fault.ReplaceServer {
			continue
		}
		what, repair := d.repair(r, user)
		if tried[what] {
			continue
		}
		if tried[what] = true; ctx.Err() != nil {
			break
		}
		if err := repair(ctx); err != nil {
			user.Warnf("not repaired: %v", err)
		} else {
			done = append(done, what)
		}
	}
	return done
}

func (d *Doctor) repair(r check.Result, user rollout.User) (what string, run func(context.Context) error) {
	switch r.Fix.Repair {
	case fault.MakePrivate:
		return "made " + r.Fix.Path + " private", func(context.Context) error { return plan.MakePrivate(r.Fix.Path) }
	case fault.Pull:
		return "pulled the bundle", d.Pull
	case fault.CopyProgram:
		m := rollout.Machine{Env: d.Env, Home: r.Fix.Path}
		return "copied ccp to " + m.Hook().Program, func(context.Context) error { return m.PlaceProgram() }
	case fault.RegisterHook:
		return "registered the hook in " + r.Client, func(ctx context.Context) error { return d.register(ctx, r.Client, user) }
	}
	return fmt.Sprintf("set required = false for %s in %s", r.Server, r.Fix.Path), func(ctx context.Context) error { return d.lift(ctx, r, user) }
}

// register needs no server, unlike a pull.
func (d *Doctor) register(ctx context.Context, id string, user rollout.User) error {
	choice, err := d.Choose(nil, false)
	if err != nil {
		return err
	}
	choice.Agents = slices.DeleteFunc(choice.Agents, func(a clients.Agent) bool { return a.ID() != id })
	if err := choice.Consent(ctx, user); err != nil {
		return err
	}
	if len(choice.Agents) == 0 {
		return fmt.Errorf("the hook in %s needs your consent", id)
	}
	if _, err := d.Apply(ctx, choice.Agents, nil, frost.At(time.Now())); err != nil {
		return err
	}
	return d.Remember(choice)
}

func (d *Doctor) lift(ctx context.Context, r check.Result, user rollout.User) error {
	agents, err := all.Named(d.Env, []string{r.Client}, "")
	if err != nil {
		return err
	}
	agent := agents[0]
	if r.Fix.Path != agent.Config.Path {
		return fmt.Errorf("%s is not your own config: set required = false for %s there yourself", r.Fix.Path, r.Server)
	}
	if err := user.Confirm(ctx, "%s is failing and keeps %s from starting. Set required = false, so that it starts without that server?", r.Server, agent.Spec().Label); err != nil {
		return err
	}
	ledger, err := plan.Open(ctx, d.Home)
	if err != nil {
		return err
	}
	defer ledger.Close()
	return ledger.Amend(ctx, agent.Config, append(agent.Spec().Dialect.At(r.Server), "required"), false)
}
