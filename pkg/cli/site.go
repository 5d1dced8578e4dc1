package cli

import (
	"time"

	"github.com/spf13/cobra"

	"ccp/clients/all"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/publisher/site"
)

type siteOptions struct {
	site.Options
	clients []string
	profile string
}

func siteCommand(a *app) *cobra.Command {
	var o siteOptions
	var upload site.Upload
	deploy := &cobra.Command{
		Use:   "deploy PROJECT",
		Short: "Deploy a site that your agent uploaded, or resume a deployment",
		Long: `Validate an upload, send you to the deployer's credential page, show the plan, and deploy
once you type a confirmation. Run it again to resume. Without a terminal it shows the
plan and stops; --yes never confirms.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.complete(a, args[0]); err != nil {
				return err
			}
			report, err := site.Deploy(cmd.Context(), o.Options, upload)
			o.print(report)
			return err
		},
	}
	deploy.Flags().StringVar(&upload.InputRef, "input-ref", "", "the `REF` of the finalised upload, from your agent")
	deploy.Flags().BoolVar(&upload.Replace, "replace", false,
		"put the upload in the place of a stable site, where ccp otherwise stops")
	deploy.Flags().BoolVar(&upload.StartOver, "start-over", false,
		"give up an unfinished deployment that is not under way at the deployer")
	rollback := &cobra.Command{
		Use:   "rollback PROJECT",
		Short: "Restore an earlier deployment that you pick",
		Long: `Show the current state and the recorded candidates, and restore the one that you pick once
you type a confirmation. Without a terminal it shows them and stops; --yes never confirms.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.complete(a, args[0]); err != nil {
				return err
			}
			report, err := site.Rollback(cmd.Context(), o.Options)
			o.print(report)
			return err
		},
	}
	cmd := &cobra.Command{Use: "site", Short: "Deploy and roll back sites through the publisher"}
	for _, sub := range []*cobra.Command{deploy, rollback} {
		clientFlag(sub, &o.clients, "use this agent's tokens")
		sub.Flags().StringVar(&o.profile, "profile", "", "the "+all.WithProfiles()+" profile")
		ui.DurationFlag(sub, &o.Timeout, "timeout", 5*time.Minute, "how long one request may take")
		ui.DurationFlag(sub, &o.Wait, "wait", 15*time.Minute,
			"how long to wait for credentials, and for the site to become stable")
		cmd.AddCommand(sub)
	}
	return cmd
}

// complete checks the flags, and fills in the options that are not flags.
func (o *siteOptions) complete(a *app, project string) (err error) {
	if o.Timeout <= 0 || o.Wait <= 0 {
		return fault.Usage.Errorf("--timeout and --wait must be more than zero")
	}
	o.Project, o.Dialer, o.UI = project, a.dialer(), a.ui
	o.Agents, err = a.agents(o.clients, o.profile)
	return err
}

func (o *siteOptions) print(report *site.Report) {
	if report == nil {
		return
	}
	o.UI.Result(report)
	if report.Done {
		o.UI.Printf("%s is stable with artifact %s.\n", report.Project, report.Artifact)
	}
}
