package cli

import (
	"context"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/pkg/doctor"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/policy/pin"
)

func (a *app) mcpToolsCommand() *cobra.Command {
	var o entryOptions
	var pins bool
	cmd := &cobra.Command{
		Use:   "tools NAME",
		Short: "List the tools of an installed server, using its entry as written",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if pins {
				return a.mcpPins(cmd.Context(), args[0], o)
			}
			return a.mcpTools(cmd.Context(), args[0], o)
		},
	}
	o.flags(cmd)
	cmd.Flags().BoolVar(&pins, "pins", false, "print the block of a policy file that pins the server as it is now")
	return cmd
}

// mcpPins asks the server itself, since a gate would leave out what has changed.
func (a *app) mcpPins(ctx context.Context, name string, o entryOptions) error {
	_, entry, err := a.entry(name, o)
	if err != nil {
		return err
	}
	target, err := doctor.Upstream(a.dialer(), entry.Server)
	if err != nil {
		return err
	}
	a.ui.Mask(target.Secrets()...)
	if own, ok := target.Auth.(*signin.Authorizer); ok {
		defer own.Settle()
	}
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	offer, err := a.dialer().Offer(ctx, target)
	if err != nil {
		return explainOutcome(name, err)
	}
	definitions, err := pin.Read(offer.Instructions, offer.Tools)
	if err != nil {
		return err
	}
	block := definitions.Set().TOML(name)
	a.ui.Result(struct {
		Policy string `json:"policy"`
		pin.Definitions
	}{block, definitions})
	a.ui.PrintLines(block)
	return nil
}

func (a *app) mcpTools(ctx context.Context, name string, o entryOptions) error {
	_, entry, err := a.entry(name, o)
	if err != nil {
		return err
	}
	a.ui.Mask(entry.Secrets()...)
	var tools []*mcp.Tool
	err = a.withConn(ctx, entry, o, func(ctx context.Context, conn *mcpconn.Conn) (err error) {
		tools, err = conn.Tools(ctx)
		return err
	})
	a.ui.Result(struct {
		Outcome string      `json:"outcome"`
		Tools   []*mcp.Tool `json:"tools"`
	}{outcome(err), append([]*mcp.Tool{}, tools...)})
	if err == nil && len(tools) == 0 {
		a.ui.Printf("The connection works, and %s lists no tools.\n", name)
	}
	width := 0
	for _, t := range tools {
		width = max(width, len(t.Name))
	}
	for _, t := range tools {
		summary, _, _ := strings.Cut(entry.Redact(t.Description), "\n")
		a.ui.Printf("%s%s  %s\n", t.Name, strings.Repeat(" ", width-len(t.Name)), clients.Brief(summary))
	}
	return explainOutcome(name, err)
}
