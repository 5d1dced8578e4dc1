package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/fault"
	"ccp/pkg/plan"
	"ccp/pkg/plugin"
	"ccp/pkg/ui"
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
	cmd.Flags().BoolVar(&o.purge, "purge", false, "also forget this machine's identity, bundles, receipts, sign-ins, added servers, approvals and decision log")
	return cmd
}

func isSchedule(s plan.Step) bool { return s.Owner == plan.Schedule }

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
	s, err := a.scheduler()
	if err != nil {
		return err
	}
	// First, or a sync could put back what goes next.
	scheduled := len(o.clients) == 0 && a.stopSchedule(ctx, s)
	removal, err := in.Uninstall(ctx, o.clients, agents)
	if removal == nil {
		return err
	}
	if scheduled {
		steps, removeErr := s.Remove(ctx)
		removal.Steps, err = append(removal.Steps, steps...), errors.Join(err, removeErr)
	}
	result := struct {
		Changes []change `json:"changes"`
		Purged  bool     `json:"purged"`
	}{Changes: a.printSteps(slices.DeleteFunc(slices.Clone(removal.Steps), isSchedule))}
	for _, step := range removal.Steps {
		if isSchedule(step) && step.Action == plan.Remove { // its folder is not ccp's, and stays
			a.ui.Printf("Removed the schedule's files from %s\n", step.File.Path)
			result.Changes = append(result.Changes, newChange(step))
		}
	}
	a.ui.Result(&result)
	for _, g := range removal.Grants {
		if time.Now().Before(g.Expires) {
			a.ui.Printf("The operator can now revoke install %s; otherwise its tokens %s.\n", g.InstallID, g.Expiry(time.Now()))
		}
	}
	if err != nil {
		return err
	}
	if len(result.Changes) == 0 {
		a.ui.Printf("Nothing of ccp's is in any agent's files.\n")
	}
	h, err := a.governed()
	if err != nil {
		return err
	}
	if !o.purge {
		if id := h.Status().Identity; id != nil && len(o.clients) == 0 {
			a.ui.Printf("This machine stays enrolled as %s; --purge forgets that too.\n", id.Name)
		}
		if added, _ := (plugin.Store{Home: in.Home}).All(); len(added) > 0 && len(o.clients) == 0 {
			a.ui.Printf("The pins and sign-ins of %s stay; 'ccp mcp remove NAME' or --purge forgets them.\n", ui.Count(len(added), "added server"))
		}
		return nil
	}
	if err := in.Purge(ctx); err != nil {
		return err
	}
	purged, err := h.Purge(ctx)
	if err != nil {
		return err
	}
	result.Purged = true
	if err := errors.Join(s.Forget(), s.ForgetVariables()); err != nil {
		return err
	}
	for _, w := range purged.Warnings {
		a.warn(w)
	}
	if purged.Identity != nil {
		a.ui.Printf("Forgot the identity %s, its key, bundles and receipts.\n", purged.Identity.Name)
	}
	if purged.Aside != "" {
		a.ui.Printf("Files that were set aside are still in %s\n", purged.Aside)
	}
	return nil
}
