package command

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/ui"
)

func (a *app) findingsCommand() *cobra.Command {
	var q store.FindingsQuery
	cmd := &cobra.Command{
		Use:   "findings [TEXT]",
		Short: "Show what is amiss in the fleet, and on which machines",
		Long: `Show the findings that stand now, each with the number of machines that have it.

With a filter, or TEXT to look for in the code or path, it lists those machines.`,
		Example: "  ccpd findings --code server_unlisted --mcp-server notes",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			q.Search = strings.Join(args, "")
			return a.operate(cmd.Context(), func(op authority.Operator) error {
				page, err := op.Findings(cmd.Context(), q)
				if err == nil {
					a.ui.Result(page)
					a.findings(page, q != store.FindingsQuery{})
				}
				return err
			})
		},
	}
	cmd.Flags().StringVar(&q.Code, "code", "", "only findings with this `CODE`, such as modified or server_unlisted")
	cmd.Flags().StringVar(&q.Server, "mcp-server", "", "only findings about the MCP server with this `NAME`")
	cmd.Flags().StringVar(&q.Path, "path", "", "only findings at or below `PATH`")
	cmd.Flags().StringVar(&q.Agent, "agent", "", "only findings in the agent with this `ID`, or in \"bundle\"")
	cmd.Flags().StringVar(&q.Channel, "channel", "", "only machines on `CHANNEL`")
	return cmd
}

func (a *app) findings(page store.FindingsPage, filtered bool) {
	rows := [][]string{{"MACHINES", "CODE", "AGENT", "PATH", "SUCH AS"}}
	if filtered {
		rows = [][]string{{"MACHINE", "CODE", "AGENT", "PATH", "CHANNEL", "LAST RECEIPT"}}
	}
	for _, g := range page.Findings {
		row := func(first string, last ...string) {
			rows = append(rows, append([]string{first, string(g.Code), g.Agent, g.Path}, last...))
		}
		var names []string
		for _, h := range g.Hosts {
			names = append(names, h.Name)
			if filtered {
				row(h.Name, h.Channel, h.Attested.String())
			}
		}
		if !filtered {
			row(fmt.Sprint(g.Machines), strings.Join(names, ", "))
		} else if n := g.Machines - len(g.Hosts); n > 0 {
			row(fmt.Sprintf("(%d more)", n))
		}
	}
	if len(page.Findings) > 0 {
		a.table(rows, make([]int, len(rows[0])))
	}
	a.ui.Printf("%s on %s\n", ui.Count(len(page.Findings)+page.More, "finding"), ui.Count(page.Machines, "machine"))
	if page.More > 0 {
		a.ui.Printf("Not listed: %s. To see more, add a filter.\n", ui.Count(page.More, "rarer finding"))
	}
}
