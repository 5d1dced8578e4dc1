// Package authority is ccpd: it holds a company's signed bundles, enrols
// hosts, and answers their attestations with signed receipts.
//
// A [Service] makes every decision, and its refusals are *frost.Error values.
// [Service.Handler] is thin REST, MCP and page adapters over it, and admin commands
// reach it through [Operator]. The publisher key never enters a Service.
//
// To run one in a test or demo, call command.Run with "init", then [Open] the
// folder and serve its Handler. Other commands work while it is open.
package authority

import (
	"context"
	"errors"
	"fmt"
	"time"

	"ccp/pkg/authority/store"
	"ccp/pkg/fault"
	"ccp/pkg/frost"
)

// A Service is an open authority. It is safe for concurrent use, and several
// may share one store.
type Service struct {
	// Now is the clock. Set it, if at all, before any other use.
	Now func() time.Time
	// Limits are set, if at all, before [Service.Handler] or [Service.Serve].
	Limits Limits

	store      *store.Store
	url        string
	trust      frost.Trust // as at the start: its authority id holds, its keys may not
	views      follower
	receiptKey frost.Signer
}

// Init makes a new authority at a location. Hosts will reach it at url, a result
// of frost.ParseServerURL. It hands the new publisher key to keep, and commits
// only once keep has succeeded. It never replaces an authority.
func Init(ctx context.Context, at store.Location, url string, keep func(authority frost.Digest, publisher *frost.PrivateKey) error) (frost.Root, error) {
	db, err := at.Create(ctx)
	if err != nil {
		return frost.Root{}, err
	}
	defer db.Close()
	exists := fault.Usage.Errorf("%s already holds an authority", at).
		Hint("its hosts have pinned its keys, so it is never replaced; for a second one, choose another --dir or --database")
	if _, err := db.Authority(ctx); err == nil {
		return frost.Root{}, exists
	} else if !errors.Is(err, store.ErrNotFound) {
		return frost.Root{}, err
	}
	publisher, receipt := frost.NewKey(), frost.NewKey()
	root := frost.NewRoot(publisher, receipt.Public(), frost.At(time.Now()))
	if err := keep(root.Digest(), publisher); err != nil {
		return frost.Root{}, err
	}
	err = db.CreateAuthority(ctx, store.Authority{URL: url, ReceiptKey: receipt, Chain: frost.Chain{Roots: []frost.Root{root}}})
	if errors.Is(err, store.ErrConflict) {
		return frost.Root{}, exists
	}
	return root, err
}

// Open opens the authority that [Init] made. The caller closes it.
func Open(ctx context.Context, at store.Location) (*Service, error) {
	s, err := open(ctx, at)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fault.Usage.Errorf("%s holds no authority", at).Hint("name its folder with --dir or its database with --database, or make one with 'ccpd init --url URL'")
	}
	return s, err
}

func open(ctx context.Context, at store.Location) (*Service, error) {
	db, err := at.Open(ctx)
	if err != nil {
		return nil, err
	}
	a, err := db.Authority(ctx)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	trust, err := a.Chain.SelfVerify()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("the database in %s is damaged: %w", at, err), db.Close())
	}
	s := &Service{Now: time.Now, store: db, url: a.URL, trust: trust}
	s.receiptKey = &s.views
	return s, nil
}

// Close releases the database.
func (s *Service) Close() error { return s.store.Close() }

// URL returns the base URL that invites carry.
func (s *Service) URL() string { return s.url }

// SetOperatorToken makes token the one that operator routes take. Only its hash is kept.
func (s *Service) SetOperatorToken(ctx context.Context, token string) error {
	return s.store.SetOperatorToken(ctx, token)
}

// Health checks that the database answers.
func (s *Service) Health(ctx context.Context) (frost.Health, error) {
	return frost.Health{Status: "ok", Time: s.now()}, s.store.Ping(ctx)
}

func (s *Service) now() frost.Time { return frost.At(s.Now()) }

func refuse(code frost.ErrorCode, format string, args ...any) *frost.Error {
	return &frost.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// refusal turns frost's objection to a caller's message into a refusal.
func refusal(err error) *frost.Error {
	code := frost.CodeBadRequest
	switch {
	case errors.Is(err, frost.ErrFormat):
		code = frost.CodeUnsupportedFormat
	case errors.Is(err, frost.ErrSignature), errors.Is(err, frost.ErrUntrustedKey):
		code = frost.CodeBadSignature
	}
	return refuse(code, "%v", err)
}
