package doctor

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/check"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/home/installs"
)

// writeReport writes the Markdown that goes on a support ticket. It is made of named fields
// and ccp's own sentences: no config, variable, or text from a server or an agent.
func (d *Doctor) writeReport(out *Outcome, took time.Duration) error {
	now, status := time.Now(), d.Host.Status()
	var b strings.Builder
	row := func(cells ...string) {
		for _, cell := range cells {
			b.WriteString("| " + escape(cell) + " ")
		}
		b.WriteString("|\n")
	}
	b.WriteString("# ccp doctor report\n\n")
	if cause, failed := check.FirstFailure(out.Checks); failed {
		fmt.Fprintf(&b, "**Root cause** (%s): %s\n\n", cause.Layer, escape(describe(cause)))
		fmt.Fprintf(&b, "**Fix:** %s\n\n", escape(cause.Fix.String()))
	} else {
		for _, r := range out.leads() {
			fmt.Fprintf(&b, "**Possible cause:** %s\n\n**Fix:** %s\n\n", escape(describe(r)), escape(r.Fix.String()))
		}
		b.WriteString(escape(out.passed()) + "\n\n")
	}
	identity, bundle, receipt := "not enrolled", "none", "none"
	if id := status.Identity; id != nil {
		identity = fmt.Sprintf("%s, with %s", id.Name, id.Server)
	}
	if active := status.Bundle; active != nil {
		bundle = fmt.Sprintf("%d of %s, published %s", active.Version, active.Channel, active.Published)
	}
	if last := status.LastReceipt; last != nil {
		receipt = fmt.Sprintf("%s at %s, by version %d", last.Verdict, last.Time, last.BundleVersion)
	}
	b.WriteString("| Field | Value |\n|---|---|\n")
	row("Time", now.UTC().Format(time.RFC3339))
	row("Took", milliseconds(took))
	row("ccp version", fmt.Sprintf("%s (%s/%s)", host.Version, runtime.GOOS, runtime.GOARCH))
	row("Working directory", d.Env.Dir)
	row("Identity", identity)
	row("Bundle version", bundle)
	row("Last receipt", receipt)
	records, _ := installs.Store{Home: d.Home}.All() // a check has reported any damage
	for _, r := range records {
		row("Install id, "+r.Agent.Client, r.InstallID+"; the tokens "+r.Expiry(now))
	}
	for _, fixed := range out.Fixed {
		row("Repaired", fixed)
	}
	for _, path := range out.SetAside {
		row("Set aside in", path)
	}
	table := func(statuses ...check.Status) {
		b.WriteString("| Status | Layer | Agent | Server | Detail | Fix | Rests on | Took |\n")
		b.WriteString("|---|---|---|---|---|---|---|--:|\n")
		for _, status := range statuses {
			for _, c := range withStatus(out.Checks, status) {
				row(string(c.Status), string(c.Layer), c.Client, c.Server, c.Detail, c.Fix.String(),
					string(c.Basis), milliseconds(c.Took))
			}
		}
	}
	b.WriteString("\n## Checks\n\n")
	table(check.Fail, check.Warn, check.OK)
	if skipped := len(withStatus(out.Checks, check.Skip)); skipped > 0 {
		fmt.Fprintf(&b, "\n<details><summary>%s skipped</summary>\n\n", ui.Count(skipped, "check"))
		table(check.Skip)
		b.WriteString("\n</details>\n")
	}
	if err := safefile.Write(d.Env.Abs(d.Report), []byte(b.String()), safefile.Private); err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
}

func withStatus(results []check.Result, status check.Status) []check.Result {
	return slices.DeleteFunc(slices.Clone(results), func(r check.Result) bool { return r.Status != status })
}

func milliseconds(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return fmt.Sprintf("%d ms", max(d.Milliseconds(), 1))
}

// escape keeps a name from a config from becoming a link, an image, HTML or a new cell.
func escape(s string) string {
	return strings.NewReplacer(`\`, `\\`, "|", `\|`, "<", "&lt;", "[", `\[`, "*", `\*`, "`", "\\`").
		Replace(ui.Clean(s))
}
