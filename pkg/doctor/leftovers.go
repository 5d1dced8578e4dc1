package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/enforce"
	"ccp/pkg/home/bundle"
)

// checkLeftovers finds the entries that block an agent which is not governed here, or only seem to guard it.
func (d *Doctor) checkLeftovers(targets targets) []check.Result {
	var results []check.Result
	for _, t := range targets {
		results = append(results, d.checkAdminEntry(t.Agent)...)
		if t.governed {
			continue
		}
		for _, f := range append(t.AdminFaults(), d.LeftoverFaults(t.Agent)...) {
			r := check.Hook.Is(check.Fail, "every call is blocked: %s (%s)", f.Detail, f.File).With(f.Fix).Leading()
			r.Client = t.ID()
			results = append(results, r)
		}
	}
	return results
}

// checkAdminEntry reports an admin's entry that has no bundle to enforce.
func (d *Doctor) checkAdminEntry(agent clients.Agent) []check.Result {
	entries := agent.AdminHooks()
	if len(entries) == 0 {
		return nil
	}
	ccpHome, err := agent.GoverningHome()
	ccpHome = cmp.Or(entries[0].Home, ccpHome)
	if _, noBundle := bundle.In(ccpHome).Active(); err != nil || !errors.Is(noBundle, bundle.ErrNone) {
		return nil // any damage is another check's to report
	}
	cause := enforce.NoBundle(ccpHome)
	fix := strings.Join(fault.Hints(cause), "; ")
	r := check.Hook.Is(check.Fail, "the admin's entry runs with no policy, because %v (%s)", cause, entries[0].File).
		Do("%s; the admin can close this gap with 'ccp admin-entry %s %s'",
			fix, agent.ID(), clients.RequireEnrolmentFlag)
	if i := slices.IndexFunc(entries, func(h clients.AdminHook) bool { return h.RequireEnrolment }); i >= 0 {
		r = check.Hook.Is(check.Fail, "the admin's entry denies every call, because %v (%s)", cause, entries[i].File).
			Do("%s", fix)
	}
	r.Client = agent.ID()
	return []check.Result{r}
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
