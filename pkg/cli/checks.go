package cli

import (
	"slices"
	"strings"

	"ccp/clients/all"
	"ccp/pkg/base/check"
	"ccp/pkg/base/ui"
)

func statusMark(status check.Status) (symbol string, colour ui.Colour) {
	switch status {
	case check.OK:
		return "✓", ui.Green
	case check.Warn:
		return "!", ui.Yellow
	case check.Fail:
		return "✗", ui.Red
	}
	return "-", ui.Dim
}

// notable returns the results worth a line: of a server's layers, what went wrong
// or else how far it got.
func notable(results []check.Result) []check.Result {
	return slices.DeleteFunc(slices.Clone(results), func(r check.Result) bool {
		switch {
		case r.Server == "" || r.Basis == check.AgentAnswer || r.Status == check.Warn || r.Status == check.Fail:
			return false
		case r.Status == check.Skip:
			return r.Layer != check.Config
		}
		return r.Layer != check.Tools && r.Layer != check.Policy
	})
}

// checkLines returns the line of each notable result, and those of its quote and fix.
func checkLines(console *ui.Console, results []check.Result) []string {
	var lines []string
	var last check.Result
	for _, r := range notable(results) {
		symbol, colour := statusMark(r.Status)
		mark, indent := ui.Sprintf("%-4s", r.Status), strings.Repeat(" ", 18)
		if console.Coloured() {
			mark, indent = console.Paint(colour, symbol), indent[:15]
		}
		line := "  " + mark + " " + console.Paint(ui.Dim, ui.Sprintf("%-10s", r.Layer)) + " "
		if r.Server != "" {
			line += console.Paint(ui.Bold, ui.Clean(r.Server)) + ": "
		}
		line += ui.Clean(r.Detail)
		if r.Basis == check.Files && r.Layer == check.Config {
			line += console.Paint(ui.Dim, " (from its files)")
		}
		lines = append(lines, line)
		if r.Said != "" {
			lines = append(lines, indent+console.Paint(ui.Dim, ui.Sprintf("it says: %s", r.Said)))
		}
		repeated := r.Fix == last.Fix && r.Server == last.Server
		if fix := r.Fix.String(); fix != "" && r.Status != check.Skip && !repeated {
			lines, last = append(lines, indent+console.Paint(colour, "fix: ")+ui.Clean(fix)), r
		}
	}
	return lines
}

func checksOf(client string, results []check.Result) []check.Result {
	return slices.DeleteFunc(slices.Clone(results), func(r check.Result) bool { return r.Client != client })
}

// checklist groups results by agent, keeping the order of the layers.
func checklist(console *ui.Console, results []check.Result) []string {
	var lines []string
	section := func(title, id string) {
		if body := checkLines(console, checksOf(id, results)); len(body) > 0 {
			lines = slices.Concat(lines, []string{console.Paint(ui.Bold, title)}, body)
		}
	}
	for _, c := range all.Clients() {
		section(c.Spec().Label, c.Spec().ID)
	}
	section("This machine", "")
	return lines
}
