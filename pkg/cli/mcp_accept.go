package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"ccp/pkg/base/ui"
	"ccp/pkg/plugin"
	"ccp/pkg/policy/pin"
)

func mcpAcceptCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "accept NAME",
		Short: "Review a server's changed or new tools, and pin them",
		Long: `Show how an added server differs from its pins, ask, and pin exactly what was shown.
It never widens the scopes or the catalog's list of tools, and cannot lift a policy's pins.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runAccept(cmd.Context(), a, args[0]) },
	}
}

func runAccept(ctx context.Context, a *app, name string) error {
	m, err := openPlugins(a)
	if err != nil {
		return err
	}
	review, err := m.Accept(ctx, name)
	review = cmp.Or(review, &plugin.Review{Changes: []pin.Change{}})
	a.ui.Result(review)
	if review.Accepted {
		a.ui.Printf("Pinned %s. Running gates follow at once.\n", ui.Count(len(review.Changes), "change"))
	} else if err == nil {
		a.ui.Printf("Nothing to accept: %s is as it was pinned.\n", name)
	}
	if len(review.Hidden) > 0 {
		hidden := ui.Some(review.Hidden, 12)
		a.ui.Printf("Still hidden, since the catalog did not name them when it was added: %s\n", hidden)
	}
	return err
}

func printPinChanges(console *ui.Console, changes []pin.Change) {
	printLine := func(format string, args ...any) { console.Printf(format+"\n", args...) }
	if console.JSON && !console.Yes { // whoever is asked must still see them
		printLine = console.Notef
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
