package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/govern"
)

const shortestSync = 100 * time.Millisecond

func (a *app) syncCommand() *cobra.Command {
	var every time.Duration
	var scheduled bool
	cmd := &cobra.Command{
		Use:   "sync",
		Short: "Pull, then attest, without asking anything",
		Long: `Pull, then attest, without asking anything. If one of the two fails, the other
still runs. 'ccp status' shows how the last sync ended.

With --every it goes on until it is interrupted, and backs off while the server is
unreachable. 'ccp schedule' has the system run it instead.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flag("every").Changed && every < shortestSync {
				return fault.Usage.Errorf("--every %s is shorter than %s", every, shortestSync).Hint("try --every 1h")
			}
			var lost error
			if scheduled {
				lost = a.loadRecordedVariables()
			}
			a.ui.In = nil // so that no question can be put
			h, err := a.governed()
			if err != nil {
				return err
			}
			round := func() error { return a.sync(cmd.Context(), lost) }
			if every == 0 {
				return round()
			}
			return h.Repeat(cmd.Context(), every, round, func(wait time.Duration, err error) {
				if err != nil {
					a.ui.Notef("ccp: %v", err)
				}
				a.ui.Notef("Next sync in %s.", wait.Round(shortestSync))
			})
		},
	}
	cmd.Flags().DurationVar(&every, "every", 0, "go on, with about this time between syncs, such as 30m")
	cmd.Flags().BoolVar(&scheduled, "scheduled", false, "use the proxy and paths recorded at enrolment, as the schedule does")
	a.homeFlag(cmd)
	a.transportFlag(cmd)
	return cmd
}

func (a *app) loadRecordedVariables() error {
	s, err := a.scheduler()
	if err != nil {
		return err
	}
	vars, err := s.Variables()
	if err == nil {
		a.env, err = a.env.Export(vars...)
	}
	return err
}

// sync is one round. It opens the host anew, which may have been enrolled again.
// An earlier error is reported with its own.
func (a *app) sync(ctx context.Context, earlier error) error {
	h, err := a.governed()
	if err != nil {
		return err
	}
	var result struct {
		*govern.Pulled
		*verdictReport
	}
	a.ui.Result(&result)
	var pullErr error
	result.Pulled, pullErr = a.pull(ctx, h, nil, false)
	var verdict frost.Verdict
	attested, err := a.attest(ctx, h, nil)
	if err == nil {
		verdict, result.verdictReport = attested.Receipt.Verdict, newVerdictReport(attested)
		err = a.printAttested(attested)
	}
	if ctx.Err() != nil {
		return cmp.Or(pullErr, err)
	}
	err = firstAndSecond(earlier, firstAndSecond(pullErr, err))
	if recordErr := h.RecordSync(verdict, err); recordErr != nil {
		a.ui.Warnf("this sync could not be recorded: %v", recordErr)
	}
	return err
}

// firstAndSecond reports two failures with the exit code and advice of the first.
func firstAndSecond(first, second error) error {
	if first == nil || second == nil || first.Error() == second.Error() {
		return cmp.Or(first, second)
	}
	return fault.CodeOf(first).Errorf("%w; also: %s", first, second.Error())
}
