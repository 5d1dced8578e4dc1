package command

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/authority/report"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

// How much of a host the terminal shows. An export has all of it.
const (
	shownReceipts = 20
	shownFindings = 50
)

func (a *app) fleetCommand() *cobra.Command {
	var q store.FleetQuery
	var asCSV, inventory bool
	cmd := &cobra.Command{
		Use:   "fleet [NAME]",
		Short: "Show every machine's state, or one machine's findings and history",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case asCSV && a.ui.JSON:
				return fault.Usage.Errorf("--csv and --json both choose the format").Hint("give one of them")
			case len(args) > 0 && (inventory || q != store.FleetQuery{}):
				return fault.Usage.Errorf("filters choose among machines, and NAME is one").
					Hint("leave out NAME or the filters")
			}
			return a.operate(cmd.Context(), func(op authority.Operator) error {
				if len(args) > 0 {
					return a.host(cmd.Context(), op, args[0], asCSV)
				}
				byInventory := q.System+q.CcpVersion+q.Agent+q.Governed != "" || q.Idle != 0
				return a.fleet(cmd.Context(), op, q, asCSV, inventory || byInventory)
			})
		},
	}
	cmd.Flags().StringVar((*string)(&q.State), "state", "",
		"only machines in `STATE`: "+strings.Join(store.StateNames(), ", "))
	cmd.Flags().StringVar(&q.Channel, "channel", "", "only machines on `CHANNEL`")
	cmd.Flags().StringVar(&q.Search, "search", "", "only machines with `TEXT` in their name or label")
	cmd.Flags().StringVar(&q.System, "system", "", "only machines with this `SYSTEM`: linux, arm64 or linux/arm64")
	cmd.Flags().StringVar(&q.CcpVersion, "ccp-version", "",
		"only machines with this `VERSION` of ccp; \"older\" for those that report none")
	cmd.Flags().StringVar(&q.Agent, "agent", "", "only machines that have the agent with this `ID`")
	cmd.Flags().StringVar(&q.AgentVersion, "agent-version", "", "with --agent: only this `VERSION`; 2.1 picks 2.1.x")
	cmd.Flags().StringVar(&q.Governed, "governed", "",
		"`yes|no`: only machines where every agent, or the --agent, is governed, or is not")
	cmd.Flags().Var((*duration)(&q.Idle), "idle",
		"only machines where no hook, or not that of the --agent, has decided a call for this long, such as 7d")
	cmd.Flags().BoolVar(&q.Repaired, "repaired", false, "only machines that repaired a hook in the last 30 days")
	cmd.Flags().BoolVar(&q.NeedsUpgrade, "needs-upgrade", false,
		"only machines whose ccp is too old for their channel's newest version")
	cmd.Flags().BoolVar(&inventory, "inventory", false,
		"show each machine's system, ccp and agents, as a filter on those does")
	cmd.Flags().BoolVar(&asCSV, "csv", false, "print CSV")
	return cmd
}

func (a *app) export(list report.Export, asCSV bool) error {
	if asCSV {
		return list.WriteCSV(a.ui.Out)
	}
	a.ui.JSON = false // the listing is the one object, and is too long to hold
	return list.WriteJSON(a.ui.Out)
}

// The widths at which a cell of the fleet goes on in the next line.
const (
	whyWidth    = 56
	labelWidth  = 24
	agentsWidth = 64
)

func stateRows(h store.Host, now frost.Time) [][]string {
	return tallRow([]string{h.Name, string(h.State), h.Channel, orDash(report.Bundle(h)), orDash(h.Attested)},
		wrap(why(h, now), " ", whyWidth), wrap(h.Label, " ", labelWidth))
}

func inventoryRows(h store.Host, _ frost.Time) [][]string {
	return tallRow([]string{h.Name, string(h.State), orDash(report.System(h)), orDash(report.CcpVersion(h))},
		wrap(orDash(report.Agents(h)), "; ", agentsWidth))
}

