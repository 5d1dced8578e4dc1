package govern

import (
	"context"
	"errors"
	"fmt"
	"os"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
	"ccp/pkg/frost/ccpdclient"
	"ccp/pkg/home/identity"
	"ccp/pkg/home/keystore"
)

// ErrOtherAuthority means that an invite would replace the pinned trust root.
var ErrOtherAuthority = errors.New("the invite is from another authority")

const (
	purgeHint      = "to start afresh, run 'ccp uninstall --purge', then 'ccp enroll' with this invite"
	sameInviteHint = "run 'ccp enroll' again with the same invite: this machine keeps its key, so that is safe"
)

// Expected is what the user expects of an invite, from another source.
// Each may be empty: the invite pins both anyway.
type Expected struct {
	Server     string
	SigningKey string // a key id
}

// Enrolled describes a redeemed invite.
type Enrolled struct {
	identity.Identity
	SigningKey frost.KeyID    `json:"publisher_key"`
	Key        keystore.Place `json:"key"`

	// The read token is for a person, and is stored nowhere.
	ReadToken        secret.Value `json:"-"`
	ReadTokenExpires frost.Time   `json:"-"`
	// ReplacedDamaged says that an unreadable identity, and so its pin, was replaced.
	ReplacedDamaged bool `json:"-"`
}

// redeemInvite redeems an invite. Its secret is sent only to a server that shows the
// trust root which the invite names, and only once the host's key is stored, so
// whatever becomes of the reply, the same call can be made again.
func (h *Host) redeemInvite(ctx context.Context, text secret.Value, o Expected) (*Enrolled, error) {
	if h.IsJob() {
		return nil, fault.Usage.Errorf("%s is set, so this machine has an identity already", host.IdentityVar).
			Hint("for a job's new identity, add --print-identity; to enrol the machine itself, unset it")
	}
	invite, trust, err := h.openInvite(ctx, text, o)
	if err != nil {
		return nil, err
	}
	server := h.dial(invite.Server)
	unlock, err := h.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	before, err := h.enrolment()
	damaged := errors.Is(err, safefile.ErrCorrupt)
	if err != nil && !damaged && !errors.Is(err, identity.ErrNotEnrolled) {
		return nil, err
	}
	if err := h.checkSameAuthority(before, trust, invite); err != nil {
		return nil, err
	}
	key, err := h.identity.Key(ctx)
	if errors.Is(err, identity.ErrKeyLost) {
		key, err = h.identity.NewKey(ctx)
	}
	if err != nil {
		return nil, hint(err, ccpdclient.InviteNotSent)
	}
	reply, err := redeem(ctx, server, invite, key)
	switch code := ccpdclient.RefusalCode(err); {
	case invite.IsShared() && before != nil && code == frost.CodeRevoked:
		// A script that runs every day must not undo a revocation.
		return nil, explainRefusal(err, before, 0)
	case invite.IsShared() && before != nil && code == frost.CodeInviteUnknown && before.KeyID == key.ID():
		// The rollout is over, and this machine was part of it, unless the server has dropped it since.
		if _, err := sendSigned(ctx, h, before, frost.PurposeDataRead, "", server.MyData); err != nil {
			return nil, err
		}
		reply, err = frost.EnrollReply{Name: before.Name, Channel: before.Channel, KeyID: before.KeyID}, nil
	case code == frost.CodeRevoked, code == frost.CodeKeyInUse && before == nil && !damaged:
		// The key was revoked, or is left from an enrolment under another name whose reply was lost.
		key, err = h.identity.NewKey(ctx)
		if err == nil {
			reply, err = redeem(ctx, server, invite, key)
		}
	}
	if err != nil {
		return nil, explainEnrolment(invite, err, hint(err, sameInviteHint))
	}

	e := h.newEnrolment(invite, reply, trust)
	if before != nil && before.KeyID == e.KeyID {
		e.Enrolled = before.Enrolled
	}
	if err := h.identity.Save(e); err != nil {
		return nil, fault.Failed.Errorf("the server accepted the invite, but the identity cannot be saved: %w", err).
			Hint(sameInviteHint)
	}
	place, err := h.identity.KeyPlace()
	return &Enrolled{
		Identity: e.Identity, SigningKey: trust.Root().SigningKey.ID(), Key: place,
		ReadToken: secret.New(reply.ReadToken), ReadTokenExpires: reply.ReadTokenExpires, ReplacedDamaged: damaged,
	}, err
}

func (h *Host) newEnrolment(invite frost.Invite, reply frost.EnrollReply, trust frost.Trust) *identity.Enrolment {
	return &identity.Enrolment{Trust: trust, Identity: identity.Identity{
		Name: reply.Name, Server: invite.Server, Channel: reply.Channel, KeyID: reply.KeyID,
		Enrolled: frost.At(h.now()),
	}}
}

