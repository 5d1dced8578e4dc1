package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/govern"
	"ccp/pkg/home/plugins"
	"ccp/pkg/publisher/install"
)

type uninstallOptions struct {
	clients []string
	purge   bool
}

func (a *app) uninstallCommand() *cobra.Command {
	var o uninstallOptions
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove what ccp wrote, and nothing else",
		Long: `Remove what ccp wrote, and nothing else. A config that nobody has changed since
gets its original bytes back. It needs no server and no keyring.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.uninstall(cmd.Context(), o) },
	}
	clientFlag(cmd, &o.clients, "remove from this agent only")
	cmd.Flags().BoolVar(&o.purge, "purge", false, "also forget this machine's identity, bundles, receipts, sign-ins, added servers, approvals, deployments in progress and decision log")
	return cmd
}

type uninstallReport struct {
	Changes []change `json:"changes"`
	Purged  bool     `json:"purged"`
}

func (a *app) uninstall(ctx context.Context, o uninstallOptions) error {
	if o.purge && len(o.clients) > 0 {
		return fault.Usage.Errorf("--purge forgets what all agents share").Hint("leave out --client or --purge")
	}
	in, err := a.installer()
	if err != nil {
		return err
	}
	agents, err := a.agents(o.clients, "")
	if err != nil {
		return err
	}
	schedule, err := a.scheduler()
	if err != nil {
		return err
	}
	removal, err := in.Uninstall(ctx, o.clients, agents, schedule)
	result := uninstallReport{Changes: a.printRemoval(removal)}
	if a.ui.Result(&result); err != nil {
		return err
	}
	if len(result.Changes) == 0 {
		a.ui.Printf("Nothing of ccp's is in any agent's files.\n")
	}
	h, err := a.governed()
	if err != nil || len(o.clients) > 0 {
		return err
	}
	if !o.purge {
		a.printKept(h, in.Home)
		return nil
	}
	if err := in.Purge(ctx, schedule); err != nil {
		return err
	}
	purged, err := h.Purge(ctx)
	if result.Purged = err == nil; result.Purged {
		a.printPurged(purged)
	}
	return err
}

func (a *app) printRemoval(r *install.Removal) []change {
	if r.Stopped {
		a.ui.Printf("Stopped the scheduled sync.\n")
	}
	changes := a.printSteps(r.Steps)
	for _, step := range r.Schedule { // its folder is not ccp's, and stays
		a.ui.Printf("Removed the schedule's files from %s\n", step.File.Path)
		changes = append(changes, newChange(step))
	}
	for _, g := range r.Grants {
		a.ui.Printf("The operator can now revoke install %s; otherwise its tokens %s.\n", g.InstallID, g.Expiry(time.Now()))
	}
	return changes
}

func (a *app) printKept(h *govern.Host, home string) {
	if id := h.Status().Identity; id != nil {
		a.ui.Printf("This machine stays enrolled as %s; --purge forgets that too.\n", id.Name)
	}
	if added, _ := (plugins.Store{Home: home}).All(); len(added) > 0 {
		a.ui.Printf("The pins and sign-ins of %s stay; 'ccp mcp remove NAME' or --purge forgets them.\n", ui.Count(len(added), "added server"))
	}
}

func (a *app) printPurged(p *govern.Purged) {
	for _, w := range p.Warnings {
		a.warn(w)
	}
	if p.Identity != nil {
		a.ui.Printf("Forgot the identity %s, its key, bundles and receipts.\n", p.Identity.Name)
	}
	if p.Aside != "" {
		a.ui.Printf("Files that were set aside are still in %s\n", p.Aside)
	}
}
