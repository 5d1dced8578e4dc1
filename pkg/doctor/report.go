package doctor

import (
	"cmp"
	"fmt"
	"runtime"
	"strings"
	"time"

	"ccp/pkg/base/check"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/home/installs"
)

// A Report is what goes on a support ticket. It is made of named fields and ccp's
// own sentences: no config, variable, or text from a server or an agent.
type Report struct {
	Time        time.Time
	Took        time.Duration
	Dir         string
	Identity    string
	Bundle      string
	LastReceipt string
	Installs    []installs.Record
	Fixed       []string
	Checks      []check.Result
}

// Markdown renders the report.
func (r Report) Markdown() []byte {
	var b strings.Builder
	row := func(cells ...string) {
		for _, cell := range cells {
			b.WriteString("| " + text(cell) + " ")
		}
		b.WriteString("|\n")
	}
	b.WriteString("# ccp doctor report\n\n")
	if cause, failed := check.FirstFailure(r.Checks); failed {
		fmt.Fprintf(&b, "**Root cause** (%s): %s\n\n**Fix:** %s\n\n", cause.Layer, text(Describe(cause)), text(cause.Fix.String()))
	} else {
		b.WriteString("No check failed.\n\n")
	}
	b.WriteString("| Field | Value |\n|---|---|\n")
	row("Time", r.Time.UTC().Format(time.RFC3339))
	row("Took", milliseconds(r.Took))
	row("ccp version", fmt.Sprintf("%s (%s/%s)", host.Version, runtime.GOOS, runtime.GOARCH))
	row("Working directory", r.Dir)
	row("Identity", cmp.Or(r.Identity, "not enrolled"))
	row("Bundle version", cmp.Or(r.Bundle, "none"))
	row("Last receipt", cmp.Or(r.LastReceipt, "none"))
	for _, g := range r.Installs {
		row("Install id, "+g.Agent.Client, g.InstallID+"; the tokens "+g.Expiry(r.Time))
	}
	for _, fixed := range r.Fixed {
		row("Repaired", fixed)
	}
	b.WriteString("\n## Checks\n\n| Status | Layer | Agent | Server | Detail | Fix | Took |\n|---|---|---|---|---|---|--:|\n")
	for _, c := range r.Checks {
		row(string(c.Status), string(c.Layer), c.Client, c.Server, c.Detail, c.Fix.String(), milliseconds(c.Took))
	}
	return []byte(b.String())
}

// Describe returns a result's detail with what it is about.
func Describe(r check.Result) string {
	if about := strings.TrimSpace(r.Client + " " + r.Server); about != "" {
		return about + ": " + r.Detail
	}
	return r.Detail
}

func milliseconds(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return fmt.Sprintf("%d ms", max(d.Milliseconds(), 1))
}

// text keeps a name from a config from becoming a link, an image, HTML or a new cell.
func text(s string) string {
	return strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", "&lt;", "[", `\[`, "*", `\*`, "`", "\\`").Replace(ui.Clean(s))
}
