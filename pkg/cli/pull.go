package cli

import (
	"context"
	"errors"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"ccp/pkg/bundle"
	"ccp/pkg/govern"
	"ccp/pkg/ui"
)

func (a *app) pullCommand() *cobra.Command {
	var resetFloor bool
	var ids []string
	cmd := &cobra.Command{
		Use:   "pull",
		Short: "Install the newest signed bundle, and repair any drift",
		Long: `Install the newest signed bundle, and repair any drift.

The bundle must be signed by the pinned publisher key and be no older than one
accepted before. A changed or unexpected file is set aside, never deleted. If a
pull fails or is killed, the bundle in force stays whole.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := a.governed()
			if err != nil {
				return err
			}
			pulled, err := a.pull(cmd.Context(), h, ids, resetFloor)
			a.ui.Result(pulled)
			return err
		},
	}
	clientFlag(cmd, &ids, "an agent to govern")
	cmd.Flags().BoolVar(&resetFloor, "reset-floor", false, "accept the server's bundle even if it is older; the next attestation reports it")
	a.transportFlag(cmd)
	return cmd
}

func (a *app) pull(ctx context.Context, h *govern.Host, ids []string, resetFloor bool) (*govern.Pulled, error) {
	if h.IsJob() && len(ids) == 0 {
		return a.pullInto(ctx, h, govern.PullOptions{ResetFloor: resetFloor})
	}
	agents, remember, err := a.enlist(ctx, ids, false)
	if err != nil {
		return nil, err
	}
	pulled, err := a.pullInto(ctx, h, govern.PullOptions{Agents: agents, ResetFloor: resetFloor})
	if pulled != nil && !h.IsJob() { // jobs run side by side, so Pull remembers theirs under its lock
		err = errors.Join(err, remember())
	}
	return pulled, err
}

// pullInto pulls, and shows its progress and outcome.
func (a *app) pullInto(ctx context.Context, h *govern.Host, o govern.PullOptions) (*govern.Pulled, error) {
	var stop func()
	o.Progress, stop = a.ui.Progress("Pulling")
	pulled, err := h.Pull(ctx, o)
	stop()
	a.printPulled(pulled)
	return pulled, err
}

func (a *app) printPulled(p *govern.Pulled) {
	if p == nil {
		return
	}
	b, state := p.Bundle, "is up to date"
	switch {
	case p.Updated && p.Previous > 0:
		state = ui.Sprintf("is installed in place of version %d", p.Previous)
	case p.Updated:
		state = "is installed"
	case len(p.Repairs) > 0:
		state = "is repaired"
	}
	a.ui.Printf("Bundle version %d of %s %s: %s, published %s.\n", b.Version, b.Channel, state,
		ui.Count(b.Files, "file"), humanize.RelTime(b.Published.Time(), time.Now(), "ago", "from now"))
	for _, r := range p.Repairs {
		if r.Code == bundle.CodeFloorReset {
			a.ui.Printf("  reset the floor of %s\n", r.Path)
		} else {
			a.ui.Printf("  repaired %-13s  %s\n", r.Code, placed(r.Place, r.Path))
		}
	}
	if p.Updated {
		a.ui.Printf("  It is in %s\n", b.Root)
	}
	if p.Aside != "" {
		a.ui.Printf("  What was not the bundle's is set aside in %s\n", p.Aside)
	}
	a.printSteps(p.Steps)
}
