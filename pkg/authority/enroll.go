package authority

import (
	"context"
	"errors"
	"time"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

// DefaultInviteTTL is how long an invite stays open unless the operator says otherwise.
const DefaultInviteTTL = 7 * 24 * time.Hour

const (
	maxInviteTTL = 365 * 24 * time.Hour
	readTokenTTL = 30 * 24 * time.Hour
)

// Invite makes a single-use invite. A name is taken while it is enrolled or
// has an open invite.
func (s *Service) Invite(ctx context.Context, r InviteRequest) (Invitation, error) {
	for _, err := range []error{frost.CheckName(r.Name), frost.CheckChannel(r.Channel)} {
		if err != nil {
			return Invitation{}, refusal(err)
		}
	}
	if r.TTL < time.Second || r.TTL > maxInviteTTL {
		return Invitation{}, refuse(frost.CodeBadRequest, "an invite lasts from one second to 365 days, not %s", r.TTL)
	}
	invite, err := frost.NewInvite(s.url, s.trust.Pin())
	if err != nil {
		return Invitation{}, err
	}
	now := s.Now()
	expires := frost.At(now.Add(r.TTL))
	holder, err := s.store.AddInvite(ctx, invite.Token(), store.Invite{Name: r.Name, Channel: r.Channel, Created: frost.At(now), Expires: expires})
	switch {
	case errors.Is(err, store.ErrConflict) && holder.Spent:
		return Invitation{}, refuse(frost.CodeNameTaken, "the name %s is taken by an enrolled machine", holder.Name)
	case errors.Is(err, store.ErrConflict):
		return Invitation{}, refuse(frost.CodeNameTaken, "the name %s is taken by an invite that is open until %s", holder.Name, holder.Expires)
	case err != nil:
		return Invitation{}, err
	}
	return Invitation{invite, expires}, nil
}

// Name says whether an invite could assign name.
func (s *Service) Name(ctx context.Context, name string) (frost.NameStatus, error) {
	if err := frost.CheckName(name); err != nil {
		return frost.NameStatus{}, refusal(err)
	}
	taken, err := s.store.NameTaken(ctx, name, s.now())
	return frost.NameStatus{Name: name, Free: !taken}, err
}

// Enroll redeems an invite's token for a public key. Of any number of keys
// that race, one wins; that key may redeem again, and gets a new read token.
func (s *Service) Enroll(ctx context.Context, token string, r frost.EnrollRequest) (frost.EnrollReply, error) {
	if err := r.Validate(); err != nil {
		return frost.EnrollReply{}, refusal(err)
	}
	grant := s.newReadGrant()
	reply := frost.EnrollReply{KeyID: r.PublicKey.ID(), ReadToken: grant.Token, ReadTokenExpires: grant.Expires}
	who, err := s.store.Redeem(ctx, store.Redemption{
		Token: token, Key: r.PublicKey, Label: r.Label, Now: s.now(),
		ReadToken: reply.ReadToken, ReadTokenExpires: reply.ReadTokenExpires,
	})
	switch {
	case err == nil:
		reply.Name, reply.Channel = who.Name, who.Channel
		return reply, nil
	case errors.Is(err, store.ErrNotFound):
		err = refuse(frost.CodeInviteUnknown, "this server has no such invite")
	case errors.Is(err, store.ErrExpired):
		err = refuse(frost.CodeInviteExpired, "%v", err)
	case errors.Is(err, store.ErrSpent):
		err = refuse(frost.CodeInviteSpent, "%v", err)
	case errors.Is(err, store.ErrKeyInUse):
		err = refuse(frost.CodeKeyInUse, "%v; the invite was not used", err)
	}
	return frost.EnrollReply{}, err
}
