package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
)

type removeOptions struct{ clients []string }

func mcpRemoveCommand(a *app) *cobra.Command {
	var o removeOptions
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Take an added server from your agents, and revoke its sign-in",
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), a, args[0]) },
	}
	clientFlag(cmd, &o.clients, "remove from this agent only")
	return cmd
}

func (o removeOptions) run(ctx context.Context, a *app, name string) error {
	m, err := openPlugins(a)
	if err != nil {
		return err
	}
	if _, err := a.agents(o.clients, ""); err != nil {
		return err
	}
	out, err := m.Remove(ctx, name, o.clients)
	if out == nil {
		return err
	}
	a.ui.Result(struct {
		Changes   []change `json:"changes"`
		SignedOut bool     `json:"signed_out"`
		Revoked   bool     `json:"revoked"`
	}{printSteps(a.ui, out.Steps), out.SignedOut, out.Revoked})
	done := "Removed " + name
	if !out.Added {
		done = "Signed out of " + name + ", whose entries 'ccp mcp add' did not write"
	}
	switch {
	case err != nil:
	case len(out.Left) > 0:
		a.ui.Printf("%s is still in %s, so its pins and sign-in stay.\n", name, strings.Join(out.Left, ", "))
	case out.Revoked:
		a.ui.Printf("%s, and revoked its token.\n", done)
	case out.SignedOut:
		a.ui.Printf("%s, and deleted its token. The token was not revoked, "+
			"so it lasts until it expires or you revoke it at its issuer.\n", done)
	default:
		a.ui.Printf("Removed %s.\n", name)
	}
	return err
}
