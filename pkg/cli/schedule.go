package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/govern"
	"ccp/pkg/govern/schedule"
)

type scheduleOptions struct {
	remove bool
	every  time.Duration
}

func scheduleCommand(a *app) *cobra.Command {
	var o scheduleOptions
	cmd := &cobra.Command{
		Use:   "schedule",
		Short: "Have the system run 'ccp sync' regularly",
		Long: `Have the system run 'ccp sync' regularly: as a systemd user timer, a launchd agent
or a Windows task.

It runs with the config paths, PATH, proxy and certificate authorities recorded at
enrolment. Run this again to record those that are set now.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			h, err := govern.Open(a.env, a.transport)
			if err != nil {
				return err
			}
			if o.remove {
				return unschedule(cmd.Context(), a.ui, h)
			}
			var every *time.Duration
			if cmd.Flag("every").Changed {
				every = &o.every
			}
			installed, err := h.Schedule(cmd.Context(), every)
			a.ui.Result(scheduleReport{installed})
			printSchedule(a.ui, installed)
			return err
		},
	}
	cmd.Flags().BoolVar(&o.remove, "remove", false, "take the schedule out")
	ui.DurationFlag(cmd, &o.every, "every", schedule.DefaultEvery, "the time between syncs, such as 30m")
	cmd.MarkFlagsMutuallyExclusive("remove", "every")
	return cmd
}

type scheduleReport struct {
	Schedule *schedule.Schedule `json:"schedule"`
}

func scheduleFlag(cmd *cobra.Command, wanted *bool) {
	cmd.Flags().BoolVar(wanted, "schedule", false, "after enrolling, have the system run 'ccp sync' every hour")
}

func printSchedule(c *ui.Console, s *schedule.Schedule) {
	if s == nil {
		return
	}
	c.Printf("The %s %s runs 'ccp sync' every %s.\n", s.Manager, s.Name, ui.Duration(s.Every()))
	if s.StopsAtLogout {
		c.Printf("  It stops when you log out. To keep it running, run 'loginctl enable-linger'.\n")
	}
}

func unschedule(ctx context.Context, c *ui.Console, h *govern.Host) error {
	out, err := h.Unschedule(ctx)
	printUnscheduled(c, out)
	if err != nil {
		return err
	}
	c.Result(struct {
		scheduleReport
		Removed bool `json:"removed"`
	}{Removed: out.Found})
	if !out.Found {
		c.Printf("Nothing is scheduled.\n")
	}
	return nil
}

func printUnscheduled(c *ui.Console, u govern.Unscheduled) {
	if u.StopErr != nil {
		c.Warnf("%s", fault.Describe(u.StopErr))
	} else if u.Found {
		c.Printf("Stopped the scheduled sync.\n")
	}
}
