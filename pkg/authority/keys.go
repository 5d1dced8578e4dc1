package authority

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

// A view is all that a process keeps in memory of one epoch of the database.
type view struct {
	store.Epoch
	trust      frost.Trust
	receiptKey *frost.PrivateKey
	bundles    bundleCache
}

// current returns the view that holds now. It asks the database every time,
// since another process may have rotated or restored.
func (s *Service) current(ctx context.Context) (*view, error) {
	for range 5 {
		last := s.view.Load()
		epoch, err := s.store.Epoch(ctx)
		if err != nil {
			return nil, err
		} else if last != nil && last.Epoch == epoch {
			return last, nil
		}
		a, err := s.store.Authority(ctx)
		if err != nil {
			return nil, err
		}
		trust, err := a.Chain.SelfVerify()
		if err != nil {
			return nil, fmt.Errorf("the database is damaged: %w", err)
		}
		v := &view{Epoch: epoch, trust: trust, receiptKey: a.ReceiptKey}
		// Otherwise a rotation came between these reads, or another request was quicker.
		if trust.Pin() == epoch.Pin && trust.Root().ReceiptKey == a.ReceiptKey.Public() &&
			s.view.CompareAndSwap(last, v) {
			return v, nil
		}
	}
	return nil, errors.New("the database's receipt key does not match its trust root")
}

// viewOf is [Service.current] for a request that has just read the epoch.
func (s *Service) viewOf(ctx context.Context, epoch store.Epoch) (*view, error) {
	if last := s.view.Load(); last != nil && last.Epoch == epoch {
		return last, nil
	}
	return s.current(ctx)
}

// Trust returns every trust root, oldest first.
func (s *Service) Trust(ctx context.Context) (frost.Chain, error) {
	v, err := s.current(ctx)
	if err != nil {
		return frost.Chain{}, err
	}
	return v.trust.Chain(), nil
}

// NextReceiptKey makes a receipt key for a rotation to name, in place of any
// made before. Its private half never leaves the database.
func (s *Service) NextReceiptKey(ctx context.Context) (frost.PublicKey, error) {
	key := frost.NewKey()
	return key.Public(), s.store.SetNextReceiptKey(ctx, key)
}

// A Rotation changes an authority's keys.
type Rotation struct {
	// Roots continue the chain. There are several when a restore lost some.
	Roots []frost.Root `json:"roots"`
	// Manifests are each channel's bundle signed again, if the signing key changes.
	Manifests []frost.Manifest `json:"manifests"`
}

// Rotate applies all of r or none, so every channel stays installable.
func (s *Service) Rotate(ctx context.Context, r Rotation) error {
	v, err := s.current(ctx)
	if err != nil {
		return err
	}
	moved := frost.CodeVersionConflict.Errorf("a publish or another rotation came during this rotation")
	if len(r.Roots) == 0 {
		return frost.CodeBadRequest.Errorf("a rotation needs a new trust root")
	} else if r.Roots[0].Previous != v.Pin {
		return moved
	}
	trust, err := frost.VerifyTrust(frost.Chain{Roots: slices.Concat(v.trust.Chain().Roots, r.Roots)}, v.Pin)
	if err != nil {
		return frost.Refusal(err)
	}
	bundles := make([]frost.Verified, len(r.Manifests))
	for i, m := range r.Manifests {
		if bundles[i], err = s.servable(ctx, trust, m); err != nil {
			return err
		}
	}
	switch err = s.store.Rotate(ctx, r.Roots, bundles); {
	case errors.Is(err, store.ErrConflict):
		return moved
	case errors.Is(err, store.ErrNotFound):
		return frost.CodeVersionConflict.Errorf("the server does not hold receipt key %s", trust.Root().ReceiptKey.ID())
	}
	return err
}
