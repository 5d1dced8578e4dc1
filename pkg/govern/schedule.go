package govern

import (
	"context"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/govern/schedule"
	"ccp/pkg/home"
	"ccp/pkg/home/identity"
)

func (h *Host) scheduler() schedule.Scheduler { return schedule.Scheduler{Machine: h.machine} }

// Schedule has the system run 'ccp sync' regularly. With a nil interval it keeps
// that of the current schedule, or takes the default.
func (h *Host) Schedule(ctx context.Context, every *time.Duration) (*schedule.Schedule, error) {
	if h.IsJob() {
		return nil, fault.Usage.Errorf("a schedule needs a stored identity, and %s is never stored", host.IdentityVar).
			Hint("keep 'ccp sync --every 1h' running instead")
	}
	if _, err := h.identity.Load(); err != nil {
		return nil, fault.Usage.Wrap(identity.ErrNotEnrolled).Hint("run 'ccp enroll --schedule' with an invite")
	}
	_, unlock, err := h.lockEnrolled(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	interval := schedule.DefaultEvery
	if every != nil {
		interval = *every
	} else if current, _ := h.scheduler().Current(); current != nil {
		interval = current.Every()
	}
	return h.scheduler().Install(ctx, interval)
}

// What a machine that [Host.NeverUpdates] is told.
const (
	NoSchedule    = "nothing is scheduled, so this machine never updates its rules or attests by itself"
	NoScheduleFix = "run 'ccp schedule', or keep 'ccp sync --every 1h' running"
)

// NeverUpdates reports whether the machine is enrolled, and has neither a schedule nor a running
// 'ccp sync --every'. A job needs neither.
func (h *Host) NeverUpdates() bool {
	if _, err := h.identity.Load(); err != nil || h.IsJob() {
		return false
	}
	current, err := h.scheduler().Intact() // a damaged record is reported as that
	return current == nil && err == nil && !h.isRepeating()
}

// WasScheduled reports whether a schedule was set up and not taken out, though its files may be gone.
func (h *Host) WasScheduled() bool {
	current, _ := h.scheduler().Current()
	return current != nil
}

// IsScheduleStopped reports whether the schedule was switched off in the service manager, and no
// 'ccp sync --every' runs in its place.
func (h *Host) IsScheduleStopped(ctx context.Context) bool {
	return !h.isRepeating() && h.scheduler().IsStopped(ctx)
}

func (h *Host) isRepeating() bool { return safefile.IsHeld(home.SyncLoopLock.In(h.home)) }

// Unscheduled is the outcome of [Host.Unschedule].
type Unscheduled struct {
	Found bool // there was a schedule
	// StopErr is why the service manager may still know it. Its files go anyway, so
	// that a manager which does not answer leaves nobody stuck with them.
	StopErr error
}

// Unschedule takes the schedule out.
func (h *Host) Unschedule(ctx context.Context) (out Unscheduled, err error) {
	out.Found, out.StopErr = h.scheduler().Stop(ctx)
	_, err = h.scheduler().Remove(ctx)
	return out, err
}
