package cli

import (
	"context"

	"github.com/spf13/cobra"

	"ccp/clients/all"
	"ccp/pkg/base/check"
	"ccp/pkg/base/ui"
	"ccp/pkg/doctor"
	"ccp/pkg/mcp/mcpconn"
)

func doctorCommand(a *app) *cobra.Command {
	var o doctor.Options
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find out why an agent cannot see its tools, and how to fix it",
		Long: `Check every agent's config and HTTP MCP servers, the bundle, the hook and the policy.
The first lines give the root cause and its fix. Run it in the folder where the agent
misbehaves. It exits 3 on any failure, and changes nothing without --fix, though an
agent that it starts may rewrite its own files. --no-probe starts none.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runDoctor(cmd.Context(), a, o) },
	}
	clientFlag(cmd, &o.Clients, "check and repair this agent only")
	cmd.Flags().StringVar(&o.Profile, "profile", "", "the "+all.WithProfiles()+" profile to check")
	cmd.Flags().BoolVar(&o.Fix, "fix", false, "make the safe repairs: file modes, the hook, the schedule, a pull")
	cmd.Flags().BoolVar(&o.NoProbe, "no-probe", false, "start no agent program")
	cmd.Flags().BoolVar(&o.Stdio, "stdio", false, "also start and check stdio servers")
	ui.DurationFlag(cmd, &o.Timeout, "timeout", 0,
		"how long all servers together may take (default: as long as their agents wait)")
	cmd.Flags().StringVar(&o.Report, "report", "", "write a Markdown report with no secrets to `FILE`")
	return cmd
}

func (a *app) dialer() mcpconn.Dialer { return mcpconn.Dialer{Env: a.env, Transport: a.transport} }

func runDoctor(ctx context.Context, a *app, o doctor.Options) error {
	host, err := a.governed()
	if err != nil {
		return err
	}
	machine, err := a.machine()
	if err != nil {
		return err
	}
	d := doctor.Doctor{Options: o, Machine: machine, Host: host, Dialer: a.dialer(), User: a.ui}
	d.Progress = func(results []check.Result) {
		if results == nil || !a.ui.Coloured() {
			a.ui.Redraw()
			return
		}
		a.ui.Redraw(append(checklist(a.ui, results), a.ui.Paint(ui.Dim, "Checking…"))...)
	}
	out, err := d.Run(ctx)
	if out == nil {
		return err
	}
	a.ui.Result(out)
	if err == nil {
		for _, line := range out.Summary() {
			a.ui.Printf("%s\n", line)
		}
		a.ui.Printf("\n")
	}
	a.ui.PrintPainted(checklist(a.ui, out.Checks)...)
	for _, fixed := range out.Fixed {
		a.ui.Printf("Repaired: %s\n", fixed)
	}
	for _, path := range out.SetAside {
		a.ui.Printf("What you had changed or added is set aside in %s\n", path)
	}
	if err != nil {
		return err
	}
	if o.Report != "" {
		a.ui.Printf("The report is in %s. It holds no secrets.\n", o.Report)
	}
	return out.Err()
}
