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

// policy loads the policy as the hook does, and recounts what it denied last.
func (d *Doctor) policy(ctx context.Context, patients []patient) (policy.Layers, []check.Result) {
	g, err := enforce.Load(ctx, d.Env, nil)
	if err != nil {
		r := check.Policy.Failure(err, "run 'ccp pull'")
		r.Detail = "every call is denied: " + r.Detail
		return nil, []check.Result{r}
	}
	var results []check.Result
	for _, l := range g.Layers() {
		results = append(results, check.Policy.Is(check.OK, "the %s policy loads, with %s", l.Name(), ui.Count(l.Len(), "rule")))
		for _, p := range patients {
			if l.Name() == enforce.LocalLayer && l.Len() > 0 && !p.governed && len(d.HookFaults(p.Agent)) > 0 {
				r := check.Policy.Is(check.Warn, "the hook is not registered, so %s binds only servers behind a gate", enforce.LocalPath(d.Home)).
					Do("run 'ccp policy enable --client %s'", p.ID())
				r.Client = p.ID()
				results = append(results, r)
			}
		}
	}
	if results == nil {
		results = append(results, check.Policy.Is(check.Skip, "there is no policy"))
	}
	for _, e := range enforce.LastDenials(d.Home, shownDenials) {
		causes := slices.DeleteFunc([]string{string(e.Cause), e.Rule}, func(s string) bool { return s == "" })
		results = append(results, check.Policy.Is(check.OK, "denied %s at %s: %s",
			strings.TrimSpace(e.Server+" "+e.Tool), e.Time.Format(time.RFC3339), strings.Join(causes, "; ")))
	}
	return g.Layers(), results
}
