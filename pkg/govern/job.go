package govern

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home/identity"
)

// updateOtherJobs moves the agents of the other jobs in this CCP_HOME to a new bundle, or they
// would drift in mid-job. A fault in one is for that job's attestation to report. The caller
// holds the lock.
func (h *Host) updateOtherJobs(ctx context.Context, src *rollout.Source, user rollout.User) {
	others, err := h.machine.Choose(nil, false)
	if err != nil || h.machine.Remember(others, user) != nil { // which leaves out those without consent
		return
	}
	present := slices.DeleteFunc(others.Agents, func(a clients.Agent) bool { return !safefile.Exists(a.Dir) })
	_, _ = h.machine.Apply(ctx, present, src, frost.At(h.now()))
}

// A Job is the outcome of [Host.EnrollJob].
type Job struct {
	identity.Identity
	Floor   int64
	Secret  secret.Value // the value of CCP_IDENTITY
	Warning error        // why there is no floor, though something may be published
}

// EnrollJob redeems an invite for CI jobs, and keeps nothing on the host. The key
// lives in this process alone, so a lost reply is retried here.
func (h *Host) EnrollJob(ctx context.Context, text secret.Value, o Expected) (*Job, error) {
	invite, trust, err := h.openInvite(ctx, text, o)
	if err != nil {
		return nil, err
	}
	server := h.dial(invite.Server)
	key := frost.NewKey()
	var reply frost.EnrollReply
	err = h.retry(ctx, func() (err error) {
		reply, err = redeem(ctx, server, invite, key)
		return err
	})
	if err != nil {
		unknown := fault.Spent.Errorf("the invite may have been redeemed, by a key that is now lost: %s", err.Error()).
			Hint("try it once more; if it is spent, have the operator revoke its name and make a new one")
		return nil, explainEnrolment(invite, err, unknown)
	}

	// The invite is spent, so nothing from here on may withhold the identity.
	e := h.newEnrolment(invite, reply, trust)
	var newest frost.Verified
	err = h.retry(ctx, func() error {
		offer, err := h.newest(ctx, e, server)
		newest = offer.Bundle
		return err
	})
	j := frost.JobIdentity{Key: key, Name: e.Name, Server: e.Server, Channel: e.Channel, Pin: e.Trust.Pin()}
	out := &Job{Identity: e.Identity}
	if err == nil {
		j.Floor, j.FloorID = newest.Version(), newest.ID()
	} else if !errors.Is(err, ErrNothingPublished) {
		out.Warning = fmt.Errorf("the identity has no version floor: %s", err.Error())
	}
	out.Floor, out.Secret = j.Floor, secret.New(j.Export())
	return out, nil
}

// retry tries again, for some seconds, while the server is unreachable.
func (h *Host) retry(ctx context.Context, try func() error) error {
	for wait := 250 * time.Millisecond; ; wait *= 2 {
		err := try()
		if fault.CodeOf(err) != fault.Unreachable || wait > 4*time.Second {
			return err
		}
		h.sleep(ctx, wait)
		if ctx.Err() != nil {
			return err
		}
	}
}
