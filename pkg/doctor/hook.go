package doctor

import (
	"context"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/plan"
)

// checkHook says whether a governed agent runs the hook and loads the skills, and whether the hook is in use.
// It never relies on an earlier answer, so it also sees a change that leaves no trace in a file.
func (d *Doctor) checkHook(ctx context.Context, ledger *plan.Ledger, agent clients.Agent) ([]check.Result, bool) {
	when := rollout.AskAgain
	if d.NoProbe {
		when = rollout.AskNever
	}
	c, label := d.CheckAgent(ctx, ledger, agent, when), agent.Spec().Label
	var results []check.Result
	for _, f := range c.Faults {
		results = append(results,
			check.Hook.Is(check.Fail, "the hook will not fire: %s (%s)", f.Detail, f.File).With(f.Fix))
	}
	switch {
	case len(c.Faults) > 0:
	case c.Asked:
		results = append(results, check.Hook.Is(check.OK, "%s itself says that it runs the hook", label))
	default:
		results = append(results, check.Hook.Is(check.OK, "the agent's files say that it runs the hook"))
	}
	if c.Reason == frost.NoAnswer {
		r := check.Hook.Is(check.Skip, "%s did not say whether it runs the hook", label)
		r.Said = c.Said
		results = append(results, r)
	}
	for _, name := range c.Unloaded {
		results = append(results, check.Hook.Is(check.Fail, "%s itself does not load the skill %s", label, name).
			With(rollout.LoadSkill(agent)))
	}
	for i := range results {
		if c.Asked {
			results[i].Basis = check.AgentAnswer
		}
	}
	for _, complaint := range c.Complaints {
		results = append(results, complaint.Warning(label))
	}
	return results, len(c.Faults) == 0
}
