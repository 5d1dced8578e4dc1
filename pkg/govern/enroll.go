package govern

import (
	"context"
	"errors"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/base/ui"
	"ccp/pkg/govern/schedule"
)

// EnrollOptions adjust [Host.Enroll].
type EnrollOptions struct {
	Expected
	// Clients names the agents to govern. With none, it is all, and any installed later.
	Clients []string
	// Schedule sets up a regular sync without asking.
	Schedule bool
	User     *ui.Console
	Show     Stages
}

// Stages shows each stage of an enrolment as it ends, since questions follow.
type Stages interface {
	Enrolled(*Enrolled)
	Pulled(*Pulled)
	Attested(*Attested)
	Scheduled(*schedule.Schedule)
}

// SetUp is the outcome of [Host.Enroll]. A stage that failed is nil.
type SetUp struct {
	Enrolled *Enrolled
	Synced
	Schedule *schedule.Schedule
}

// Enroll gets consent for the hook, redeems an invite, pulls, attests and offers a
// schedule. Once the invite is redeemed there is an outcome, even beside an error.
func (h *Host) Enroll(ctx context.Context, invite secret.Value, o EnrollOptions) (*SetUp, error) {
	every := len(o.Clients) == 0
	choice, err := h.machine.Choose(o.Clients, every)
	if err != nil {
		return nil, err
	}
	if every && o.User.Yes {
		choice.AgreeToLater()
	}
	if err := choice.Consent(ctx, o.User); err != nil {
		return nil, err
	}
	enrolled, err := h.redeemInvite(ctx, invite, o.Expected)
	if err != nil {
		return nil, err
	}
	o.Show.Enrolled(enrolled)
	out := &SetUp{Enrolled: enrolled}
	if err := errors.Join(h.machine.Remember(choice), h.scheduler().Record()); err != nil {
		return out, afterEnrolment(err, "run 'ccp enroll' again")
	}
	out.Synced, err = h.firstSync(ctx, choice.Agents, o)
	if ctx.Err() != nil {
		return out, err
	}
	// The schedule is offered after a failure too, which a later sync may well put right.
	var scheduleErr error
	out.Schedule, scheduleErr = h.offerSchedule(ctx, o)
	if scheduleErr != nil {
		scheduleErr = afterEnrolment(scheduleErr, "run 'ccp schedule'")
	}
	return out, fault.Join(err, scheduleErr)
}

func (h *Host) firstSync(ctx context.Context, agents []clients.Agent, o EnrollOptions) (out Synced, err error) {
	out.Pulled, err = h.pull(ctx, agents, PullOptions{User: o.User, OfferToReplace: true})
	if out.Pulled != nil {
		o.Show.Pulled(out.Pulled)
	}
	// An empty channel is attested to as well: the operator then sees that the machine is there.
	empty := errors.Is(err, ErrNothingPublished)
	if err != nil && !empty {
		return out, afterEnrolment(err, "run 'ccp pull', then 'ccp attest'")
	}
	out.Attested, err = h.attest(ctx, agents, false)
	if lost, ok := errors.AsType[*LostEnrolmentError](err); ok {
		// The usual advice, to get another invite, is left behind.
		return out, afterEnrolment(fault.CodeOf(err).Wrap(lost), "run 'ccp enroll' again with the same invite")
	} else if err != nil {
		return out, afterEnrolment(err, "run 'ccp attest'")
	}
	if empty && out.Attested.Bundle == nil {
		o.User.Printf("Nothing is published on channel %s yet, so there is no bundle and the verdict is %s.\n"+
			"Once the operator has published one, run 'ccp pull' and 'ccp attest'.\n",
			out.Attested.Receipt.Channel, out.Attested.Receipt.Verdict)
		return out, nil
	}
	o.Show.Attested(out.Attested)
	return out, out.Attested.Err()
}

// afterEnrolment keeps a later failure from reading as a wasted invite.
func afterEnrolment(err error, next string) error {
	return fault.CodeOf(err).Errorf("this machine is enrolled, but: %w", err).
		Hint("the invite has done its job; to finish, %s", next)
}

// offerSchedule returns the schedule in force. Only the option or a person can ask
// for a new one; --yes alone cannot.
func (h *Host) offerSchedule(ctx context.Context, o EnrollOptions) (*schedule.Schedule, error) {
	if !o.Schedule {
		current, _ := h.scheduler().Current() // a damaged record is replaced
		if current != nil || !o.User.Interactive() {
			return current, nil
		}
		if err := h.scheduler().Check(ctx, schedule.DefaultEvery); err != nil {
			o.User.Warnf("%s", fault.Describe(err))
			return nil, nil
		}
		if err := o.User.Confirm(ctx, "Keep this machine up to date, by running 'ccp sync' every hour?"); err != nil {
			if !errors.Is(err, ui.ErrDeclined) {
				o.User.Notef("") // ends the line of an interrupted question
			}
			o.User.Notef("Nothing is scheduled; 'ccp schedule' does it later.")
			return nil, nil
		}
	}
	installed, err := h.Schedule(ctx, nil)
	if err == nil {
		o.Show.Scheduled(installed)
	}
	return installed, err
}
