package approval

import (
	"context"
	"errors"
	"net/http"
	"time"

	"ccp/pkg/base/host"
	"ccp/pkg/frost"
	"ccp/pkg/frost/ccpdclient"
	"ccp/pkg/home/identity"
)

// enrolment reads who env's machine is, or fails with errNoServer.
func enrolment(env host.Env) (*identity.Store, *identity.Enrolment, error) {
	store, err := identity.Open(env)
	if err != nil {
		return nil, nil, err
	}
	e, err := store.Load()
	if errors.Is(err, identity.ErrNotEnrolled) {
		err = errNoServer
	}
	return store, e, err
}

// A ccpdRelay reads the identity anew for each use, so that it is safe for
// concurrent use and a long-lived gate follows an enrolment.
type ccpdRelay struct {
	env       host.Env
	transport http.RoundTripper
}

func (r ccpdRelay) Identity() (asker, error) {
	_, e, err := enrolment(r.env)
	if err != nil {
		return asker{}, err
	}
	return asker{e.Name, e.KeyID, e.Server}, nil
}

func (r ccpdRelay) File(ctx context.Context, f *frost.ApprovalFiling) (reply frost.ApprovalAnswers, err error) {
	f.Purpose, f.Payload = frost.PurposeApprovalFile, f.Arguments()
	err = r.send(ctx, frost.PathApprovalFile, f, &f.SignedRequest, &reply)
	return reply, err
}

func (r ccpdRelay) Withdraw(ctx context.Context, request frost.Digest, answers frost.ApprovalAnswers) error {
	w := frost.ApprovalWithdrawal{ApprovalAnswers: answers}
	w.Purpose, w.Payload = frost.PurposeApprovalWithdraw, request
	return r.send(ctx, frost.PathApprovalWithdraw, &w, &w.SignedRequest, &struct{}{})
}

// send completes signed, which is part of body, and makes the call.
func (r ccpdRelay) send(ctx context.Context, path string, body any, signed *frost.SignedRequest, reply any) error {
	store, e, err := enrolment(r.env)
	if err != nil {
		return err
	}
	server := ccpdclient.New(e.Server, r.transport)
	defer server.Close()
	if e, err = store.WithTrust(ctx, e, server); err != nil {
		return err
	}
	key, err := store.Key(ctx)
	if err != nil {
		return err
	}
	signed.Authority, signed.Time = e.Trust.Authority(), frost.At(time.Now())
	if err := signed.Sign(key); err != nil {
		return err
	}
	return server.Call(ctx, ccpdclient.Request{Path: path, Body: body, Reply: "reply"}, reply)
}
