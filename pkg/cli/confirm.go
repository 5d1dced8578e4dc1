package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/enforce/approval"
	"ccp/pkg/frost"
)

func confirmCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "confirm [ID]",
		Short: "Show a call that needs your confirmation, and let it through once",
		Long: `Show a call that needs your confirmation, and let it through once. An agent that
cannot ask you gives you the ID. With no ID, this shows the newest call that waits.
After your yes, the agent has ten minutes to make exactly that call again. This
needs a terminal, and --yes confirms nothing.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return runConfirm(cmd.Context(), a, strings.Join(args, ""))
		},
	}
}

func runConfirm(ctx context.Context, a *app, id string) error {
	id, expires, err := approval.Confirm(ctx, a.env, a.ui, id)
	if err != nil {
		return err
	}
	a.ui.Result(struct {
		Confirmed string     `json:"confirmed"`
		Expires   frost.Time `json:"expires"`
	}{id, expires})
	a.ui.Printf("Confirmed. Have the agent make the same call again before %s.\n",
		expires.Time().Local().Format(time.TimeOnly))
	return nil
}
