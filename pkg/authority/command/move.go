package command

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/authority"
	"ccp/pkg/authority/publish"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
)

func (a *app) moveCommand() *cobra.Command {
	var keyFile string
	cmd := &cobra.Command{
		Use:   "move NAME... CHANNEL",
		Short: "Put machines on another channel, which each follows at its next sync",
		Long: `Put machines on another channel, which each follows at its next sync: all, or none.
A move decides which bundle a machine runs, so it is signed with the signing key.`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			channel := strings.ToLower(args[len(args)-1])
			return a.operate(cmd.Context(), func(op authority.Operator) error {
				return a.move(cmd.Context(), op, args[:len(args)-1], channel, keyFile)
			})
		},
	}
	keyFlag(cmd, &keyFile)
	return cmd
}

// A moved is one name in the JSON of move.
type moved struct {
	Name     string `json:"name"`
	From     string `json:"from"`
	Enrolled bool   `json:"enrolled"` // or else only its invite has moved
	store.LastReport
}

func (a *app) move(ctx context.Context, op authority.Operator, names []string, channel, keyFile string) error {
	key, err := a.keyToSignWith(ctx, op, keyFile)
	if err != nil {
		return err
	}
	to, err := moveTo(ctx, op, key, channel)
	if err != nil {
		return err
	}
	placements, err := op.Placements(ctx, names)
	if err != nil {
		return err
	}
	var moves []frost.Move
	var list []moved
	asked := map[string]bool{}
	for _, name := range names {
		asked[name] = true
	}
	for _, p := range placements {
		enrolled := p.KeyID != frost.KeyID{}
		switch {
		case !asked[p.Name]:
			return fault.Refused.Errorf("the server answered for %q, which was not named", p.Name)
		case !enrolled && !p.Invited:
			return fault.Usage.Errorf("%s is revoked; nothing was changed", p.Name).
				Hint("leave it out, or run 'ccpd invite --replace %s --channel %s'", p.Name, channel)
		}
		m := to
		// The clock keeps the sequence rising after a restore has lost the last move.
		m.Name, m.KeyID, m.Sequence = p.Name, p.KeyID, max(time.Now().UnixMilli(), p.Sequence+1)
		m.Sign(key)
		moves, list = append(moves, m), append(list, moved{p.Name, p.Channel, enrolled, p.LastReport})
	}
	if err := op.Move(ctx, moves); err != nil {
		return err
	}
	a.printMoved(to, list)
	return nil
}

// moveTo returns what all the moves to a channel have in common.
func moveTo(ctx context.Context, op authority.Operator, key *frost.PrivateKey, channel string) (frost.Move, error) {
	trust, err := publish.Trust(ctx, op, key)
	if err != nil {
		return frost.Move{}, err
	}
	versions, err := op.Versions(ctx)
	if err != nil {
		return frost.Move{}, err
	}
	if err := checkPublished(versions.List, channel); err != nil {
		return frost.Move{}, err
	}
	manifest, err := op.Latest(ctx, channel)
	if err != nil {
		return frost.Move{}, err
	}
	newest, err := trust.VerifyManifest(manifest)
	if err != nil {
		return frost.Move{}, fault.Refused.Errorf("the newest bundle of channel %s: %w", channel, err).
			Hint("after a restore, publish on channel %s first", channel)
	}
	return frost.Move{
		Authority: trust.Authority(), Channel: channel, Floor: newest.Version(), FloorID: newest.ID(),
	}, nil
}

func (a *app) printMoved(to frost.Move, list []moved) {
	a.ui.Result(struct {
		Channel string  `json:"channel"`
		Version int64   `json:"version"`
		Moved   []moved `json:"moved"`
	}{to.Channel, to.Floor, list})
	var tooOld []string
	willInstall := false
	for _, m := range list {
		has := cmp.Or(m.BundleChannel, m.From)
		switch {
		case m.From == to.Channel && has == to.Channel:
			a.ui.Printf("%s is on %s already.\n", m.Name, to.Channel)
		case m.From == to.Channel:
			a.ui.Printf("Moved %s to %s: it was listed there, but has a bundle of %s.\n", m.Name, to.Channel, has)
		case m.Enrolled:
			a.ui.Printf("Moved %s from %s to %s.\n", m.Name, m.From, to.Channel)
		default:
			a.ui.Printf("Moved the invite for %s from %s to %s.\n", m.Name, m.From, to.Channel)
		}
		if m.IgnoresMoves && has != to.Channel {
			tooOld = append(tooOld, m.Name)
		} else if m.Enrolled && has != to.Channel {
			willInstall = true
		}
	}
	if willInstall {
		a.ui.Printf("A machine installs version %d of %s at its next sync, and shows as behind until then.\n",
			to.Floor, to.Channel)
	}
	if len(tooOld) > 0 {
		a.ui.Warnf("%s will not follow the move until ccp is upgraded there: %s",
			ui.Count(len(tooOld), "machine"), ui.Some(tooOld, maxRefusalsShown))
	}
}
