package approval

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/policy/approverkey"
)

// A tool call waits on the relay, so a server that hangs must not hold it long.
const (
	fileTimeout     = 3 * time.Second
	withdrawTimeout = time.Second
)

// ErrNoServer is a [Relay]'s answer on a machine that is not enrolled.
var ErrNoServer = errors.New("this machine has no server")

// A Relay is ccpd, as an enrolled machine uses it. Nothing that it returns has
// been verified.
type Relay interface {
	// Identity says who this machine is, from its files alone.
	Identity() (name string, keyID frost.KeyID, err error)
	// File signs and sends f, and returns the grants that were waiting.
	File(ctx context.Context, f frost.ApprovalFiling) ([]frost.ApprovalGrant, error)
	Withdraw(ctx context.Context, request frost.Digest) error
}

// An Inbox is ccpd, as an approver uses it.
type Inbox interface {
	Server() string
	// List returns the open requests that name approver.
	List(ctx context.Context, approver *frost.PrivateKey) ([]frost.RelayedApproval, error)
	Grant(ctx context.Context, g frost.ApprovalGrant) error
}

// A link is a relay that is given up after its first failure.
type link struct {
	relay Relay // nil if there is none
	err   error
}

// connect says in c who is asking, and returns the way to its server.
func (s *Store) connect(c *call) *link {
	l := &link{relay: s.relay()}
	if l.relay != nil {
		if c.Identity, c.KeyID, l.err = l.relay.Identity(); l.err == nil {
			return l
		} else if errors.Is(l.err, ErrNoServer) {
			l.err = nil
		}
	}
	hostname, _ := os.Hostname()
	c.Identity, c.KeyID, l.relay = "local:"+hostname, frost.KeyID{}, nil
	return l
}

func (l *link) file(ctx context.Context, r *Request) (grants []frost.ApprovalGrant, ok bool) {
	if l.relay == nil || l.err != nil {
		return nil, false
	}
	var f frost.ApprovalFiling
	if f, l.err = r.seal(); l.err == nil {
		ctx, cancel := context.WithTimeout(ctx, fileTimeout)
		defer cancel()
		if grants, l.err = l.relay.File(ctx, f); errors.Is(l.err, context.DeadlineExceeded) {
			l.err = fault.Unreachable.Errorf("the server did not answer within %s", fileTimeout)
		}
	}
	return grants, l.err == nil
}

// withdraw is a courtesy to approvers: what it misses expires.
func (l *link) withdraw(ctx context.Context, requests []frost.Digest) {
	if l.relay == nil || l.err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, withdrawTimeout)
	defer cancel()
	for _, request := range requests {
		_ = l.relay.Withdraw(ctx, request)
	}
}

func (r *Request) seal() (f frost.ApprovalFiling, err error) {
	approvers, err := r.doc.approvers()
	if err != nil {
		return f, err
	}
	for _, k := range approvers {
		f.Approvers = append(f.Approvers, k.Signer.ID())
	}
	f.Request, f.Expires = r.digest, r.doc.Expires
	f.Sealed, err = approverkey.Seal(r.bytes, approvers)
	return f, err
}

// Fetch returns the open requests that inbox holds for k, oldest first, and why
// any others were left out.
func Fetch(ctx context.Context, inbox Inbox, k *approverkey.Private) (requests []*Request, skipped []error, err error) {
	relayed, err := inbox.List(ctx, k.Signer)
	if err != nil {
		return nil, nil, err
	}
	for _, item := range relayed {
		r, err := unseal(item, k)
		if err != nil {
			skipped = append(skipped, fmt.Errorf("a request from %s is left out: %w", item.Name, err))
			continue
		}
		r.relay, r.granted = inbox, item.Granted
		requests = append(requests, r)
	}
	slices.SortFunc(requests, byAge)
	return requests, skipped, nil
}

func unseal(item frost.RelayedApproval, k *approverkey.Private) (*Request, error) {
	data, err := k.Open(item.Sealed)
	if err != nil {
		return nil, errors.New("this key does not decrypt it")
	}
	r, err := parseRequest(data)
	switch {
	case err != nil:
		return nil, err
	case r.digest != item.Request || r.doc.Expires != item.Expires:
		return nil, errors.New("it is not what was filed")
	case r.doc.Identity != item.Name || r.doc.KeyID != item.KeyID:
		return nil, errors.New("it claims to be from another identity")
	}
	return r, nil
}
