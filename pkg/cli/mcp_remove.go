package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
)

func (a *app) mcpRemoveCommand() *cobra.Command {
	var clientIDs []string
	cmd := &cobra.Command{
		Use:   "remove NAME",
		Short: "Take an added server from your agents, and revoke its sign-in",
		Args:  cobra.ExactArgs(1),
		RunE:  func(cmd *cobra.Command, args []string) error { return a.mcpRemove(cmd.Context(), args[0], clientIDs) },
	}
	clientFlag(cmd, &clientIDs, "remove from this agent only")
	return cmd
}

func (a *app) mcpRemove(ctx context.Context, name string, clientIDs []string) error {
	m, err := a.plugins()
	if err != nil {
		return err
	}
	if _, err := a.agents(clientIDs, ""); err != nil {
		return err
	}
	out, err := m.Remove(ctx, name, clientIDs)
	if out == nil {
		return err
	}
	a.ui.Result(struct {
		Changes   []change `json:"changes"`
		SignedOut bool     `json:"signed_out"`
		Revoked   bool     `json:"revoked"`
	}{a.printSteps(out.Steps), out.SignedOut, out.Revoked})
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
		a.ui.Printf("%s, and deleted its token. The token was not revoked, so it lasts until it expires or you revoke it at its issuer.\n", done)
	default:
		a.ui.Printf("Removed %s.\n", name)
	}
	return err
}
