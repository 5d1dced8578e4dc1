package govern

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home"
)

// ErrOtherIdentity means that CCP_IDENTITY does not go with what CCP_HOME holds.
var ErrOtherIdentity = errors.New("holds the state of another identity")

// IsJob reports whether the host's identity comes from CCP_IDENTITY.
func (h *Host) IsJob() bool { return h.machine.Env.Get(host.IdentityVar) != "" }

// jobPath names what jobs keep of their enrolment: the trust root, never the key.
func (h *Host) jobPath() string { return home.Job.In(h.home) }

func (h *Host) jobIdentity() (frost.JobIdentity, error) {
	j, err := frost.ParseJobIdentity(h.machine.Env.Get(host.IdentityVar))
	if errors.Is(err, frost.ErrFormat) {
		return j, fault.Usage.Errorf("%s: %w", host.IdentityVar, err).Hint("upgrade ccp")
	} else if err != nil {
		return j, fault.Usage.Errorf("%s: %w", host.IdentityVar, err).Hint("set it to the whole line that 'ccp enroll --print-identity' printed")
	}
	return j, nil
}

func (h *Host) otherIdentity(whose string) error {
	return fault.Usage.Errorf("%s is set, and %s %w: %s", host.IdentityVar, h.home, ErrOtherIdentity, whose).
		Hint("set CCP_HOME to a folder of the job's own, or unset %s", host.IdentityVar)
}

// jobEnrolment reads CCP_IDENTITY. Jobs of one server and channel share a
// CCP_HOME, since they want the same bundle.
func (h *Host) jobEnrolment() (*enrolment, error) {
	j, err := h.jobIdentity()
	if err != nil {
		return nil, err
	}
	if _, err := os.Lstat(h.enrolmentPaths()[0]); err == nil {
		return nil, h.otherIdentity("this machine's own")
	}
	e := &enrolment{Identity: Identity{Name: j.Name, Server: j.Server, Channel: j.Channel, KeyID: j.Key.ID()}, Pin: j.Pin, job: &j, unproven: true}
	kept, err := readEnrolment(h.jobPath())
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, safefile.ErrCorrupt):
		return e, nil
	case err != nil:
		return nil, err
	case kept.Server != j.Server || kept.Channel != j.Channel:
		return nil, h.otherIdentity(fmt.Sprintf("%s, on channel %s of %s", kept.Name, kept.Channel, kept.Server))
	}
	e.Pin = kept.Pin
	e.trust, err = frost.VerifyTrust(kept.Chain, j.Pin)
	e.unproven = err != nil
	return e, nil
}

// enrolled is the enrolment with its trust root, which a job on an empty runner
// has yet to fetch. The caller does not hold the lock.
func (h *Host) enrolled(ctx context.Context) (*enrolment, error) {
	e, err := h.identity()
	if err != nil || !e.unproven {
		return e, err
	}
	chain, err := h.dial(e.Server).Trust(ctx)
	if err != nil {
		return nil, err
	}
	trust, err := frost.VerifyTrust(chain, e.job.Pin)
	if err != nil {
		return nil, untrusted("trust root", err)
	}
	unlock, err := h.bundles.Lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if e, err = h.identity(); err != nil || !e.unproven {
		return e, err // another job came first
	}
	if _, err := frost.VerifyTrust(chain, e.Pin); err != nil {
		return nil, h.otherIdentity("a job that pinned another trust root")
	}
	e.trust, e.unproven = trust, false
	return e, h.save(e)
}

// A standingAnswer gives one answer to every question of consent.
type standingAnswer bool

func (yes standingAnswer) Confirm(context.Context, string, ...any) error {
	if yes {
		return nil
	}
	return errors.New("nobody was asked")
}

func (standingAnswer) Warnf(string, ...any) {}

// share puts a job's agents on the roster and, when the bundle has changed, moves
// those of the other jobs in this CCP_HOME to it, or they would drift in mid-job.
// The caller holds the lock.
func (h *Host) share(ctx context.Context, own []clients.Agent, src *rollout.Source, switched bool, now frost.Time) error {
	agreed := func(ids []string, answer standingAnswer) (*rollout.Choice, error) {
		choice, err := h.machine.Choose(ids, false)
		if err != nil {
			return nil, err
		}
		return choice, choice.Consent(ctx, answer)
	}
	if switched {
		if others, err := agreed(nil, false); err == nil {
			// A fault in another job's agent is for that job's attestation to report.
			_, _ = h.machine.Apply(ctx, slices.DeleteFunc(others.Agents, func(a clients.Agent) bool { return !clients.Exists(a.Dir) }), src, now)
		}
	}
	var ids []string
	for _, agent := range own {
		ids = append(ids, agent.ID())
	}
	if len(ids) == 0 {
		return nil
	}
	choice, err := agreed(ids, true)
	if err != nil {
		return err
	}
	return h.machine.Remember(choice)
}

// A Job is the outcome of [Host.EnrollJob].
type Job struct {
	Identity
	Floor   int64
	Secret  secret.Value // the value of CCP_IDENTITY
	Warning error        // why there is no floor, though something may be published
}

// EnrollJob redeems an invite for CI jobs, and keeps nothing on the host. The key
// lives in this process alone, so a lost reply is retried here.
func (h *Host) EnrollJob(ctx context.Context, text secret.Value, o EnrollOptions) (*Job, error) {
	invite, server, trust, err := h.openInvite(ctx, text, o)
	if err != nil {
		return nil, err
	}
	key := frost.NewKey()
	var reply frost.EnrollReply
	err = h.persist(ctx, func() (err error) {
		reply, err = redeem(ctx, server, invite, key)
		return err
	})
	if err != nil {
		return nil, explainEnrolment(err, fault.Spent.Errorf("the invite may have been redeemed, by a key that is now lost: %s", err.Error()).
			Hint("try it once more; if it is spent, have the operator revoke its name and make a new one"))
	}

	// The invite is spent, so nothing from here on may withhold the identity.
	e := &enrolment{Identity: Identity{reply.Name, invite.Server, reply.Channel, reply.KeyID, frost.At(h.now())}, Pin: trust.Pin(), trust: trust}
	var newest frost.Verified
	err = h.persist(ctx, func() error {
		offer, _, err := h.newest(ctx, e, server)
		newest = offer.Bundle
		return err
	})
	j := frost.JobIdentity{Key: key, Name: e.Name, Server: e.Server, Channel: e.Channel, Pin: e.trust.Pin()}
	out := &Job{Identity: e.Identity}
	if err == nil {
		j.Floor, j.FloorID = newest.Version(), newest.ID()
	} else if !errors.Is(err, ErrNothingPublished) {
		out.Warning = fmt.Errorf("the identity has no version floor: %s", err.Error())
	}
	out.Floor, out.Secret = j.Floor, secret.New(j.Export())
	return out, nil
}

// persist tries again, for some seconds, while the server is unreachable.
func (h *Host) persist(ctx context.Context, try func() error) error {
	err := try()
	for wait := 250 * time.Millisecond; wait <= 4*time.Second && fault.CodeOf(err) == fault.Unreachable && h.sleep(ctx, wait); wait *= 2 {
		err = try()
	}
	return err
}
