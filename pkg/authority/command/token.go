package command

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"ccp/pkg/frost"
)

func (a *app) operatorTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "operator-token FILE",
		Short: "Write a new operator token to FILE, and end the old one",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir, err := a.dir()
			if err != nil {
				return err
			}
			path := a.env.Abs(args[0])
			if err := checkNewSecretPath("operator token", path, dir, "name another file"); err != nil {
				return err
			}
			if err := a.newOperatorToken(cmd.Context(), path); err != nil {
				return err
			}
			a.ui.Result(struct {
				File string `json:"operator_token_file"`
			}{path})
			a.ui.Printf("The new operator token is in %s. The old one no longer works.\n", path)
			return nil
		},
	}
}

// newOperatorToken changes the token only once the new one is safely in path.
func (a *app) newOperatorToken(ctx context.Context, path string) error {
	service, err := a.open(ctx)
	if err != nil {
		return err
	}
	defer service.Close()
	token := frost.NewToken(frost.PrefixOperatorToken)
	if err := writeSecret(path, token); err != nil {
		return err
	}
	if err := service.SetOperatorToken(ctx, token); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
