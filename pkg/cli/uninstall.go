package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/govern"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home/plugins"
)

func uninstallCommand(a *app) *cobra.Command {
	var o govern.UninstallOptions
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove what ccp wrote, and nothing else",
		Long: `Remove what ccp wrote, and nothing else. A config that nobody has changed since
gets its original bytes back. An enrolled machine tells its server, if that answers
within three seconds; it needs neither the server nor the keyring.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return uninstall(cmd.Context(), a, o) },
	}
	clientFlag(cmd, &o.Clients, "remove from this agent only")
	cmd.Flags().BoolVar(&o.Purge, "purge", false, "also forget this machine's identity, bundles, receipts, "+
		"sign-ins, added servers, approvals, deployments in progress and decision log")
	return cmd
}

type uninstallReport struct {
	Changes  []change `json:"changes"`
	Purged   bool     `json:"purged"`
	Reported bool     `json:"reported"` // to the server
}

func uninstall(ctx context.Context, a *app, o govern.UninstallOptions) error {
	h, err := transportOption("").open(a)
	if err != nil { // a mistyped CCP_TRANSPORT must not keep ccp installed
		h, err = govern.Open(a.env, a.transport)
	}
	if err != nil {
		return err
	}
	out, err := h.Uninstall(ctx, o)
	if out == nil {
		return err
	}
	changes := printUninstalled(a.ui, out)
	a.ui.Result(uninstallReport{changes, out.Purged != nil, out.Reported})
	if err != nil {
		return err
	}
	if len(changes)+len(out.Shared) == 0 {
		a.ui.Printf("Nothing of ccp's is in any agent's files.\n")
	}
	if out.Purged != nil {
		printPurged(a.ui, out.Purged)
	} else if len(o.Clients) == 0 {
		printKept(a.ui, h)
	}
	return nil
}

func printUninstalled(c *ui.Console, out *govern.Uninstalled) []change {
	printUnscheduled(c, out.Schedule)
	changes := printSteps(c, out.Steps)
	for _, step := range out.ScheduleSteps { // its folder is not ccp's, and stays
		c.Printf("Removed the schedule's files from %s\n", step.File.Path)
		changes = append(changes, newChange(step))
	}
	for _, r := range out.Installs {
		c.Printf("The operator can now revoke install %s; otherwise its tokens %s.\n",
			r.InstallID, r.Expiry(time.Now()))
	}
	for _, warning := range out.Shared {
		c.Warnf("%s", fault.Describe(warning))
	}
	for _, label := range out.Unhooked {
		c.Printf("Now %s.\n", rollout.RestartAdvice(label))
	}
	for _, dir := range out.Aside {
		c.Printf("Your own files and entries that were set aside are still in %s\n", dir)
	}
	if len(out.Aside) > 0 {
		c.Printf("To use such an entry again, copy it into the agent's config, in place of any of that name.\n")
	}
	if out.Reported {
		c.Printf("The server now shows this machine as uninstalled.\n")
	} else if out.ReportErr != nil {
		c.Warnf("the server was not told, and will show this machine as silent: %v", out.ReportErr)
	}
	return changes
}

func printKept(c *ui.Console, h *govern.Host) {
	if id := h.Status().Identity; id != nil {
		c.Printf("This machine stays enrolled as %s; --purge forgets that too.\n", id.Name)
	}
	if added, _ := (plugins.Store{Home: h.Home()}).All(); len(added) > 0 {
		c.Printf("The pins and sign-ins of %s stay; 'ccp mcp remove NAME' or --purge forgets them.\n",
			ui.Count(len(added), "added server"))
	}
}

func printPurged(c *ui.Console, p *govern.Purged) {
	for _, w := range p.Warnings {
		c.Warnf("%s", fault.Describe(w))
	}
	if p.Identity != nil {
		c.Printf("Forgot the identity %s, its key, bundles and receipts.\n", p.Identity.Name)
	}
	if p.Aside != "" {
		c.Printf("Files that were set aside are still in %s\n", p.Aside)
	}
}
