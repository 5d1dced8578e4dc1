package doctor

import (
	"context"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/check"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce"
	"ccp/pkg/policy"
)

const shownDenials = 5

// checkPolicy describes the policy, and lists what it denied last.
func (d *Doctor) checkPolicy(ctx context.Context, targets targets) (policy.Layers, []check.Result) {
	layers, problems := d.loadPolicy(ctx, targets)
	if slices.ContainsFunc(problems, check.Result.Failed) {
		return nil, problems
	}
	var results []check.Result
	for _, l := range layers {
		results = append(results, check.Policy.Is(check.OK, "the %s", enforce.DescribeLayer(l)))
		for _, void := range l.Void() {
			results = append(results, check.Policy.Is(check.Warn, "a pattern has no effect: %v", void))
		}
	}
	results = append(results, problems...)
	if results == nil {
		results = append(results, check.Policy.Is(check.Skip, "there is no policy"))
	}
	for _, e := range enforce.LastDenials(d.Home, shownDenials) {
		causes := slices.DeleteFunc([]string{string(e.Cause), e.Rule}, func(s string) bool { return s == "" })
		results = append(results, check.Policy.Is(check.OK, "denied %s at %s: %s",
			strings.TrimSpace(e.Server+" "+e.Tool), e.Time.Format(time.RFC3339), strings.Join(causes, "; ")))
	}
	for _, e := range enforce.LastAudited(d.Home, shownDenials) {
		results = append(results, check.Policy.Is(check.OK, "audit mode: would %s %s at %s: %s", e.Audit.Action,
			strings.TrimSpace(e.Server+" "+e.Tool), e.Time.Format(time.RFC3339), e.Audit.Rule))
	}
	return layers, results
}

// loadPolicy loads the policy as the hook does. Its problems leave calls unchecked, or block them all.
func (d *Doctor) loadPolicy(ctx context.Context, targets targets) (layers policy.Layers, problems []check.Result) {
	g, err := enforce.Load(ctx, d.Env, nil)
	if err != nil {
		failure := check.Policy.Failure(err, "run 'ccp pull'")
		return nil, []check.Result{failure.Means("every call is denied").Leading()}
	}
	layers = g.Layers()
	hasLocalRules := func(l *policy.Layer) bool { return l.Name() == enforce.LocalLayer && l.Len() > 0 }
	if slices.ContainsFunc(layers, hasLocalRules) {
		return layers, d.withoutHook(targets)
	}
	return layers, d.withoutRules(layers, targets)
}

// withoutRules warns of a hook that has nothing to enforce. What a bundle lacks is the governance check's to report.
func (d *Doctor) withoutRules(layers policy.Layers, targets targets) []check.Result {
	hasRules := slices.ContainsFunc(layers, func(l *policy.Layer) bool { return l.Len() > 0 })
	if hasRules || len(targets.agreed()) == 0 || d.hasCompany() {
		return nil
	}
	state, first := "is missing", "restore that file, or run"
	if len(layers) > 0 {
		state, first = "has no rules", "add rules to that file, or delete it and run"
	}
	r := check.Policy.Is(check.Warn, "the hook is registered, but %s %s, so no rule or mask of yours applies",
		enforce.LocalPath(d.Home), state)
	return []check.Result{r.Do("%s 'ccp policy enable' for the baseline", first).Leading()}
}

// withoutHook warns of each agent that has no hook to apply the local policy.
func (d *Doctor) withoutHook(targets targets) []check.Result {
	var results []check.Result
	for _, t := range targets {
		if t.governed || len(d.HookFaults(t.Agent)) == 0 {
			continue
		}
		r := check.Policy.Is(check.Warn,
			"the hook is not registered, so %s applies only to servers behind a gate", enforce.LocalPath(d.Home))
		r.Client = t.ID()
		results = append(results, r.Do("run 'ccp policy enable --client %s'", t.ID()))
	}
	return results
}

// deniedTools names each rule that denies some of a server's tools whatever the arguments.
func (c *checker) deniedTools(e entry, tools []string) []check.Result {
	var rules []policy.Source
	denied := map[policy.Source][]string{}
	for _, tool := range tools {
		if d, hidden := c.policy.Hidden(e.name, tool); hidden {
			if denied[d.Rule] == nil {
				rules = append(rules, d.Rule)
			}
			denied[d.Rule] = append(denied[d.Rule], tool)
		}
	}
	var results []check.Result
	for _, rule := range rules {
		r := check.Policy.Is(check.OK, "the rule at %v denies %s", rule, ui.Some(denied[rule], 5))
		if e.gated {
			r.Detail += ", which its gate hides"
		}
		results = append(results, r)
	}
	return results
}
