package command

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/base/fault"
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

func (a *app) supportTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "support-token [FILE]",
		Short: "Print a new read-only token for the fleet, or write it to FILE, and end the old one",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.operate(cmd.Context(), func(op authority.Operator) error {
				return a.newSupportToken(cmd.Context(), op, cell(args, 0))
			})
		},
	}
}

func (a *app) newSupportToken(ctx context.Context, op authority.Operator, file string) (err error) {
	var r struct {
		Token string `json:"support_token,omitempty"`
		File  string `json:"support_token_file,omitempty"`
	}
	token := frost.NewToken(frost.PrefixSupportToken)
	if file == "" {
		r.Token, err = token, op.SetSupportToken(ctx, token)
	} else {
		r.File = a.env.Abs(file)
		if err = checkAbsent("support token", r.File, "name another file"); err == nil {
			err = saveThenSet(ctx, r.File, token, op.SetSupportToken)
		}
	}
	if err != nil {
		return err
	}
	a.ui.SecretResult(r)
	if r.Token != "" && !a.ui.JSON {
		_, err = fmt.Fprintln(a.ui.Out, token) // past the console, which would mask it
	}
	a.ui.Notef("The new support token reads the fleet and changes nothing. Any older one no longer works.")
	return err
}

func (a *app) newOperatorToken(ctx context.Context, path string) error {
	service, err := a.open(ctx)
	if err != nil {
		return err
	}
	defer service.Close()
	return saveThenSet(ctx, path, frost.NewToken(frost.PrefixOperatorToken), service.SetOperatorToken)
}

// saveThenSet changes a token only once the new one is safely on disk.
func saveThenSet(ctx context.Context, path, token string, set func(context.Context, string) error) error {
	if err := writePending(path, token); err != nil {
		return err
	}
	if err := set(ctx, token); isRefusal(err) {
		return errors.Join(err, os.Remove(pendingPath(path)))
	} else if err != nil {
		return fault.CodeOf(err).Wrap(err).Hint("the old token may have ended; run the same command again")
	}
	return renameIfAbsent(pendingPath(path), path)
}
