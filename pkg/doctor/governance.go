package doctor

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/govern"
	"ccp/pkg/home"
	"ccp/pkg/home/bundle"
	"ccp/pkg/home/identity"
)

// maxReceiptAge is how long a machine may go without attesting before doctor warns of it.
const maxReceiptAge = 7 * 24 * time.Hour

// checkGovernance repairs nothing and sends no attestation.
func (d *Doctor) checkGovernance(ctx context.Context, agents []clients.Agent) []check.Result {
	start := time.Now()
	in, err := d.Host.Inspect(ctx, agents)
	switch {
	case errors.Is(err, identity.ErrNotEnrolled) && safefile.Exists(home.Job.In(d.Home)):
		return []check.Result{check.Governance.Is(check.Fail,
			"%s belongs to a CI job, and %s is not set, so its bundle was not checked", d.Home, host.IdentityVar).
			Do("set %s, as in the job's step that runs 'ccp pull'", host.IdentityVar)}
	case errors.Is(err, identity.ErrNotEnrolled) && d.hasBundle():
		return []check.Result{check.Governance.Is(check.Fail,
			"a bundle is in force, but this machine's identity is gone, so it gets no updates and gives no evidence").
			Do("ask the operator for an invite, and run 'ccp enroll'")}
	case errors.Is(err, identity.ErrNotEnrolled):
		return []check.Result{check.Governance.Is(check.Skip, "this machine is not enrolled with a ccpd")}
	case err != nil:
		return []check.Result{check.Governance.Failure(err, "run 'ccp enroll' again")}
	}
	results := slices.Concat(checkEnrolment(in), checkBundle(in), checkSync(in, d.Host.Status()))
	switch never := d.Host.NeverUpdates(); {
	case never && d.Host.WasScheduled():
		r := check.Governance.Is(check.Warn, "the schedule's files are gone: %s", govern.NoSchedule)
		results = append(results, r.With(fault.Remedy{Repair: fault.Reschedule}))
	case never:
		results = append(results, check.Governance.Is(check.Warn, govern.NoSchedule).Do(govern.NoScheduleFix))
	case d.Host.IsScheduleStopped(ctx):
		r := check.Governance.Is(check.Warn, "the schedule was switched off: %s", govern.NoSchedule)
		results = append(results, r.With(fault.Remedy{Repair: fault.Reschedule}))
	}
	results[0].Took = time.Since(start)
	return results
}

// hasCompany reports whether a company's rules apply here, on an enrolled machine or in a job.
func (d *Doctor) hasCompany() bool { return d.IsEnrolled() || d.hasBundle() }

func (d *Doctor) hasBundle() bool {
	_, err := bundle.In(d.Home).Active()
	return err == nil
}

// checkEnrolment says whether this machine could attest now.
func checkEnrolment(in *govern.Inspection) []check.Result {
	var results []check.Result
	if in.KeyErr != nil {
		r := check.Governance.Failure(in.KeyErr, "ask the operator for an invite, and run 'ccp enroll'")
		results = append(results, r)
	}
	if in.ServerErr != nil {
		r := check.Governance.Failure(in.ServerErr, "tell the ccpd's operator")
		if fault.CodeOf(in.ServerErr) == fault.Unreachable {
			r = r.Means("ccpd cannot be reached, so this machine gets no updates and gives no evidence, " +
				"though its rules stay in force")
		}
		results = append(results, r)
	}
	if results == nil {
		results = append(results, check.Governance.Is(check.OK, "ccpd answers, and accepts this machine's key"))
	}
	return results
}

func checkBundle(in *govern.Inspection) []check.Result {
	pull := fault.Remedy{Repair: fault.Pull}
	var results []check.Result
	add := func(status check.Status, fix fault.Remedy, format string, args ...any) {
		results = append(results, check.Governance.Is(status, format, args...).With(fix))
	}
	var drift []string
	for _, f := range in.Findings {
		what := f.Path + " in " + string(f.Place) + " (" + string(f.Code) + ")"
		switch fix := in.Fix(f); {
		case strings.HasPrefix(string(f.Code), frost.CodePrefixCCP+"hook_"): // the hook layer reports these
		case fix == pull:
			drift = append(drift, what)
		default:
			add(check.Fail, fix, "%s: %s", what, f.Detail)
		}
	}
	if len(drift) > 0 {
		add(check.Fail, pull, "this machine has drifted from its bundle: %s", ui.Some(drift, 3))
	}
	for _, w := range in.Warnings {
		r := check.Governance.Failure(w, "run 'ccp pull'")
		r.Status = check.Warn
		results = append(results, r)
	}
	switch b := in.Bundle; {
	case b == nil && in.NothingPublished:
		add(check.Warn, fault.Manual("ask the operator to run 'ccpd publish'"),
			"nothing is published on this machine's channel")
	case b == nil && len(drift) == 0:
		add(check.Fail, pull, "this machine has no bundle, so no rules are in force")
	case in.MovedTo != "":
		add(check.Warn, pull, "the admin has moved this machine to channel %s", in.MovedTo)
	case b != nil && in.Latest > b.Version:
		add(check.Warn, pull, "the bundle is stale: version %d is installed, and %d is published", b.Version, in.Latest)
	case b != nil && len(results) == 0:
		published := b.Published.Time().Format(time.DateOnly)
		add(check.OK, fault.Remedy{}, "the files match bundle version %d, published %s", b.Version, published)
	}
	return results
}

func checkSync(in *govern.Inspection, s govern.Status) []check.Result {
	last, receipt := s.LastSync, s.LastReceipt
	// Drift that a sync reported is left to checkBundle, which looks afresh.
	failed := last != nil && last.Error != "" && last.Exit != fault.Drifted
	switch {
	case failed && (receipt == nil || receipt.Time <= last.Time):
		r := check.Governance.Is(check.Warn, "the last sync, at %s, failed: %s", last.Time, last.Error)
		return []check.Result{r.Do("%s", syncRemedy(in, last))}
	case receipt != nil && time.Since(receipt.Time.Time()) > maxReceiptAge:
		r := check.Governance.Is(check.Warn, "this machine has not attested since %s", receipt.Time)
		return []check.Result{r.Do("run 'ccp sync', and 'ccp schedule' to keep it running")}
	}
	return nil
}

// syncRemedy says what to do after a failed sync, without the hints that checkEnrolment gives.
func syncRemedy(in *govern.Inspection, last *govern.LastSync) string {
	given := fault.Hints(errors.Join(in.KeyErr, in.ServerErr))
	hints := slices.DeleteFunc(slices.Clone(last.Hints), func(hint string) bool { return slices.Contains(given, hint) })
	switch {
	case len(hints) > 0 && last.Exit != fault.Unreachable: // whether ccpd answers was checked just now
		return strings.Join(hints, "; ") + "; then run 'ccp sync'"
	case len(given) > 0:
		return "deal with the failure above, then run 'ccp sync'"
	}
	return "run 'ccp sync'"
}
