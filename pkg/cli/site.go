package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/enforce/manual"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/publisher/bootstrap"
	"ccp/pkg/publisher/site"
	"ccp/pkg/publisher/site/flow"
)

type siteOptions struct {
	entryOptions
	wait time.Duration
}

func (a *app) siteCommand() *cobra.Command {
	var o siteOptions
	var upload flow.Upload
	deploy := &cobra.Command{
		Use:   "deploy PROJECT",
		Short: "Deploy a site that your agent uploaded, or resume a deployment",
		Long: `Validate an upload, send you to the deployer's credential page, show the plan, and deploy
once you type a confirmation. Run it again to resume. Without a terminal it shows the
plan and stops; --yes never confirms.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.onSite(args[0], o, func(d *site.Driver) (flow.Report, error) { return d.Deploy(cmd.Context(), upload) }, bootstrap.Validator)
		},
	}
	deploy.Flags().StringVar(&upload.InputRef, "input-ref", "", "the `REF` of the finalised upload, from your agent")
	deploy.Flags().BoolVar(&upload.Replace, "replace", false, "put the upload in the place of a stable site, where ccp otherwise stops")
	deploy.Flags().BoolVar(&upload.StartOver, "start-over", false, "give up an unfinished deployment that is not under way at the deployer")
	rollback := &cobra.Command{
		Use:   "rollback PROJECT",
		Short: "Restore an earlier deployment that you pick",
		Long: `Show the current state and the recorded candidates, and restore the one that you pick once
you type a confirmation. Without a terminal it shows them and stops; --yes never confirms.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.onSite(args[0], o, func(d *site.Driver) (flow.Report, error) { return d.Rollback(cmd.Context()) })
		},
	}
	cmd := &cobra.Command{Use: "site", Short: "Deploy and roll back sites through the publisher"}
	for _, sub := range []*cobra.Command{deploy, rollback} {
		clientFlag(sub, &o.clients, "use this agent's tokens")
		sub.Flags().StringVar(&o.profile, "profile", "", "the "+all.WithProfiles()+" profile")
		sub.Flags().DurationVar(&o.timeout, "timeout", 5*time.Minute, "how long one request may take")
		sub.Flags().DurationVar(&o.wait, "wait", 15*time.Minute, "how long to wait for credentials, and for the site to become stable")
		cmd.AddCommand(sub)
	}
	return cmd
}

// onSite runs work with the deployer, and with the same agent's servers of any more roles.
func (a *app) onSite(project string, o siteOptions, work func(*site.Driver) (flow.Report, error), more ...string) error {
	if err := site.CheckProject(project); err != nil {
		return err
	} else if o.timeout <= 0 || o.wait <= 0 {
		return fault.Usage.Errorf("--timeout and --wait must be more than zero")
	}
	var agent clients.Agent
	entries, targets := map[string]*clients.Found{}, map[string]mcpconn.Target{}
	for _, role := range append([]string{bootstrap.Deployer}, more...) {
		var err error
		if agent, entries[role], err = a.entry(installs.ServerName(role), o.entryOptions); err != nil {
			return fault.CodeOf(err).Wrap(err).Hint("'ccp site' uses the servers that 'ccp install' sets up")
		}
		o.clients, targets[role] = []string{agent.ID()}, entries[role].Target
		a.ui.Mask(entries[role].Secrets()...)
	}
	deployer := entries[bootstrap.Deployer].URL
	if gate, ok := entries[bootstrap.Deployer].Gate(); ok {
		deployer = gate.Upstream.URL
	}
	if deployer == "" {
		return fault.Usage.Errorf("the deployer's entry has no URL to check a credential page against").Hint("run 'ccp install' again")
	}
	report, err := work(&site.Driver{
		Env: a.env, UI: a.ui, Project: project, Deployer: deployer, Patience: o.wait,
		Servers: &site.Servers{
			Dialer: a.dialer(), Targets: targets, Timeout: o.timeout,
			Admit: func(ctx context.Context, c flow.Call) (*mcpconn.Gated, error) {
				return manual.Call{
					Dialer: a.dialer(), UI: a.ui, Agent: agent, Entry: entries[c.Role].Server,
					Tool: c.Tool, Input: c.Args, Confirmed: c.Confirmed,
				}.Admit(ctx)
			},
		},
	})
	a.ui.Result(report)
	if report.Done {
		a.ui.Printf("%s is stable with artifact %s.\n", project, report.Artifact)
	}
	return err
}
