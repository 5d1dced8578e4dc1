package cli

import (
	"strings"

	"ccp/pkg/check"
)

// printChecks lists results, less the steps on the way to a server that passed.
func (a *app) printChecks(results []check.Result) {
	for _, r := range results {
		if r.Server != "" && r.Fix == "" && r.Layer != check.Client && (r.Layer != check.Tools || r.Status == check.Skip) {
			continue
		}
		a.ui.Printf("  %-4s  %s\n", r.Status, strings.TrimPrefix(r.Server+": "+r.Detail, ": "))
		if r.Fix != "" {
			a.ui.Printf("        fix: %s\n", r.Fix)
		}
	}
}
