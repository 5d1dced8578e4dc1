package govern

import (
	"context"
	"errors"
	"net/http"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/httpx"
	"ccp/pkg/enforce/approval"
	"ccp/pkg/frost"
	"ccp/pkg/frost/ccpdclient"
	"ccp/pkg/home/identity"
)

// maxInboxBytes bounds what an approver downloads at once.
const maxInboxBytes = 256 << 20

// A relay opens the host anew for each use, so that it is safe for concurrent
// use and a long-lived gate follows an enrolment.
type relay struct {
	env       host.Env
	transport http.RoundTripper
}

// NewRelay returns the way from env's machine to approvers elsewhere. It
// touches nothing. A nil transport is the real network.
func NewRelay(env host.Env, transport http.RoundTripper) approval.Relay { return relay{env, transport} }

func (r relay) Identity() (string, frost.KeyID, error) {
	h, err := Open(r.env, r.transport)
	if err != nil {
		return "", frost.KeyID{}, err
	}
	e, err := h.identity.Load()
	if errors.Is(err, identity.ErrNotEnrolled) {
		return "", frost.KeyID{}, approval.ErrNoServer
	} else if err != nil {
		return "", frost.KeyID{}, err
	}
	return e.Name, e.KeyID, nil
}

func (r relay) File(ctx context.Context, f frost.ApprovalFiling) ([]frost.ApprovalGrant, error) {
	var reply frost.ApprovalGrants
	f.Purpose, f.Payload = frost.PurposeApprovalFile, f.Arguments()
	err := r.send(ctx, ccpdclient.Request{Path: frost.PathApprovalFile, Body: &f}, &f.SignedRequest, &reply)
	return reply.Grants, err
}

func (r relay) Withdraw(ctx context.Context, request frost.Digest) error {
	signed := &frost.SignedRequest{Purpose: frost.PurposeApprovalWithdraw, Payload: request}
	return r.send(ctx, ccpdclient.Request{Path: frost.PathApprovalWithdraw, Body: signed}, signed, &struct{}{})
}

// send completes signed, which is part of c's body, and makes the call.
func (r relay) send(ctx context.Context, c ccpdclient.Request, signed *frost.SignedRequest, reply any) error {
	h, err := Open(r.env, r.transport)
	if err != nil {
		return err
	}
	e, err := h.enrolled(ctx)
	if err != nil {
		return err
	}
	key, err := h.identity.Key(ctx)
	if err != nil {
		return err
	}
	signed.Authority, signed.Time = e.Trust.Authority(), frost.At(h.now())
	if err := signed.Sign(key); err != nil {
		return err
	}
	server := ccpdclient.New(e.Server, r.transport)
	defer server.Close()
	c.Reply = "reply"
	return server.Call(ctx, c, reply)
}

type inbox struct {
	*ccpdclient.Client
	authority frost.Digest // zero until the server is asked
}

// OpenInbox returns where an approver finds other machines' requests: at
// server or, if that is "", at the one that env's machine is enrolled with. With
// neither it fails with approval.ErrNoServer. It makes no connection.
func OpenInbox(env host.Env, transport http.RoundTripper, server string) (approval.Inbox, error) {
	if server != "" {
		base, err := frost.ParseServerURL(server)
		if err != nil {
			return nil, fault.Usage.Errorf("--server: %w", err)
		}
		return &inbox{Client: ccpdclient.New(base, transport)}, nil
	}
	h, err := Open(env, transport)
	if err != nil {
		return nil, err
	}
	e, err := h.identity.Load()
	if errors.Is(err, identity.ErrNotEnrolled) {
		return nil, approval.ErrNoServer
	} else if err != nil {
		return nil, err
	}
	in := &inbox{Client: ccpdclient.New(e.Server, transport)}
	if !e.NeedsTrust {
		in.authority = e.Trust.Authority()
	}
	return in, nil
}

func (in *inbox) List(ctx context.Context, approver *frost.PrivateKey) ([]frost.RelayedApproval, error) {
	if in.authority.IsZero() {
		// The root only addresses the query. Nothing is verified against it.
		chain, err := in.Trust(ctx)
		if err != nil {
			return nil, err
		} else if len(chain.Roots) == 0 {
			return nil, ccpdclient.Untrusted("trust root", errors.New("it is empty"))
		}
		in.authority = chain.Roots[0].Digest()
	}
	var all []frost.RelayedApproval
	for after, size := (frost.Digest{}), 0; size < maxInboxBytes; {
		query := frost.ApprovalQuery{Approver: approver.Public()}
		query.SignedRequest = frost.SignedRequest{Authority: in.authority, Time: frost.At(time.Now()), Purpose: frost.PurposeApprovalList, Payload: after}
		if err := query.Sign(approver); err != nil {
			return nil, err
		}
		var page frost.ApprovalPage
		if err := in.Call(ctx, ccpdclient.Request{Path: frost.PathApprovalList, Body: query, Reply: "list of requests", Limit: frost.MaxApprovalPageBytes}, &page); err != nil {
			return nil, err
		}
		all = append(all, page.Requests...)
		if after = page.Next; after.IsZero() {
			return all, nil
		}
		size += frost.MaxApprovalPageBytes / 2 // what a server puts in a page that is not the last
	}
	return nil, ccpdclient.Untrusted("list of requests", httpx.ErrTooLarge)
}

func (in *inbox) Grant(ctx context.Context, g frost.ApprovalGrant) error {
	return in.Call(ctx, ccpdclient.Request{Path: frost.PathApprovalGrant, Body: g, Reply: "reply"}, &struct{}{})
}
