package approval

import (
	"context"
	"errors"
	"os"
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

var errNoServer = errors.New("this machine has no server")

// A relay is ccpd, as an enrolled machine uses it. Nothing that it returns has
// been verified.
type relay interface {
	// Identity says who this machine is, from its files alone.
	Identity() (name string, keyID frost.KeyID, err error)
	// File signs and sends f, and returns the grants that were waiting.
	File(ctx context.Context, f frost.ApprovalFiling) ([]frost.ApprovalGrant, error)
	Withdraw(ctx context.Context, request frost.Digest) error
}

// A link is a relay that is given up after its first failure.
type link struct {
	relay relay // nil if there is none
	err   error
}

// connect says in c who is asking, and returns the way to its server.
func (s *Store) connect(c *call) *link {
	if s.byUser {
		return &link{}
	}
	name, keyID, err := s.relay.Identity()
	if err == nil {
		c.Identity, c.KeyID = name, keyID
		return &link{relay: s.relay}
	}
	hostname, _ := os.Hostname()
	c.Identity = "local:" + hostname
	if errors.Is(err, errNoServer) {
		return &link{}
	}
	return &link{err: err}
}

func (l *link) file(ctx context.Context, r *Request) (grants []frost.ApprovalGrant, ok bool) {
	if l.relay == nil || l.err != nil {
		return nil, false
	}
	var f frost.ApprovalFiling
	if f, l.err = r.seal(); l.err != nil {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	grants, l.err = l.relay.File(ctx, f)
	if errors.Is(l.err, context.DeadlineExceeded) {
		l.err = fault.Unreachable.Errorf("the server did not answer within %s", fileTimeout)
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
