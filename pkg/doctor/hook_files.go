package doctor

import (
	"context"
	"slices"
	"sync"

	"ccp/pkg/base/check"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/plan"
)

// HookProblems returns doctor's reasons why an agent's calls go unchecked, or are all blocked, as far as
// files show them. It starts no program and opens no connection.
func HookProblems(ctx context.Context, m rollout.Machine, ledger *plan.Ledger) ([]check.Result, error) {
	d := Doctor{Options: Options{NoProbe: true}, Machine: m}
	targets, err := d.findTargets(nil)
	if err != nil {
		return nil, err
	}
	found := make([][]check.Result, len(targets))
	var wg sync.WaitGroup
	for i, t := range targets {
		if t.governed {
			wg.Go(func() {
				results, _ := d.checkHook(ctx, ledger, t)
				found[i] = label(t.Agent, slices.DeleteFunc(results, func(r check.Result) bool { return !r.Failed() }))
			})
		}
	}
	leftovers := d.checkLeftovers(targets)
	_, inPolicy := d.loadPolicy(ctx, targets)
	wg.Wait()
	return slices.Concat(slices.Concat(found...), leftovers, inPolicy), nil
}
