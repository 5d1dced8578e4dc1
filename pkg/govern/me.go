package govern

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"ccp/pkg/frost"
	"ccp/pkg/frost/ccpdclient"
	"ccp/pkg/home/identity"
)

// Me returns everything that the server holds on this host's identity. The
// receipts in it are verified; the rest is the server's word.
func (h *Host) Me(ctx context.Context) (*frost.MyData, error) {
	e, err := h.enrolled(ctx)
	if err != nil {
		return nil, err
	}
	server := h.dial(e.Server)
	evidence, sets, seen := []frost.Evidence{}, map[frost.Digest][]frost.Observation{}, map[frost.Nonce]bool{}
	for cursor := ""; ; {
		page, err := sendSigned(ctx, h, e, frost.PurposeDataRead, cursor, server.MyData)
		if err != nil {
			return nil, err
		}
		_, err = verify(ctx, e, server, func(t frost.Trust) error { return checkPage(t, e.KeyID, &page) })
		if err != nil {
			return nil, ccpdclient.Untrusted("record", err)
		}
		for _, item := range page.Evidence {
			if seen[item.Receipt.Nonce] {
				return nil, ccpdclient.Untrusted("record", errors.New("it repeats a receipt"))
			}
			seen[item.Receipt.Nonce] = true
		}
		evidence = append(evidence, page.Evidence...)
		maps.Copy(sets, page.ObservationSets)
		cursor = page.Next
		if cursor == "" {
			page.Evidence, page.ObservationSets = evidence, sets
			return &page, nil
		}
	}
}

func checkPage(t frost.Trust, own frost.KeyID, page *frost.MyData) error {
	if page.KeyID != own {
		return fmt.Errorf("%w: it is about key %s, not %s", frost.ErrMismatch, page.KeyID, own)
	}
	if page.Next != "" && len(page.Evidence) == 0 {
		return errors.New("an empty page is not the last")
	}
	for _, item := range page.Evidence {
		if _, err := t.VerifyStoredReceipt(item.Receipt); err != nil {
			return err
		}
		if !page.Owns(item.Receipt.KeyID) {
			return fmt.Errorf("%w: it has a receipt for key %s", frost.ErrMismatch, item.Receipt.KeyID)
		}
	}
	return nil
}

// NewReadToken gets a read token, which is safe to print, and the URL of the
// page that takes it. The token is stored nowhere.
func (h *Host) NewReadToken(ctx context.Context) (token frost.ReadGrant, page string, err error) {
	e, err := h.enrolled(ctx)
	if err != nil {
		return token, "", err
	}
	token, err = sendSigned(ctx, h, e, frost.PurposeReadToken, "", h.dial(e.Server).NewReadToken)
	if err != nil {
		return token, "", err
	}
	if err := token.Validate(); err != nil {
		return frost.ReadGrant{}, "", ccpdclient.Untrusted("read token", err)
	}
	return token, e.Server + frost.PathMePage, nil
}

// sendSigned signs a request and sends it.
func sendSigned[Reply any](ctx context.Context, h *Host, e *identity.Enrolment, purpose frost.Purpose, cursor string,
	send func(context.Context, *frost.MeRequest) (Reply, error),
) (reply Reply, err error) {
	key, err := h.privateKey(ctx)
	if err != nil {
		return reply, err
	}
	r := &frost.MeRequest{Cursor: cursor}
	r.SignedRequest = frost.SignedRequest{
		Authority: e.Trust.Authority(), Time: frost.At(h.now()), Purpose: purpose, Payload: r.Arguments(),
	}
	if err := r.Sign(key); err != nil {
		return reply, err
	}
	reply, err = send(ctx, r)
	return reply, explainRefusal(err, e, r.Time)
}
