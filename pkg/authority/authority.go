// Package authority is ccpd: it holds a company's signed bundles, enrols
// hosts, and answers their attestations with signed receipts.
//
// A [Service] makes every decision, and its refusals are *frost.Error values.
// Package server has thin REST, MCP and page adapters over it, and admin commands
// reach it through [Operator]. The signing key never enters a Service.
package authority

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"ccp/pkg/authority/store"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
)

// A Service is an open authority. It is safe for concurrent use, and several
// may share one store.
type Service struct {
	// Now is the clock. Set it, if at all, before any other use.
	Now func() time.Time

	store *store.Store
	url   string
	trust frost.Trust          // as at the start: its authority id holds, its keys may not
	view  atomic.Pointer[view] // the newest that any request has seen

	seenVersions sync.Map // by channel, for [Service.IsLatest]
}

// Init makes a new authority at a location. Hosts will reach it at url, a result
// of frost.ParseServerURL. It hands the new signing key to keep, and commits
// only once keep has succeeded. It never replaces an authority.
func Init(
	ctx context.Context, at store.Location, url string,
	keep func(authority frost.Digest, signing *frost.PrivateKey) error,
) (frost.Root, error) {
	db, err := at.Create(ctx)
	if err != nil {
		return frost.Root{}, err
	}
	defer db.Close()
	exists := fault.Usage.Errorf("%s already holds an authority", at).
		Hint("its hosts have pinned its keys, so it is never replaced; for a second one, choose another --dir or " +
			"--database")
	if _, err := db.Authority(ctx); err == nil {
		return frost.Root{}, exists
	} else if !errors.Is(err, store.ErrNotFound) {
		return frost.Root{}, err
	}
	signing, receipt := frost.NewKey(), frost.NewKey()
	root := frost.NewRoot(signing, receipt.Public(), frost.At(time.Now()))
	if err := keep(root.Digest(), signing); err != nil {
		return frost.Root{}, err
	}
	err = db.CreateAuthority(ctx,
		store.Authority{URL: url, ReceiptKey: receipt, Chain: frost.Chain{Roots: []frost.Root{root}}})
	if errors.Is(err, store.ErrConflict) {
		return frost.Root{}, exists
	}
	return root, err
}

// Open opens the authority that [Init] made. The caller closes it.
func Open(ctx context.Context, at store.Location) (*Service, error) {
	s, err := open(ctx, at)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fault.Usage.Errorf("%s holds no authority", at).
			Hint("name its folder with --dir or its database with --database, or make one with 'ccpd init --url URL'")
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
	if now := time.Now(); !now.Before(trust.Root().Time.Time()) { // or else it is this clock that is wrong
		if err := db.CorrectFloor(ctx, now); err != nil {
			return nil, errors.Join(err, db.Close())
		}
	}
	return &Service{Now: time.Now, store: db, url: a.URL, trust: trust}, nil
}

// Close releases the database.
func (s *Service) Close() error { return s.store.Close() }

// URL returns the base URL that invites carry.
func (s *Service) URL() string { return s.url }

// Health checks that the database could store an attestation.
func (s *Service) Health(ctx context.Context) (frost.Health, error) {
	return frost.Health{Status: "ok", Time: s.now()}, s.store.Ping(ctx)
}

func (s *Service) now() frost.Time { return frost.At(s.Now()) }

// A Summary is what anyone may know of an authority.
type Summary struct {
	Root              frost.Root
	Channel           string
	Version, Enrolled int64 // Version is 0 until Channel has a bundle
}

// Summary describes the authority and its default channel.
func (s *Service) Summary(ctx context.Context) (Summary, error) {
	v, err := s.current(ctx)
	if err != nil {
		return Summary{}, err
	}
	sum := Summary{Root: v.trust.Root(), Channel: frost.DefaultChannel}
	if _, sum.Version, err = s.store.Latest(ctx, sum.Channel); err != nil && !errors.Is(err, store.ErrNotFound) {
		return sum, err
	}
	sum.Enrolled, err = s.store.CountIdentities(ctx)
	return sum, err
}
