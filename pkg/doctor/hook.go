package doctor

import (
	"cmp"
	"context"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/plan"
)

// checkHook says whether a governed agent runs the hook and loads the skills, and whether the hook is in use.
// It never relies on an earlier answer, so it also sees a change that leaves no trace in a file.
func (d *Doctor) checkHook(ctx context.Context, ledger *plan.Ledger, t target) ([]check.Result, bool) {
	agent, when := t.Agent, rollout.AskAgain
	if d.NoProbe {
		when = rollout.AskNever
	}
	c, label := d.CheckAgent(ctx, ledger, agent, when), agent.Spec().Label
	var results []check.Result
	for _, f := range c.Faults {
		effect := "will not fire"
		if f.Code == clients.HookProgram { // the agent still runs the entry, which then has no answer
			effect = "cannot decide calls"
		}
		r := check.Hook.Is(check.Fail, "the hook %s: %s (%s)", effect, f.Detail, f.File).With(f.Fix)
		r.Fix.Consent = r.Fix.Repair == fault.RegisterHook && !t.agreed && d.IsEnrolled()
		results = append(results, r)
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
	return slices.Concat(results, d.offOnceTrusted(agent, c.Faults), otherHooks(agent)), len(c.Faults) == 0
}

// offOnceTrusted warns of the working directory's switches that apply only once the agent trusts it.
func (d *Doctor) offOnceTrusted(agent clients.Agent, reported []clients.HookFault) (results []check.Result) {
	variable := agent.Spec().TrustVar
	if variable == "" {
		return nil
	}
	known := slices.Concat(reported, d.HookFaults(agent))
	for _, f := range d.HookFaults(agent.In(clients.Folder{Dir: agent.Env.Dir, Trusting: variable})) {
		if !slices.Contains(known, f) {
			results = append(results, check.Hook.Is(check.Warn,
				"the hook will not fire here once you trust this folder or set %s: %s (%s)",
				variable, f.Detail, f.File).With(f.Fix))
		}
	}
	return results
}

// otherHooks warns of each hook that could change a call that ccp has allowed. Most hooks change none, so none fails.
func otherHooks(agent clients.Agent) (results []check.Result) {
	rewriter, ok := agent.Client.(clients.Rewriter)
	if !ok {
		return nil
	}
	for _, h := range slices.Compact(rewriter.OtherHooks(agent)) {
		results = append(results, check.Hook.Is(check.Warn,
			"another hook can change a call after ccp has allowed it: %s (%s:%d)",
			cmp.Or(clients.Brief(h.Program), "a command or URL"), h.File, h.Line).
			Do("check that it changes no call into one that the rules deny, or remove it"))
	}
	return results
}
