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
// fix, or else how much of a pass the run is.
func (o *Outcome) Summary() []string {
	cause, failed := check.FirstFailure(o.Checks)
	if !failed {
		return []string{o.passed()}
	}
	lines := []string{"Cause: " + describe(cause)}
	for _, r := range o.Checks {
		if r.Failed() && r.Said != "" && r.Client == cause.Client && r.Server == cause.Server && r.Fix == cause.Fix {
			speaker := "the server"
			if r.Basis == check.AgentAnswer {
				speaker = r.Client
			}
			lines = append(lines, "       "+speaker+" says: "+r.Said)
		}
	}
	return append(lines, "Fix:   "+cause.Fix.String())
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
