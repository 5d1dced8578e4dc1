package govern

import (
	"context"
	"errors"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/base/ui"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/govern/schedule"
)

// EnrollOptions adjust [Host.Enroll].
type EnrollOptions struct {
	Expected
	// Clients names agents that are not on the machine yet. Every one that is there is governed anyway.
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
	choice, err := h.machine.Choose(o.Clients, true)
	if err != nil {
		return nil, err
	}
	if o.User.Yes {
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
	if err := h.recordEnrolment(ctx, choice, o.User); err != nil {
		return out, afterEnrolment(err, "run 'ccp enroll' again")
	}
	out.Synced, err = h.firstSync(ctx, choice, o)
	if ctx.Err() != nil {
		return out, err
	}
	// The schedule is offered after a failure too, which a later sync may well put right.
	var scheduleErr error
	out.Schedule, scheduleErr = h.offerSchedule(ctx, o)
	if scheduleErr != nil {
		scheduleErr = afterEnrolment(scheduleErr, "run 'ccp schedule'")
	} else if h.NeverUpdates() {
		o.User.Notef("note: %s; %s", NoSchedule, NoScheduleFix)
	}
	return out, fault.Join(err, scheduleErr)
}

// recordEnrolment stores the consent, and the variables of a scheduled sync.
func (h *Host) recordEnrolment(ctx context.Context, choice *rollout.Choice, user rollout.User) error {
	_, unlock, err := h.lockEnrolled(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return errors.Join(h.machine.Remember(choice, user), h.scheduler().Record())
}

func (h *Host) firstSync(ctx context.Context, choice *rollout.Choice, o EnrollOptions) (out Synced, err error) {
	out.Pulled, err = h.pull(ctx, choice, PullOptions{User: o.User, OfferToReplace: true})
	if out.Pulled != nil {
		o.Show.Pulled(out.Pulled)
	}
	// An empty channel is attested to as well: the operator then sees that the machine is there.
	empty := errors.Is(err, ErrNothingPublished)
	if err != nil && !empty {
		return out, afterEnrolment(err, "run 'ccp pull', then 'ccp attest'")
	}
	out.Attested, err = h.Attest(ctx, AttestOptions{})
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
// for a new one; --yes alone cannot. One that a lost CCP_HOME left running is taken over.
func (h *Host) offerSchedule(ctx context.Context, o EnrollOptions) (*schedule.Schedule, error) {
	if !o.Schedule && !h.scheduler().IsOrphaned() {
		current, _ := h.scheduler().Intact() // a damaged record is replaced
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
			return nil, nil
		}
	}
	installed, err := h.Schedule(ctx, nil)
	if err == nil {
		o.Show.Scheduled(installed)
	}
	return installed, err
}
