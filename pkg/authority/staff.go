package authority

import (
	"context"
	"net/http"
	"strings"

	"ccp/pkg/frost"
)

// SetSupportToken makes token the one that reads the fleet and changes
// nothing. Only its hash is kept.
func (s *Service) SetSupportToken(ctx context.Context, token string) error {
	if len(token) != len(frost.NewToken(frost.PrefixSupportToken)) || !strings.HasPrefix(token, frost.PrefixSupportToken) {
		return refuse(frost.CodeBadRequest, "that is not a support token")
	}
	return s.store.SetSupportToken(ctx, token)
}

// checkStaff refuses any token but the operator token and the support token.
func (s *Service) checkStaff(ctx context.Context, token string) error {
	operator, support, err := s.store.StaffToken(ctx, token)
	if err == nil && !operator && !support {
		return refuse(frost.CodeTokenUnknown, "that is neither the operator token nor the support token")
	}
	return err
}

// staffOnly serves callers whose bearer token passes checkStaff. What it
// guards must change nothing.
func (h *rest) staffOnly(serve endpoint) endpoint {
	return func(w *reply, r *http.Request) error {
		if err := h.checkStaff(r.Context(), bearer(r.Header)); err != nil {
			return err
		}
		return serve(w, r)
	}
}

// operatorOnly serves only callers that have the operator token.
func (h *rest) operatorOnly(serve endpoint) endpoint {
	return func(w *reply, r *http.Request) error {
		switch operator, support, err := h.store.StaffToken(r.Context(), bearer(r.Header)); {
		case err != nil:
			return err
		case support:
			return refuse(frost.CodeTokenUnknown, "the support token only reads the fleet; this needs the operator token")
		case !operator:
			return refuse(frost.CodeTokenUnknown, "the bearer token is not this server's operator token")
		}
		return serve(w, r)
	}
}
