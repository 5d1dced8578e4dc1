package govern

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/home/identity"
)

// silence is how long a machine may go without a receipt before doctor remarks on it.
const silence = 7 * 24 * time.Hour

// Checks is doctor's governance layer. It repairs nothing and sends no attestation.
func (h *Host) Checks(ctx context.Context, agents []clients.Agent) []check.Result {
	start := time.Now()
	in, err := h.Inspect(ctx, agents)
	switch {
	case errors.Is(err, identity.ErrNotEnrolled):
		return []check.Result{check.Governance.Is(check.Skip, "this machine is not enrolled with a ccpd")}
	case err != nil:
		return []check.Result{check.Governance.Failure(err, "run 'ccp enroll' again")}
	}
	results := slices.Concat(h.checkStanding(ctx, in), checkBundle(in), h.checkSync(h.Status()))
	results[0].Took = time.Since(start)
	return results
}

func pullFixes(r check.Result) check.Result {
	return r.With(fault.Remedy{Repair: fault.Pull})
}

// checkStanding finds out whether this machine could attest now.
func (h *Host) checkStanding(ctx context.Context, in *Inspection) []check.Result {
	var results []check.Result
	if in.KeyErr != nil {
		results = append(results, check.Governance.Failure(in.KeyErr, "ask the operator for an invite, and run 'ccp enroll'"))
	}
	if in.ServerErr != nil && !errors.Is(in.ServerErr, ErrNothingPublished) {
		r := check.Governance.Failure(in.ServerErr, "tell the ccpd's operator")
		if fault.CodeOf(in.ServerErr) == fault.Unreachable {
			r.Detail = "ccpd cannot be reached, so this machine gets no updates and gives no evidence, though its rules stay in force: " + r.Detail
		}
		results = append(results, r)
	}
	if len(results) > 0 {
		return results
	}
	// The one request that shows a revocation or a wrong clock without attesting.
	e, err := h.enrolled(ctx)
	if err == nil {
		_, err = ask(ctx, h, e, frost.PurposeDataRead, "", h.dial(e.Server).MyData)
	}
	if err != nil {
		return []check.Result{check.Governance.Failure(err, "tell the ccpd's operator")}
	}
	return []check.Result{check.Governance.Is(check.OK, "ccpd answers, and accepts this machine's key")}
}

func checkBundle(in *Inspection) []check.Result {
	var results []check.Result
	var drift []string
	for _, f := range in.Findings {
		switch remedy := in.Fix(f); {
		case strings.HasPrefix(string(f.Code), frost.CodePrefixCCP+"hook_"): // the hook layer's
		case remedy != fault.Remedy{Repair: fault.Pull}:
			results = append(results, check.Governance.Is(check.Fail, "%s in %s (%s): %s", f.Path, f.Place, f.Code, f.Detail).With(remedy))
		default:
			drift = append(drift, f.Path+" in "+string(f.Place)+" ("+string(f.Code)+")")
		}
	}
	if len(drift) > 0 {
		results = append(results, pullFixes(check.Governance.Is(check.Fail, "this machine has drifted from its bundle: %s", ui.Some(drift, 3))))
	}
	for _, w := range in.Warnings {
		r := check.Governance.Failure(w, "run 'ccp pull'")
		r.Status = check.Warn
		results = append(results, r)
	}
	switch b := in.Bundle; {
	case b == nil && errors.Is(in.ServerErr, ErrNothingPublished):
		results = append(results, check.Governance.Is(check.Warn, "nothing is published on this machine's channel").Do("ask the operator to run 'ccpd publish'"))
	case b == nil && len(drift) == 0:
		results = append(results, pullFixes(check.Governance.Is(check.Fail, "this machine has no bundle, so no rules are in force")))
	case b != nil && in.Latest > b.Version:
		results = append(results, pullFixes(check.Governance.Is(check.Warn, "the bundle is stale: version %d is installed, and %d is published", b.Version, in.Latest)))
	case b != nil && len(results) == 0:
		results = append(results, check.Governance.Is(check.OK, "the files match bundle version %d, published %s", b.Version, b.Published.Time().Format(time.DateOnly)))
	}
	return results
}

func (h *Host) checkSync(s Status) []check.Result {
	switch last := s.LastSync; {
	// Drift that a sync reported is checked afresh above.
	case last != nil && last.Error != "" && last.Exit != fault.Drifted && (s.LastReceipt == nil || s.LastReceipt.Time <= last.Time):
		return []check.Result{check.Governance.Is(check.Warn, "the last sync, at %s, failed: %s", last.Time, last.Error).
			Do("%s", strings.Join(append(slices.Clip(last.Hints), "then run 'ccp sync'"), "; "))}
	case s.LastReceipt != nil && h.now().Sub(s.LastReceipt.Time.Time()) > silence:
		return []check.Result{check.Governance.Is(check.Warn, "this machine has not attested since %s", s.LastReceipt.Time).Do("run 'ccp sync', and 'ccp schedule' to keep it running")}
	}
	return nil
}
