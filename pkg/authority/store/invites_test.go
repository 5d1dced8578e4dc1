package store

import "context"

// AddInvite is [Store.AddInvites] for one invite.
func (s *Store) AddInvite(ctx context.Context, token string, in Invite) (*Holder, error) {
	in.Token = token
	invites := []Invite{in}
	err := s.AddInvites(ctx, invites, false)
	return invites[0].Taken, err
}
