package approval

import (
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/policy/approverkey"
)

// A tool call waits on the relay, so a server that hangs must not hold it long.
const (
	fileTimeout     = 3 * time.Second
	withdrawTimeout = time.Second
)

var errNoServer = errors.New("this machine has no server")

// An asker is a machine that files requests. Unless it is enrolled, it has only a name.
type asker struct {
	name   string
	keyID  frost.KeyID
	server string
}

// A relay is ccpd, as an enrolled machine uses it. Nothing that it returns has
// been verified.
type relay interface {
	// Identity says who this machine is, from its files alone.
	Identity() (asker, error)
	// File signs and sends f, which gives it its nonce, and returns the answers that were waiting.
	File(ctx context.Context, f *frost.ApprovalFiling) (frost.ApprovalAnswers, error)
	// Withdraw ends a request, and has the answers that ended it recorded.
	Withdraw(ctx context.Context, request frost.Digest, answers frost.ApprovalAnswers) error
}

// A link is a relay that is given up after its first failure.
type link struct {
	asker
	relay relay // nil if there is none
	err   error
}

// connect returns who is asking, and the way to its server.
func (s *Store) connect() *link {
	if s.byUser {
		return &link{}
	}
	who, err := s.relay.Identity()
	if err == nil {
		return &link{asker: who, relay: s.relay}
	}
	hostname, _ := os.Hostname()
	l := &link{asker: asker{name: "local:" + hostname}}
	if !errors.Is(err, errNoServer) {
		l.err = err
	}
	return l
}

// file leaves r at the relay. sent is the filing's nonce, or zero if it was never signed.
func (l *link) file(
	ctx context.Context, r *Request, rule string,
) (answers frost.ApprovalAnswers, sent frost.Nonce, ok bool) {
	if l.relay == nil || l.err != nil {
		return answers, sent, false
	}
	var f frost.ApprovalFiling
	if f, l.err = r.seal(); l.err != nil {
		return answers, sent, false
	}
	rule = ui.Clean(rule)
	f.Rule = strings.ToValidUTF8(rule[:min(len(rule), frost.MaxRuleBytes)], "")
	ctx, cancel := context.WithTimeout(ctx, fileTimeout)
	defer cancel()
	answers, l.err = l.relay.File(ctx, &f)
	if errors.Is(l.err, context.DeadlineExceeded) {
		l.err = fault.Unreachable.Errorf("the server did not answer within %s", fileTimeout)
	}
	return answers, f.Nonce, l.err == nil
}

// noteUnanswered lets a later filing collect the grants that a lost reply may have held. A nonce is stored
// only after its filing was given up, so no copy of this store can name one whose grants were used.
func (s *Store) noteUnanswered(ctx context.Context, r *Request, filing frost.Nonce) {
	if filing == (frost.Nonce{}) {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	_ = s.change(ctx, r, func(stored *Request) { // at worst the approver grants again
		// In a full list the oldest stay, since an outage may have begun with the lost reply.
		kept := min(len(stored.unanswered), frost.MaxUnanswered-1)
		stored.unanswered = append(stored.unanswered[:kept], filing)
	})
}

// withdraw holds no call back when it fails: what it misses expires.
func (l *link) withdraw(ctx context.Context, requests []*Request) {
	if l.relay == nil || l.err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, withdrawTimeout)
	defer cancel()
	for _, r := range requests {
		_ = l.relay.Withdraw(ctx, r.digest, frost.ApprovalAnswers{Grants: r.grants, Denial: r.denial})
	}
}

func (r *Request) seal() (f frost.ApprovalFiling, err error) {
	approvers, err := r.doc.approvers()
	if err != nil {
		return f, err
	}
	for _, k := range approvers {
		f.Approvers = append(f.Approvers, k.Signer.ID())
		if !r.doc.accepts(k.Signer) {
			f.Own = append(f.Own, k.Signer.ID())
		}
	}
	f.Request, f.Expires, f.Unanswered = r.digest, r.doc.Expires, r.unanswered
	f.Sealed, err = approverkey.Seal(r.bytes, approvers)
	return f, err
}