func (a *app) fleet(ctx context.Context, from authority.FleetReader, q store.FleetQuery, asCSV, inventory bool) error {
	list, err := report.ListFleet(ctx, from, q)
	if err != nil {
		return err
	} else if asCSV || a.ui.JSON {
		return a.export(list, asCSV)
	}
	rows, rowsOf := [][]string{{"NAME", "STATE", "CHANNEL", "BUNDLE", "LAST RECEIPT", "WHY", "LABEL"}}, stateRows
	if inventory {
		rows, rowsOf = [][]string{{"NAME", "STATE", "SYSTEM", "CCP", "AGENTS"}}, inventoryRows
	}
	widths := make([]int, len(rows[0])) // they only grow, so later pages line up as far as they can
	for hosts, err := range list.Pages() {
		if err != nil {
			return err
		} else if len(hosts) == 0 {
			continue
		}
		for _, h := range hosts {
			rows = append(rows, rowsOf(h, list.Head.Time)...)
		}
		a.table(rows, widths)
		rows = nil
	}
	total, counts := 0, make([]string, 0, len(store.States))
	for _, state := range store.States {
		total += list.Head.Counts[state]
		counts = append(counts, fmt.Sprint(list.Head.Counts[state], " ", state))
	}
	a.ui.Printf("%s: %s\n", ui.Count(total, "machine"), strings.Join(counts, ", "))
	return nil
}

// why says why a host is in its state, and whether it repaired a hook lately.
func why(h store.Host, now frost.Time) string {
	return strings.Trim(report.Describe(h, now)+"; "+report.RepairMark(h, now), "; ")
}

func (a *app) host(ctx context.Context, from authority.FleetReader, name string, asCSV bool) error {
	list, err := report.ListHistory(ctx, from, name)
	if refused, ok := errors.AsType[*frost.Error](err); ok && refused.Code == frost.CodeNotFound {
		return fault.Usage.Errorf("%s", refused.Message).Hint("look for it with 'ccpd fleet --search TEXT'")
	} else if err != nil {
		return err
	} else if asCSV || a.ui.JSON {
		return a.export(list, asCSV)
	}
	h := list.Head.Host
	a.ui.Printf("%s is %s\n", h.Name, strings.TrimSuffix(string(h.State)+": "+why(h, list.Head.Time), ": "))
	if h.Label != "" {
		a.ui.Printf("  label    %s\n", h.Label)
	}
	a.ui.Printf("  channel  %s\n", h.Channel)
	if h.OlderCcp {
		a.ui.Printf("  system   not reported: its ccp is older than the inventory\n")
	} else if h.CcpVersion != "" {
		a.ui.Printf("  system   %s, ccp %s\n", report.System(h), h.CcpVersion)
	}
	for _, agent := range h.Agents {
		a.ui.Printf("  agent    %s\n", agent)
	}
	for _, key := range list.Head.Keys {
		ended := ""
		if key.Revoked != 0 {
			ended = ", ended " + key.Revoked.String()
		}
		a.ui.Printf("  key      %s, enrolled %s%s\n", key.KeyID, key.Enrolled, ended)
	}
	for history := range list.Pages() { // the first page cannot fail
		a.history(h, history)
		break
	}
	return nil
}

func (a *app) history(h store.Host, history []frost.Receipt) {
	if len(history) == 0 {
		return
	}
	findings := frost.InReadingOrder(history[0].Findings)
	if history[0].KeyID == h.KeyID && len(findings) > 0 {
		a.ui.Printf("\nFindings in the last receipt:\n")
		var rows [][]string
		for _, f := range findings[:min(len(findings), shownFindings)] {
			rows = append(rows, []string{"", string(f.Code), string(f.Place), f.Path, f.Detail})
		}
		a.table(rows, make([]int, len(rows[0])))
	}
	a.ui.Printf("\nHistory:\n")
	rows := [][]string{{"", "TIME", "VERDICT", "BUNDLE", "FINDINGS", "REPAIRS", "KEY"}}
	for _, r := range history[:min(len(history), shownReceipts)] {
		rows = append(rows, []string{
			"", r.Time.String(), r.Outcome(), orDash(r.BundleVersion), orDash(frost.CountFindings(r.Findings)),
			orDash(len(r.History)), r.KeyID.String()[:8],
		})
	}
	a.table(rows, make([]int, len(rows[0])))
	if len(history) > shownReceipts || len(findings) > shownFindings {
		a.ui.Printf("There is more: --csv and --json give all of it.\n")
	}
}

// table prints rows of outside text in columns, widening widths to fit them.
func (a *app) table(rows [][]string, widths []int) {
	for _, row := range rows {
		for i := range row {
			row[i] = ui.Clean(row[i])
			widths[i] = max(widths[i], len(row[i]))
		}
	}
	lines := make([]string, len(rows))
	for n, row := range rows {
		var line strings.Builder
		for i, text := range row {
			fmt.Fprintf(&line, "%-*s", widths[i]+2, text)
		}
		lines[n] = strings.TrimRight(line.String(), " ")
	}
	a.ui.PrintPainted(lines...)
}

func orDash[T comparable](v T) string {
	if v == *new(T) {
		return "-"
	}
	return fmt.Sprint(v)
}
