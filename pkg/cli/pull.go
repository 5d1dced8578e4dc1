package cli

import (
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/pkg/base/ui"
	"ccp/pkg/govern"
	"ccp/pkg/home/bundle"
)

type pullOptions struct {
	govern.PullOptions
	transport transportOption
}

func pullCommand(a *app) *cobra.Command {
	o := pullOptions{PullOptions: govern.PullOptions{User: a.ui, OfferToReplace: true}}
	cmd := &cobra.Command{
		Use:   "pull",
		Short: "Install the newest signed bundle, and repair any drift",
		Long: `Install the newest signed bundle, and repair any drift.

The bundle must be signed by the pinned signing key and be no older than one
accepted before. A changed or unexpected file is set aside, never deleted. If a
pull fails or is killed, the bundle in force stays whole.

Each agent gets the bundle's MCP servers. Pull asks before it replaces a server of
your own that has the same name.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := o.transport.open(a)
			if err != nil {
				return err
			}
			pulled, err := h.Pull(cmd.Context(), o.PullOptions)
			if pulled != nil {
				printPulled(a.ui, pulled)
			}
			a.ui.Result(pulled)
			return err
		},
	}
	clientFlag(cmd, &o.Clients, "an agent to govern")
	cmd.Flags().BoolVar(&o.ResetFloor, "reset-floor", false,
		"accept the server's bundle even if it is older; the next attestation reports it")
	o.transport.addFlag(cmd)
	return cmd
}

func printPulled(c *ui.Console, p *govern.Pulled) {
	b, state := p.Bundle, "is up to date"
	switch {
	case p.Updated && p.Previous > 0:
		state = ui.Sprintf("is installed in place of version %d", p.Previous)
	case p.Updated:
		state = "is installed"
	case len(p.Repairs) > 0:
		state = "is repaired"
	}
	c.Printf("Bundle version %d of %s %s: %s, published %s.\n", b.Version, b.Channel, state,
		ui.Count(b.Files, "file"), humanize.RelTime(b.Published.Time(), time.Now(), "ago", "from now"))
	for _, r := range p.Repairs {
		if r.Code == bundle.CodeFloorReset {
			c.Printf("  reset the floor of %s\n", r.Path)
		} else {
			c.Printf("  repaired %-13s  %s\n", r.Code, placed(r.Place, r.Path))
		}
	}
	if p.Updated {
		c.Printf("  It is in %s\n", b.Root)
	}
	if p.Aside != "" {
		c.Printf("  What was not the bundle's is set aside in %s\n", p.Aside)
	}
	printSteps(c, p.Steps)
	for _, s := range p.Unfinished {
		if s.Login {
			c.Printf("To use %s, run 'ccp mcp login %s'.\n", s.Name, s.Name)
		}
		if len(s.Unset) > 0 {
			c.Printf("To use %s, set %s %s.\n", s.Name, strings.Join(s.Unset, " and "), clients.InShell)
		}
	}
	for _, notice := range p.Notices {
		c.Warnf("%s", notice)
	}
	for _, agent := range p.Reload {
		c.Printf("The servers of %s have changed. %s\n", agent.Spec().Label, agent.Spec().Reload)
	}
}
