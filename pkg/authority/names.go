package authority

import (
	"context"
	"errors"
	"strings"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

// Revoke ends the key, read tokens, open invite and relayed approvals of every name, or of
// none. Their history stays, and so do the machines that a shared invite enrolled.
func (s *Service) Revoke(ctx context.Context, names []string) ([]store.Revocation, error) {
	names, err := distinct(names)
	if err != nil {
		return nil, err
	}
	ended, err := s.store.Revoke(ctx, names, s.now())
	return ended, refuseMissing(err)
}

// Placements says where each name is, for the admin to sign its move.
func (s *Service) Placements(ctx context.Context, names []string) ([]store.Placement, error) {
	names, err := distinct(names)
	if err != nil {
		return nil, err
	}
	list, err := s.store.Placements(ctx, names)
	return list, refuseMissing(err)
}

// Move stores every signed move, or none.
func (s *Service) Move(ctx context.Context, moves []frost.Move) error {
	v, err := s.current(ctx)
	if err != nil {
		return err
	}
	for _, m := range moves {
		if err := v.trust.VerifyMove(m); err != nil {
			return frost.Refusal(err)
		}
	}
	err = s.store.AddMoves(ctx, moves, s.now())
	if errors.Is(err, store.ErrConflict) {
		return frost.CodeVersionConflict.Errorf("one of these names was enrolled, revoked or moved meanwhile")
	}
	return err
}

// LastMove returns a key's latest move. It does not say whether the key is enrolled.
func (s *Service) LastMove(ctx context.Context, key frost.KeyID) (frost.MoveReply, error) {
	m, err := s.store.LastMove(ctx, key)
	return frost.MoveReply{Move: m}, err
}

// distinct checks names, and drops those that repeat an earlier one.
func distinct(names []string) (list []string, err error) {
	if len(names) == 0 || len(names) > MaxInvites {
		return nil, frost.CodeBadRequest.Errorf("give 1 to %d names", MaxInvites)
	}
	seen := map[string]bool{}
	for _, name := range names {
		if err := frost.CheckName(name); err != nil {
			return nil, frost.Refusal(err)
		}
		if key := strings.ToLower(name); !seen[key] {
			seen[key], list = true, append(list, name)
		}
	}
	return list, nil
}

func refuseMissing(err error) error {
	if _, is := errors.AsType[*store.MissingError](err); is {
		return frost.CodeNotFound.Errorf("%v; nothing was changed", err)
	}
	return err
}
