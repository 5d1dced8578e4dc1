package doctor

import (
	"slices"
	"strings"

	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
)

// Err returns the root cause with its fix, or nil if no check failed.
func (o *Outcome) Err() error {
	cause, failed := check.FirstFailure(o.Checks)
	if !failed {
		return nil
	}
	return fault.Drifted.Errorf("root cause (%s): %s", cause.Layer, describe(cause)).Fix(cause.Fix)
}

// Summary returns the lines that support staff act on: the cause, what was said about it and its
// fix. Where nothing failed, they are what may be the cause all the same, and how much of a pass the run is.
func (o *Outcome) Summary() []string {
	first, failed := check.FirstFailure(o.Checks)
	if !failed {
		var lines []string
		for _, r := range o.leads() {
			heading := "Warning: "
			if r.Status == check.Skip {
				heading = "Note:    "
			}
			lines = append(lines, heading+describe(r), "Fix:     "+r.Fix.String())
		}
		return append(lines, o.passed())
	}
	lines := o.explain(first)
	// A server that keeps its agent from starting is shown even when another failure comes first.
	for _, lead := range o.Checks {
		if lead.Fix.Repair == fault.MakeOptional && subject(lead) != subject(first) {
			i := slices.IndexFunc(o.Checks, func(r check.Result) bool {
				return r.Failed() && subject(r) == subject(lead)
			})
			lines = append(lines, o.explain(o.Checks[i])...)
		}
	}
	// So is a failure that stops every call, unless the first fix is its own.
	i := slices.IndexFunc(o.Checks, func(r check.Result) bool { return r.Failed() && r.Leads && r.Server == "" })
	if i >= 0 && o.Checks[i].Fix != first.Fix {
		lines = append(lines, o.explain(o.Checks[i])...)
	}
	return lines
}

// explain returns a failure with what was said about it, what follows from it, and its fix.
func (o *Outcome) explain(cause check.Result) []string {
	lines := []string{"Cause: " + describe(cause)}
	for _, r := range o.Checks {
		switch {
		case !r.Failed() || subject(r) != subject(cause):
		case r.Fix.Repair == fault.MakeOptional:
			lines = append(lines, "       "+r.Detail)
		case r.Said != "" && r.Fix == cause.Fix && r.Basis == check.AgentAnswer:
			lines = append(lines, "       "+r.Client+" says: "+r.Said)
		case r.Said != "" && r.Fix == cause.Fix:
			lines = append(lines, "       the server says: "+r.Said)
		}
	}
	return append(lines, "Fix:   "+cause.Fix.String())
}

// maxLeads keeps a summary short where many servers are disabled.
const maxLeads = 3

// leads returns the results that may be the cause although nothing failed. What the user chose comes last.
func (o *Outcome) leads() []check.Result {
	var urgent, rest []check.Result
	for _, r := range o.Checks {
		switch {
		case !r.Leads:
		case r.Status == check.Warn || r.Fix == startStdio:
			urgent = append(urgent, r)
		default:
			rest = append(rest, r)
		}
	}
	all := slices.Concat(urgent, rest)
	return all[:min(len(all), maxLeads)]
}

// passed describes a run in which nothing failed.
func (o *Outcome) passed() string {
	if len(o.Unchecked) == 0 {
		return "No check failed."
	}
	text := "Incomplete: " + ui.Count(len(o.Unchecked), "server") + " not checked (" + ui.Some(o.Unchecked, 5) +
		"). The rest shows no failure."
	if slices.ContainsFunc(o.Checks, func(r check.Result) bool { return r.Fix == startStdio }) {
		text += " Next, " + startStdio.Step + "."
	}
	return text
}

// unchecked lists the servers that neither failed nor were seen to work.
func unchecked(results []check.Result) []string {
	known := map[string]bool{}
	for _, r := range results {
		tried := r.Layer == check.Tools || r.Basis == check.AgentAnswer
		known[subject(r)] = known[subject(r)] || r.Failed() || tried && r.Status != check.Skip
	}
	list := []string{}
	for _, r := range results {
		if r.Server != "" && r.Layer == check.Tools && !known[subject(r)] && !slices.Contains(list, subject(r)) {
			list = append(list, subject(r))
		}
	}
	return list
}

func subject(r check.Result) string { return strings.TrimSpace(r.Client + " " + r.Server) }

// describe returns a result's detail with what it is about.
func describe(r check.Result) string {
	if about := subject(r); about != "" {
		return about + ": " + r.Detail
	}
	return r.Detail
}
