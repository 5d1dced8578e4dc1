package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce"
	"ccp/pkg/govern"
	"ccp/pkg/govern/schedule"
)

const shortestSync = 100 * time.Millisecond

type syncOptions struct {
	every       time.Duration
	scheduled   bool
	afterDenial bool
	transport   transportOption
}

func syncCommand(a *app) *cobra.Command {
	var o syncOptions
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Pull, then attest, without asking anything",
		Long: `Pull, then attest, without asking anything. If one of the two fails, the other
still runs. 'ccp status' shows how the last sync ended.

With --every it goes on until it is interrupted, and backs off while the server is
unreachable. 'ccp schedule' has the system run it instead.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flag("every").Changed && o.every < shortestSync {
				return fault.Usage.Errorf("--every %s is shorter than %s", o.every, shortestSync).Hint("try --every 1h")
			}
			return o.run(cmd.Context(), a)
		},
	}
	ui.DurationFlag(cmd, &o.every, "every", 0, "go on, with about this time between syncs, such as 30m")
	cmd.Flags().BoolVar(&o.scheduled, "scheduled", false,
		"use the proxy and paths recorded at enrolment, as the schedule does")
	cmd.Flags().BoolVar(&o.afterDenial, enforce.UpdateCheckFlag, false, "be the check that a denial starts")
	cmd.Flag(enforce.UpdateCheckFlag).Hidden = true
	homeFlag(a, cmd)
	o.transport.addFlag(cmd)
	return cmd
}

func (o syncOptions) run(ctx context.Context, a *app) error {
	a.ui.In = nil // so that no question can be put
	options := govern.SyncOptions{User: a.ui}
	if o.scheduled || o.afterDenial {
		m, err := a.machine()
		if err != nil {
			return err
		}
		a.env, options.Earlier = schedule.Scheduler{Machine: m}.RecordedEnv()
	}
	// Each round opens the host anew, since the machine may have been enrolled again.
	round := func() error {
		h, err := o.transport.open(a)
		if err != nil {
			return err
		}
		out, err := h.Sync(ctx, options)
		a.ui.Result(newSyncReport(out))
		if out.Pulled != nil {
			printPulled(a.ui, out.Pulled)
		}
		if out.Attested != nil {
			printAttested(a.ui, out.Attested)
		}
		return err
	}
	if o.every == 0 && !o.afterDenial {
		return round()
	}
	h, err := o.transport.open(a)
	if err != nil {
		return err
	}
	if o.afterDenial {
		h.CheckAfterDenial(ctx, round)
		return nil
	}
	return h.Repeat(ctx, o.every, round, func(wait time.Duration, err error) {
		if err != nil {
			a.ui.PrintError("ccp", err)
		}
		a.ui.Notef("Next sync in %s.", wait.Round(shortestSync))
	})
}

type syncReport struct {
	*govern.Pulled
	*verdictReport
}

func newSyncReport(s govern.Synced) syncReport {
	r := syncReport{Pulled: s.Pulled}
	if s.Attested != nil {
		r.verdictReport = newVerdictReport(s.Attested)
	}
	return r
}
