package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"ccp/pkg/base/ui"
	"ccp/pkg/policy/pin"
)

func (a *app) mcpAcceptCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "accept NAME",
		Short: "Review a server's changed or new tools, and pin them",
		Long: `Show how an added server differs from its pins, ask, and pin exactly what was shown.
It never widens the scopes or the catalog's list of tools, and cannot lift a policy's pins.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.mcpAccept(cmd.Context(), args[0]) },
	}
}

func (a *app) mcpAccept(ctx context.Context, name string) error {
	m, err := a.plugins()
	if err != nil {
		return err
	}
	result := struct {
		Changes  []pin.Change `json:"changes"`
		Accepted bool         `json:"accepted"`
		Hidden   []string     `json:"hidden,omitempty"`
	}{Changes: []pin.Change{}}
	a.ui.Result(&result)
	m.Show = func(changes []pin.Change) {
		result.Changes = changes
		a.printChanges(changes)
	}
	out, err := m.Accept(ctx, name)
	if out == nil {
		return err
	}
	if result.Accepted, result.Hidden = len(out.Changes) > 0, out.Unnamed; result.Accepted {
		a.ui.Printf("Pinned %s. Running gates follow at once.\n", ui.Count(len(out.Changes), "change"))
	} else if err == nil {
		a.ui.Printf("Nothing to accept: %s is as it was pinned.\n", name)
	}
	if len(out.Unnamed) > 0 {
		a.ui.Printf("Still hidden, since the catalog did not name them when it was added: %s\n", ui.Some(out.Unnamed, 12))
	}
	return err
}

func (a *app) printChanges(changes []pin.Change) {
	printLine := func(format string, args ...any) { a.ui.Printf(format+"\n", args...) }
	if a.ui.JSON && !a.ui.Yes { // whoever is asked must still see them
		printLine = a.ui.Notef
	}
	for _, c := range changes {
		kind := "changed"
		if c.New {
			kind = "new"
		}
		printLine("=== %s (%s)", cmp.Or(c.Tool, "the server's instructions"), kind)
		for _, line := range c.Diff {
			printLine("%s", line)
		}
	}
}
