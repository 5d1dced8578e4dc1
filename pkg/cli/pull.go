package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"ccp/clients"
	"ccp/pkg/base/ui"
	"ccp/pkg/govern"
	"ccp/pkg/home/bundle"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/plan"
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
pull fails or is killed, the bundle in force stays whole.

Each agent gets the bundle's MCP servers. Pull asks before it replaces a server of
your own that has the same name.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := a.governed()
			if err != nil {
				return err
			}
			pulled, err := a.pullBy(cmd.Context(), a.pullInto, h, ids, resetFloor)
			a.ui.Result(pulled)
			return err
		},
	}
	clientFlag(cmd, &ids, "an agent to govern")
	cmd.Flags().BoolVar(&resetFloor, "reset-floor", false, "accept the server's bundle even if it is older; the next attestation reports it")
	a.transportFlag(cmd)
	return cmd
}

// pull is the unattended one: even with --yes it replaces no entry of the user's.
func (a *app) pull(ctx context.Context, h *govern.Host, ids []string, resetFloor bool) (*govern.Pulled, error) {
	return a.pullBy(ctx, a.pullOnce, h, ids, resetFloor)
}

type puller func(context.Context, *govern.Host, govern.PullOptions) (*govern.Pulled, error)

func (a *app) pullBy(ctx context.Context, pull puller, h *govern.Host, ids []string, resetFloor bool) (*govern.Pulled, error) {
	if h.IsJob() && len(ids) == 0 {
		return pull(ctx, h, govern.PullOptions{ResetFloor: resetFloor})
	}
	agents, remember, err := a.enlist(ctx, ids, false)
	if err != nil {
		return nil, err
	}
	pulled, err := pull(ctx, h, govern.PullOptions{Agents: agents, ResetFloor: resetFloor})
	if pulled != nil && !h.IsJob() { // jobs run side by side, so Pull remembers theirs under its lock
		err = errors.Join(err, remember())
	}
	return pulled, err
}

// pullInto pulls, and offers to replace the user's own servers that are in the
// way. It asks between two pulls, so that no lock waits for the answer.
func (a *app) pullInto(ctx context.Context, h *govern.Host, o govern.PullOptions) (*govern.Pulled, error) {
	pulled, err := a.pullOnce(ctx, h, o)
	if pulled == nil {
		return nil, err
	}
	for _, s := range pulled.Steps {
		if s.Replaceable() && s.ConfirmReplace(ctx, a.ui) == nil {
			o.Replace = append(o.Replace, s.Slot)
		}
	}
	if o.Replace == nil {
		return pulled, errors.Join(err, ctx.Err())
	}
	o.ResetFloor = false
	again, err := h.Pull(ctx, o)
	if again != nil {
		a.printSteps(slices.DeleteFunc(slices.Clone(again.Steps), func(s plan.Step) bool { return s.Action == plan.Yield }))
		a.printNextSteps(again, o.Agents)
		pulled.Bundle = again.Bundle
	}
	return pulled, err
}

// pullOnce pulls, and shows its progress and outcome.
func (a *app) pullOnce(ctx context.Context, h *govern.Host, o govern.PullOptions) (*govern.Pulled, error) {
	var stop func()
	o.Progress, stop = a.ui.Progress("Pulling")
	pulled, err := h.Pull(ctx, o)
	stop()
	a.printPulled(pulled)
	if pulled != nil {
		a.printNextSteps(pulled, o.Agents)
	}
	return pulled, err
}

// printNextSteps says what the user must do before changed servers work.
func (a *app) printNextSteps(p *govern.Pulled, agents []clients.Agent) {
	for _, s := range p.Servers {
		if s.Login && !a.signedIn(s.Name, s.URL) {
			a.ui.Printf("To use %s, run 'ccp mcp login %s'.\n", s.Name, s.Name)
		}
		if unset := slices.DeleteFunc(s.Variables(), func(name string) bool { return a.env.Get(name) != "" }); len(unset) > 0 {
			a.ui.Printf("To use %s, set %s %s.\n", s.Name, strings.Join(unset, " and "), clients.InShell)
		}
	}
	for _, agent := range agents {
		if slices.ContainsFunc(p.Steps, func(s plan.Step) bool {
			return s.Owner == plan.Bundle && s.File.Path == agent.Config.Path && pastTense[s.Action] != ""
		}) {
			a.ui.Printf("The servers of %s have changed. %s\n", agent.Spec().Label, agent.Spec().Reload)
		}
	}
}

func (a *app) signedIn(name, url string) bool {
	store, err := signin.Open(a.env, nil)
	if err != nil {
		return false
	}
	status, err := store.Status(name)
	return err == nil && status.URL == url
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
