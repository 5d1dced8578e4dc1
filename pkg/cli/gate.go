package cli

import (
	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/pkg/enforce/gate"
)

func gateCommand(a *app) *cobra.Command {
	var args clients.GateArgs
	cmd := &cobra.Command{
		Use:   "gate NAME (--url URL | -- COMMAND...)",
		Short: "Put the policy in front of an MCP server, as a stdio proxy",
		Long: `Put the policy in front of an MCP server. The gate speaks MCP on standard input and
output, hides denied tools, decides each call, and passes everything else on as it is.
NAME is the server's name in the policy.`,
		Args: func(cmd *cobra.Command, _ []string) error {
			a.ui.JSON = false // stdout carries only MCP
			return args.Positional(cmd.Flags())
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return gate.Serve(cmd.Context(), args, a.dialer(), a.ui) },
	}
	args.Flags(cmd.Flags())
	homeFlag(a, cmd)
	return cmd
}
