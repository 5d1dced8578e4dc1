package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/frost"
)

func (a *app) inviteCommand() *cobra.Command {
	var channel string
	ttl := duration(authority.DefaultInviteTTL)
	cmd := &cobra.Command{
		Use:   "invite NAME",
		Short: "Print a single-use invite that enrols one machine as NAME",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.operate(cmd.Context(), func(op authority.Operator) error {
				return a.invite(cmd.Context(), op, authority.InviteRequest{Name: args[0], Channel: channel, TTL: time.Duration(ttl)})
			})
		},
	}
	cmd.Flags().StringVar(&channel, "channel", frost.DefaultChannel, "the `CHANNEL` that the machine follows")
	cmd.Flags().Var(&ttl, "ttl", "how long the invite stays open")
	return cmd
}

func (a *app) invite(ctx context.Context, op authority.Operator, r authority.InviteRequest) error {
	invitation, err := op.Invite(ctx, r)
	if err != nil {
		return err
	}
	text := invitation.Invite.Export()
	a.ui.SecretResult(frost.InviteReply{Invite: text, Name: r.Name, Channel: r.Channel, Expires: invitation.Expires})
	if !a.ui.JSON {
		if _, err := fmt.Fprintln(a.ui.Out, text); err != nil {
			return err
		}
		a.ui.Notef("This invite enrols one machine as %s, on channel %s, until %s. Paste it into 'ccp install'.", r.Name, r.Channel, invitation.Expires)
	}
	_, err = op.Latest(ctx, r.Channel)
	if refused, ok := errors.AsType[*frost.Error](err); ok && refused.Code == frost.CodeNoBundle {
		a.ui.Warnf("%v", err)
	}
	return nil
}
