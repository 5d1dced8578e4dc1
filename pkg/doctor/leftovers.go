package doctor

import (
	"context"

	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
)

// checkLeftovers finds the entries that block an agent which is not governed here.
func (d *Doctor) checkLeftovers(targets targets) []check.Result {
	var results []check.Result
	for _, t := range targets {
		if t.governed {
			continue
		}
		for _, f := range append(t.AdminFaults(), d.LeftoverFaults(t.Agent)...) {
			r := check.Hook.Is(check.Fail, "every call is blocked: %s (%s)", f.Detail, f.File).With(f.Fix)
			r.Client = t.ID()
			results = append(results, r)
		}
	}
	return results
}

func (d *Doctor) removeLeftovers(ctx context.Context, id string, targets targets) error {
	var errs []error
	for _, t := range targets {
		if t.ID() == id && !t.governed {
			errs = append(errs, d.RemoveLeftovers(ctx, t.Agent))
		}
	}
	return fault.Join(errs...)
}
