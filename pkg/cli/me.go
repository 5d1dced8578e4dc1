package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/govern"
)

// listedReceipts is how many attestations a person is shown.
const listedReceipts = 10

type meOptions struct {
	readToken bool
	transport transportOption
}

func meCommand(a *app) *cobra.Command {
	var o meOptions
	cmd := &cobra.Command{
		Use:   "me",
		Short: "Show everything that the server holds about this machine",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := o.transport.open(a)
			if err != nil {
				return err
			}
			if o.readToken {
				return showReadToken(cmd.Context(), a.ui, h)
			}
			me, err := h.Me(cmd.Context())
			if err == nil {
				a.ui.Result(me)
				printMe(a.ui, me)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&o.readToken, "read-token", false,
		"get a new token for the server's /me page; shown only on a terminal")
	o.transport.addFlag(cmd)
	return cmd
}

func showReadToken(ctx context.Context, c *ui.Console, h *govern.Host) error {
	if c.JSON || !ui.IsTerminal(c.Out) {
		return fault.Usage.Errorf("a read token is for a person, so it is shown only on a terminal; none was made").
			Hint("run it in a terminal, with no pipe and no --json; a script can use 'ccp me --json'")
	}
	token, page, err := h.NewReadToken(ctx)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(c.Out, token.Token); err != nil { // past the console, which would mask it
		return err
	}
	c.Printf("Paste it at %s to see this machine's records, until %s. ccp keeps no copy.\n", page, token.Expires)
	return nil
}

func printMe(c *ui.Console, me *frost.MyData) {
	c.Printf("%s, on channel %s\n", me.Name, me.Channel)
	if me.State != "" {
		c.Printf("  State        %s\n", strings.TrimSuffix(me.State+": "+me.Why, ": "))
	}
	if me.Label != "" {
		c.Printf("  Label        %s\n", me.Label)
	}
	c.Printf("  Machine key  %s\n  Invited      %s\n  Enrolled     %s\n", me.KeyID, me.Invited, me.Enrolled)
	if len(me.Evidence) > 0 {
		printInventory(c, me.Evidence[0].Attestation.Inventory)
	}
	if r := me.HookRepair; r.Time != 0 {
		c.Printf("  Hook repair  in %s, reported %s\n", r.Where(), r.Time)
	}
	for _, expires := range me.ReadTokensExpire {
		c.Printf("  Read token   until %s\n", expires)
	}
	for _, open := range me.Approvals {
		c.Printf("  Approval     request %s is open until %s\n", open.Request.Short(), open.Expires)
	}
	for _, r := range me.ApprovalRecords {
		c.Printf("  Approval     %s, asked %s under %s: %s\n", r.ID(), r.Asked, cmp.Or(r.Rule, "no bundle rule"),
			r.Outcome())
	}
	if len(me.Counts) > 0 {
		c.Printf("Calls that the bundle decided since %s:\n", me.Counts[0].Day)
	}
	for _, n := range me.ByDecision() {
		c.Printf("  %8d  %-7s  %-7s  %s\n", n.Calls, n.Action, n.Mode, cmp.Or(n.Rule, "(no rule)"))
	}
	c.Printf("The server holds %s.\n", ui.Count(len(me.Evidence), "attestation"))
	for _, e := range me.Evidence[:min(len(me.Evidence), listedReceipts)] {
		r := e.Receipt
		c.Printf("  %s  %-9s  bundle version %d, %s, %s\n", r.Time, r.Outcome(), r.BundleVersion,
			ui.Count(len(me.ObservationSets[e.ObservationSet])+e.Attestation.Summarized(), "file"),
			ui.Count(frost.CountFindings(r.Findings), "finding"))
		if len(r.Subjects) > 0 {
			c.Printf("    about %s\n", strings.Join(subjectLines(r.Subjects), ", "))
		}
	}
	if len(me.Evidence) > 0 {
		c.Printf("'ccp me --json' gives every one in full, with its receipt.\n")
	}
}

func printInventory(c *ui.Console, v frost.Inventory) {
	if !v.IsZero() {
		c.Printf("  System       %s/%s, ccp %s\n", v.OS, v.Arch, v.Version)
	}
	for _, agent := range v.Agents {
		c.Printf("  Agent        %s\n", agent)
	}
}

// subjectLines returns KEY=VALUE for each subject, in the order of the keys.
func subjectLines(subjects map[string]string) (lines []string) {
	for _, key := range slices.Sorted(maps.Keys(subjects)) {
		lines = append(lines, key+"="+subjects[key])
	}
	return lines
}
