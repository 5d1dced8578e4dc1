package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/govern/schedule"
	"ccp/pkg/home/identity"
)

func (a *app) scheduleCommand() *cobra.Command {
	var remove bool
	var every time.Duration
	cmd := &cobra.Command{
		Use:   "schedule",
		Short: "Have the system run 'ccp sync' regularly",
		Long: `Have the system run 'ccp sync' regularly: as a systemd user timer, a launchd agent
or a Windows task.

It runs with the config paths, PATH, proxy and certificate authorities recorded at
enrolment. Run this again to record those that are set now.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.scheduler()
			if err != nil {
				return err
			}
			if remove {
				return a.unschedule(cmd.Context(), s)
			}
			h, err := a.governed()
			if err != nil {
				return err
			}
			if h.IsJob() {
				return fault.Usage.Errorf("a schedule needs a stored identity, and %s is never stored", host.IdentityVar).Hint("keep 'ccp sync --every 1h' running instead")
			}
			if h.Status().Identity == nil {
				return fault.Usage.Wrap(identity.ErrNotEnrolled).Hint("run 'ccp enroll --schedule' with an invite")
			}
			if current, _ := s.Current(); current != nil && !cmd.Flag("every").Changed {
				every = current.Every()
			}
			installed, err := a.schedule(cmd.Context(), s, every)
			a.ui.Result(scheduleReport{installed})
			return err
		},
	}
	cmd.Flags().BoolVar(&remove, "remove", false, "take the schedule out")
	cmd.Flags().DurationVar(&every, "every", schedule.DefaultEvery, "the time between syncs, such as 30m")
	cmd.MarkFlagsMutuallyExclusive("remove", "every")
	return cmd
}

type scheduleReport struct {
	Schedule *schedule.Schedule `json:"schedule"`
}

func scheduleFlag(cmd *cobra.Command, wanted *bool) {
	cmd.Flags().BoolVar(wanted, "schedule", false, "after enrolling, have the system run 'ccp sync' every hour")
}

func (a *app) scheduler() (schedule.Scheduler, error) {
	m, err := a.machine()
	if a.via != "" {
		m.Env = m.Env.With("CCP_TRANSPORT=" + a.via)
	}
	return schedule.Scheduler{Machine: m}, err
}

func (a *app) schedule(ctx context.Context, s schedule.Scheduler, every time.Duration) (*schedule.Schedule, error) {
	installed, err := s.Install(ctx, every)
	a.printSchedule(installed)
	return installed, err
}

func (a *app) printSchedule(s *schedule.Schedule) {
	if s != nil {
		a.ui.Printf("The %s %s runs 'ccp sync' every %s.\n", s.Manager, s.Name, shortDuration(s.Every()))
	}
}

// shortDuration gives "1h" for "1h0m0s".
func shortDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

// offerSchedule ends an enrolment. Only --schedule, or a person, can ask for one.
func (a *app) offerSchedule(ctx context.Context, s schedule.Scheduler, wanted bool) (*schedule.Schedule, error) {
	if current, _ := s.Current(); current != nil && wanted {
		return a.schedule(ctx, s, current.Every())
	} else if current != nil || !wanted && !a.ui.Interactive() {
		return current, nil
	}
	if !wanted {
		if err := s.Check(ctx, schedule.DefaultEvery); err != nil {
			a.warn(err)
			return nil, nil
		}
		if err := a.ui.Confirm(ctx, "Keep this machine up to date, by running 'ccp sync' every hour?"); err != nil {
			if !errors.Is(err, ui.ErrDeclined) {
				a.ui.Notef("")
			}
			a.ui.Notef("Nothing is scheduled; 'ccp schedule' does it later.")
			return nil, nil
		}
	}
	return a.schedule(ctx, s, schedule.DefaultEvery)
}

func (a *app) unschedule(ctx context.Context, s schedule.Scheduler) error {
	found := a.stopSchedule(ctx, s)
	if _, err := s.Remove(ctx); err != nil {
		return err
	}
	a.ui.Result(struct {
		scheduleReport
		Removed bool `json:"removed"`
	}{Removed: found})
	if !found {
		a.ui.Printf("Nothing is scheduled.\n")
	}
	return nil
}

// stopSchedule only warns of a manager that fails, so that nobody is stuck with the files.
func (a *app) stopSchedule(ctx context.Context, s schedule.Scheduler) bool {
	found, err := s.Stop(ctx)
	if err != nil {
		a.warn(err)
	} else if found {
		a.ui.Printf("Stopped the scheduled sync.\n")
	}
	return found
}
