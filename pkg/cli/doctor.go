package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"ccp/clients/all"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/doctor"
	"ccp/pkg/govern"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
)

type doctorOptions struct {
	doctor.Doctor
	fix, noProbe bool
	report       string
}

func (a *app) doctorCommand() *cobra.Command {
	var o doctorOptions
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find out why an agent cannot see its tools, and how to fix it",
		Long: `Check every agent's config and HTTP MCP servers, the bundle, the hook and the policy.
Checks run in layers, so the first failure is the root cause. Run it in the folder where
the agent misbehaves. It exits 3 on any failure, and changes nothing without --fix.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.doctor(cmd.Context(), o) },
	}
	clientFlag(cmd, &o.Clients, "check this agent only")
	cmd.Flags().StringVar(&o.Profile, "profile", "", "the "+all.WithProfiles()+" profile to check")
	cmd.Flags().BoolVar(&o.fix, "fix", false, "make the safe repairs: file modes, the hook's entry, a pull")
	cmd.Flags().BoolVar(&o.noProbe, "no-probe", false, "start no agent program")
	cmd.Flags().BoolVar(&o.Stdio, "stdio", false, "also start and check stdio servers")
	cmd.Flags().DurationVar(&o.Timeout, "timeout", 5*time.Second, "how long all servers together may take")
	cmd.Flags().StringVar(&o.report, "report", "", "write a Markdown report with no secrets to `FILE`")
	return cmd
}

func (a *app) dialer() mcpconn.Dialer { return mcpconn.Dialer{Env: a.env, Transport: a.transport} }

func (a *app) doctor(ctx context.Context, o doctorOptions) error {
	if o.Timeout <= 0 {
		return fault.Usage.Errorf("--timeout must be more than zero")
	}
	start := time.Now()
	h, err := a.governed()
	if err != nil {
		return err
	}
	d := &o.Doctor
	if d.Machine, err = a.machine(); err != nil {
		return err
	}
	d.Dialer, d.Probe, d.Governance = a.dialer(), !o.noProbe, h.Checks
	d.Pull = func(ctx context.Context) error { return a.repairByPull(ctx, h) }
	result := struct {
		Checks []check.Result `json:"checks"`
		Fixed  []string       `json:"fixed"`
	}{Fixed: []string{}}
	if result.Checks, err = a.runChecks(ctx, d); err != nil {
		return err
	}
	if o.fix {
		if result.Fixed = d.Fix(ctx, result.Checks, a.ui); len(result.Fixed) > 0 {
			if result.Checks, err = a.runChecks(ctx, d); err != nil {
				return err
			}
		}
	}
	a.ui.Result(result)
	a.ui.PrintPainted(a.checklist(result.Checks)...)
	for _, fixed := range result.Fixed {
		a.ui.Printf("Repaired: %s\n", fixed)
	}
	if o.report != "" {
		report := newReport(h.Status(), d.Home)
		report.Dir, report.Took, report.Checks, report.Fixed = a.env.Dir, time.Since(start), result.Checks, result.Fixed
		if err := safefile.Write(a.env.Abs(o.report), report.Markdown(), safefile.Private); err != nil {
			return fmt.Errorf("write the report: %w", err)
		}
		a.ui.Printf("The report is in %s. It holds no secrets.\n", o.report)
	}
	if cause, failed := check.FirstFailure(result.Checks); failed {
		return fault.Drifted.Errorf("root cause (%s): %s", cause.Layer, doctor.Describe(cause)).Fix(cause.Fix)
	}
	a.ui.Printf("No check failed.\n")
	return nil
}

func (a *app) repairByPull(ctx context.Context, h *govern.Host) error {
	_, err := h.Pull(ctx, govern.PullOptions{User: a.ui})
	return err
}

// runChecks fills in the checklist on a terminal while the doctor works.
func (a *app) runChecks(ctx context.Context, d *doctor.Doctor) ([]check.Result, error) {
	var mu sync.Mutex
	var arrived []check.Result
	d.Progress = func(results ...check.Result) {
		if !a.ui.Coloured() {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		arrived = append(arrived, results...)
		check.Sort(arrived)
		a.ui.Redraw(append(a.checklist(arrived), a.ui.Paint(ui.Dim, "Checking…"))...)
	}
	defer a.ui.Redraw()
	return d.Run(ctx)
}

// checklist groups results by agent, keeping the order of the layers.
func (a *app) checklist(results []check.Result) []string {
	var lines []string
	section := func(title, id string) {
		own := slices.DeleteFunc(notable(results), func(r check.Result) bool { return r.Client != id })
		if len(own) > 0 {
			lines = append(lines, a.ui.Paint(ui.Bold, title))
		}
		for _, r := range own {
			lines = append(lines, a.checkLines(r)...)
		}
	}
	for _, c := range all.Clients() {
		section(c.Spec().Label, c.Spec().ID)
	}
	section("This machine", "")
	return lines
}

func newReport(s govern.Status, home string) doctor.Report {
	r := doctor.Report{Time: time.Now()}
	r.Installs, _ = installs.Store{Home: home}.All() // a check has reported any damage
	if id := s.Identity; id != nil {
		r.Identity = fmt.Sprintf("%s, with %s", id.Name, id.Server)
	}
	if b := s.Bundle; b != nil {
		r.Bundle = fmt.Sprintf("%d of %s, published %s", b.Version, b.Channel, b.Published)
	}
	if last := s.LastReceipt; last != nil {
		r.LastReceipt = fmt.Sprintf("%s at %s, by version %d", last.Verdict, last.Time, last.BundleVersion)
	}
	return r
}
