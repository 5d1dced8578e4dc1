package authority

import (
	"context"
	"strings"

	"ccp/pkg/frost"
)

// SetSupportToken makes token the one that reads the fleet and changes
// nothing. Only its hash is kept.
func (s *Service) SetSupportToken(ctx context.Context, token string) error {
	if len(token) != len(frost.NewToken(frost.PrefixSupportToken)) ||
		!strings.HasPrefix(token, frost.PrefixSupportToken) {
		return frost.CodeBadRequest.Errorf("that is not a support token")
	}
	return s.store.SetSupportToken(ctx, token)
}

// CheckStaff refuses any token but the operator token and the support token.
func (s *Service) CheckStaff(ctx context.Context, token string) error {
	operator, support, err := s.store.StaffToken(ctx, token)
	if err == nil && !operator && !support {
		return frost.CodeTokenUnknown.Errorf("that is neither the operator token nor the support token")
	}
	return err
}

// SetOperatorToken makes token the one that operator routes take. Only its hash is kept.
func (s *Service) SetOperatorToken(ctx context.Context, token string) error {
	return s.store.SetOperatorToken(ctx, token)
}

// CheckOperator refuses any token but the operator token.
func (s *Service) CheckOperator(ctx context.Context, token string) error {
	switch operator, support, err := s.store.StaffToken(ctx, token); {
	case err != nil:
		return err
	case support:
		return frost.CodeTokenUnknown.Errorf("the support token only reads the fleet; this needs the operator token")
	case !operator:
		return frost.CodeTokenUnknown.Errorf("the bearer token is not this server's operator token")
	}
	return nil
}

// NewSession returns what a browser keeps in place of a staff token.
func (s *Service) NewSession(ctx context.Context, token string) (string, error) {
	if err := s.CheckStaff(ctx, token); err != nil {
		return "", err
	}
	return s.store.NewSession(ctx, token, s.now())
}

// IsSession reports whether text is from [Service.NewSession], and has not ended.
func (s *Service) IsSession(ctx context.Context, text string) (bool, error) {
	return s.store.IsSession(ctx, text, s.now())
}

// EndSession ends a session on every replica. Any other text causes no write.
func (s *Service) EndSession(ctx context.Context, text string) error {
	if is, err := s.IsSession(ctx, text); !is {
		return err
	}
	return s.store.EndSession(ctx, text)
}
