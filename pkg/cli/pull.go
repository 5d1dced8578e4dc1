package cli

import (
	"errors"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"ccp/pkg/bundle"
	"ccp/pkg/govern"
	"ccp/pkg/ui"
)

func (a *app) pullCommand() *cobra.Command {
	var o govern.PullOptions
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
			h, err := govern.Open(a.env, a.transport)
			if err != nil {
				return err
			}
			var remember func() error
			if o.Agents, remember, err = a.enlist(cmd.Context(), ids, false); err != nil {
				return err
			}
			pulled, err := h.Pull(cmd.Context(), o)
			a.ui.Result(pulled)
			a.printPulled(pulled)
			if pulled != nil {
				err = errors.Join(err, remember())
			}
			return err
		},
	}
	clientFlag(cmd, &ids, "an agent to govern")
	cmd.Flags().BoolVar(&o.ResetFloor, "reset-floor", false, "accept the server's bundle even if it is older; the next attestation reports it")
	return cmd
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
