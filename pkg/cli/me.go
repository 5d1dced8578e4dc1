package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/govern"
)

// listedReceipts is how many attestations a person is shown.
const listedReceipts = 10

func (a *app) meCommand() *cobra.Command {
	var readToken bool
	cmd := &cobra.Command{
		Use:   "me",
		Short: "Show everything that the server holds about this machine",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := a.governed()
			if err != nil {
				return err
			}
			if readToken {
				return a.showReadToken(cmd.Context(), h)
			}
			me, err := h.Me(cmd.Context())
			if err == nil {
				a.ui.Result(me)
				a.printMe(me)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&readToken, "read-token", false, "get a new token for the server's /me page; shown only on a terminal")
	a.transportFlag(cmd)
	return cmd
}

func (a *app) showReadToken(ctx context.Context, h *govern.Host) error {
	if a.ui.JSON || !ui.IsTerminal(a.ui.Out) {
		return fault.Usage.Errorf("a read token is for a person, so it is shown only on a terminal; none was made").
			Hint("run it in a terminal, with no pipe and no --json; a script can use 'ccp me --json'")
	}
	grant, page, err := h.NewReadToken(ctx)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(a.ui.Out, grant.Token); err != nil { // past the console, which would mask it
		return err
	}
	a.ui.Printf("Paste it at %s to see this machine's records, until %s. ccp keeps no copy.\n", page, grant.Expires)
	return nil
}

func (a *app) printMe(me *frost.MyData) {
	a.ui.Printf("%s, on channel %s\n", me.Name, me.Channel)
	if me.Label != "" {
		a.ui.Printf("  Label        %s\n", me.Label)
	}
	a.ui.Printf("  Machine key  %s\n  Invited      %s\n  Enrolled     %s\n", me.KeyID, me.Invited, me.Enrolled)
	for _, expires := range me.ReadTokensExpire {
		a.ui.Printf("  Read token   until %s\n", expires)
	}
	for _, open := range me.Approvals {
		a.ui.Printf("  Approval     request %s is open until %s\n", open.Request.Short(), open.Expires)
	}
	a.ui.Printf("The server holds %s.\n", ui.Count(len(me.Evidence), "attestation"))
	for _, e := range me.Evidence[:min(len(me.Evidence), listedReceipts)] {
		r := e.Receipt
		a.ui.Printf("  %s  %-9s  bundle version %d, %s, %s\n", r.Time, r.Verdict, r.BundleVersion,
			ui.Count(len(me.ObservationSets[e.ObservationSet]), "file"), ui.Count(len(r.Findings), "finding"))
	}
	if len(me.Evidence) > 0 {
		a.ui.Printf("'ccp me --json' gives every one in full, with its receipt.\n")
	}
}
