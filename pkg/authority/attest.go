package authority

import (
	"context"
	"errors"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

// Attest grades an attestation against the published bundle that it names. It
// returns a receipt only once both are durably stored, and once per nonce.
func (s *Service) Attest(ctx context.Context, a *frost.Attestation) (*frost.Receipt, error) {
	now := s.now()
	who, digest, err := s.authenticate(ctx, a, now)
	if err != nil {
		return nil, err
	}
	named, err := s.bundle(ctx, a.BundleID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	receipt := &frost.Receipt{
		Authority: s.trust.Authority(), Time: now,
		Attestation: digest, Nonce: a.Nonce, Name: who.Name, KeyID: a.KeyID,
		BundleID: a.BundleID, BundleVersion: named.Version(), Channel: a.Channel,
		NoModes: a.NoModes, Places: a.Places, History: a.History,
	}
	if !named.IsZero() {
		receipt.Channel = named.Channel()
	}
	receipt.Verdict, receipt.Findings = frost.Grade(named.Verified, a)
	if _, receipt.LatestVersion, err = s.store.Latest(ctx, receipt.Channel); err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if err := receipt.Sign(s.receiptKey); err != nil {
		return nil, err
	}
	if err := s.store.AddAttestation(ctx, a, receipt); errors.Is(err, store.ErrConflict) {
		return nil, refuse(frost.CodeReplay, "nonce %s was used before; every attestation needs a new one", a.Nonce)
	} else if err != nil {
		return nil, err
	}
	return receipt, nil
}

// authenticate checks that an enrolled key signed a, for this authority, just now.
func (s *Service) authenticate(ctx context.Context, a *frost.Attestation, now frost.Time) (who store.Identity, digest frost.Digest, err error) {
	if err := a.Validate(); err != nil {
		return who, digest, refusal(err)
	}
	// Before the key, so that a host of a server that was set up anew learns why it is a stranger.
	if a.Authority != s.trust.Authority() {
		return who, digest, refuse(frost.CodeWrongAuthority, "the attestation is for authority %s, and this is %s", a.Authority.Short(), s.trust.Authority().Short())
	}
	if who, err = s.store.Identity(ctx, a.KeyID); errors.Is(err, store.ErrNotFound) {
		return who, digest, refuse(frost.CodeNotEnrolled, "key %s is not enrolled", a.KeyID)
	} else if err != nil {
		return who, digest, err
	}
	if digest, err = a.Verify(who.Key, s.trust.Authority()); err != nil {
		return who, digest, refusal(err)
	}
	if now.Time().Sub(a.Time.Time()).Abs() > frost.MaxClockSkew {
		skew := refuse(frost.CodeClockSkew, "the host's clock says %s and the server's says %s; they may differ by %s", a.Time, now, frost.MaxClockSkew)
		skew.Time = now
		return who, digest, skew
	}
	return who, digest, nil
}