// openInvite reads an invite and checks its server's trust root. It sends no secret.
func (h *Host) openInvite(ctx context.Context, text secret.Value, o Expected) (frost.Invite, frost.Trust, error) {
	invite, err := frost.ParseInvite(text.Reveal())
	if errors.Is(err, frost.ErrFormat) {
		return invite, frost.Trust{}, fault.Usage.Wrap(err).Hint("upgrade ccp")
	} else if err != nil {
		return invite, frost.Trust{}, fault.Usage.Wrap(err).Hint("copy the whole invite, as 'ccpd invite' printed it")
	}
	trust, err := establishTrust(ctx, h.dial(invite.Server), invite, o)
	if err != nil {
		return invite, trust, hint(err, ccpdclient.InviteNotSent)
	}
	return invite, trust, nil
}

func establishTrust(ctx context.Context, server authority, invite frost.Invite, o Expected) (frost.Trust, error) {
	const ask = "ask the operator which is right, by a way other than the one the invite came by"
	if expected, _ := frost.ParseServerURL(o.Server); o.Server != "" && expected != invite.Server {
		return frost.Trust{}, fault.Refused.
			Errorf("the invite leads to %s, which is not the server that --server names", invite.Server).
			Hint(ask)
	}
	chain, err := server.Trust(ctx)
	if err != nil {
		return frost.Trust{}, err
	}
	trust, err := frost.VerifyTrust(chain, invite.Root)
	if err != nil {
		return frost.Trust{}, ccpdclient.Untrusted("trust root", err)
	}
	if o.SigningKey != "" {
		id, err := frost.ParseKeyID(o.SigningKey)
		if err == nil {
			_, err = frost.VerifyTrustKey(chain, id)
		}
		if err != nil {
			return frost.Trust{}, fault.Refused.
				Errorf("the invite's signing key is %s, and --publisher-key names %.80q",
					trust.Root().SigningKey.ID(), o.SigningKey).Hint(ask)
		}
	}
	return trust, nil
}

// checkSameAuthority refuses a trust root that the one pinned before does not lead to.
func (h *Host) checkSameAuthority(before *identity.Enrolment, trust frost.Trust, invite frost.Invite) error {
	var cause string
	if before != nil {
		if _, err := frost.VerifyTrust(trust.Chain(), before.Trust.Pin()); err != nil {
			cause = fmt.Sprintf("this machine is enrolled as %s with %s, signing key %s",
				before.Name, before.Server, before.Trust.Root().SigningKey.ID())
		}
	} else if active, err := h.bundles.Active(); err == nil {
		// With the identity gone, the installed bundle still shows whom the host trusted.
		_, err := active.Manifest(trust)
		if errors.Is(err, frost.ErrUntrustedKey) || errors.Is(err, frost.ErrMismatch) {
			cause = "this machine has a bundle that another admin signed"
		}
	}
	if cause == "" {
		return nil
	}
	return fault.Refused.Errorf("%w (%s, signing key %s): %s",
		ErrOtherAuthority, invite.Server, trust.Root().SigningKey.ID(), cause).
		Hint(ccpdclient.InviteNotSent).Hint(purgeHint)
}

func redeem(
	ctx context.Context, server authority, invite frost.Invite, key *frost.PrivateKey,
) (frost.EnrollReply, error) {
	request := frost.EnrollRequest{PublicKey: key.Public()}
	if invite.IsShared() {
		labelled := request
		labelled.Label, _ = os.Hostname()
		if labelled.Validate() == nil { // or else the server names the machine after its key
			request = labelled
		}
	}
	reply, err := server.Enroll(ctx, secret.New(invite.Token()), request)
	if err != nil {
		return reply, err
	}
	if err := reply.Validate(key.Public()); err != nil {
		return reply, ccpdclient.Untrusted("enrolment reply", err)
	}
	return reply, nil
}

// explainEnrolment explains a refusal, and returns otherwise for any other error.
func explainEnrolment(invite frost.Invite, err, otherwise error) error {
	const newInvite = "ask the operator for a new invite"
	switch ccpdclient.RefusalCode(err) {
	case frost.CodeInviteSpent:
		if invite.IsShared() {
			return fault.Spent.Errorf("the invite has enrolled as many machines as it may").Hint(newInvite)
		}
		return fault.Spent.Errorf("the invite was already redeemed with another key").
			Hint("if that was not you, have the operator revoke that identity").Hint(newInvite)
	case frost.CodeInviteExpired:
		return fault.Spent.Errorf("the invite has expired").Hint(newInvite)
	case frost.CodeInviteUnknown:
		return fault.Spent.Errorf("the server does not know this invite").Hint(newInvite)
	case frost.CodeNameTaken:
		return fault.Spent.Errorf("the name that the invite assigns now belongs to another machine").Hint(newInvite)
	case frost.CodeKeyInUse:
		return fault.Usage.Errorf("this machine is already enrolled under another name than the invite's").
			Hint("the invite is still good, here or on another machine").Hint(purgeHint)
	}
	return otherwise
}
