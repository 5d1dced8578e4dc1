package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"ccp/pkg/govern"
)

// transportFlag adds --transport to a command that talks to ccpd.
func (a *app) transportFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.via, "transport", "", "reach the server over `rest|mcp` (default: CCP_TRANSPORT, or else rest)")
}

// governed opens this machine's governance state, on the chosen transport.
func (a *app) governed() (*govern.Host, error) {
	h, err := govern.Open(a.env, a.transport)
	if err != nil {
		return nil, err
	}
	return h, h.UseTransport(cmp.Or(a.via, a.env.Get("CCP_TRANSPORT"), "rest"), a.transport)
}
