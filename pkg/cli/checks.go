package cli

import (
	"slices"
	"strings"

	"ccp/pkg/base/check"
	"ccp/pkg/base/ui"
)

var marks = map[check.Status]struct {
	symbol string
	colour ui.Colour
}{check.OK: {"✓", ui.Green}, check.Warn: {"!", ui.Yellow}, check.Fail: {"✗", ui.Red}, check.Skip: {"-", ui.Dim}}

// notable returns the results worth a line: of a server's layers, what went wrong
// or else how far it got.
func notable(results []check.Result) []check.Result {
	return slices.DeleteFunc(slices.Clone(results), func(r check.Result) bool {
		switch {
		case r.Server == "" || r.Layer == check.Client || r.Status == check.Warn || r.Status == check.Fail:
			return false
		case r.Status == check.Skip:
			return r.Layer != check.Config
		}
		return r.Layer != check.Tools && r.Layer != check.Policy
	})
}

// checkLines returns a result's line, and those of its quote and fix.
func (a *app) checkLines(r check.Result) []string {
	m, paint := marks[r.Status], a.ui.Paint
	mark := ui.Sprintf("%-4s", r.Status)
	if a.ui.Coloured() {
		mark = paint(m.colour, m.symbol)
	}
	subject := ""
	if r.Server != "" {
		subject = paint(ui.Bold, ui.Clean(r.Server)) + ": "
	}
	lines := []string{"  " + mark + " " + paint(ui.Dim, ui.Sprintf("%-10s", r.Layer)) + " " + subject + ui.Clean(r.Detail)}
	indent := strings.Repeat(" ", 18)
	if a.ui.Coloured() {
		indent = indent[:15]
	}
	if r.Said != "" {
		lines = append(lines, indent+paint(ui.Dim, ui.Sprintf("it says: %s", r.Said)))
	}
	if r.Fix.String() != "" && r.Status != check.Skip {
		lines = append(lines, indent+paint(m.colour, "fix: ")+ui.Clean(r.Fix.String()))
	}
	return lines
}

func (a *app) printChecks(results []check.Result) {
	for _, r := range notable(results) {
		a.ui.PrintPainted(a.checkLines(r)...)
	}
}
