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
	if err := a.Validate(); err != nil {
		return nil, frost.Refusal(err)
	}
	if err := a.CheckSize(); err != nil {
		return nil, err
	}
	var digest frost.Digest
	who, err := s.authenticate(ctx, signed{a.Authority, a.KeyID, a.Time, a.Channel, a.SeriesAfter}, now,
		func(key frost.PublicKey) (err error) {
			digest, err = a.Verify(key, s.trust.Authority())
			return err
		})
	if err != nil {
		return nil, err
	}
	if a.SeriesAfter != (frost.Nonce{}) && !who.HasAttestation {
		return nil, frost.CodeCountsMissing.Errorf("attestation %s is not stored; send all counts again", a.SeriesAfter)
	}
	v, err := s.viewOf(ctx, who.Epoch)
	if err != nil {
		return nil, err
	}
	named, err := s.bundleIn(ctx, v, a.BundleID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	receipt := &frost.Receipt{
		Format: a.Format, Authority: s.trust.Authority(), Time: now,
		Attestation: digest, Nonce: a.Nonce, Name: who.Name, KeyID: a.KeyID,
		BundleID: a.BundleID, BundleVersion: named.Version(), Channel: a.Channel, LatestVersion: who.Latest,
		NoModes: a.NoModes, Places: a.Places, History: a.History, Coverage: a.Coverage,
	}
	if !named.IsZero() && named.Channel() != a.Channel {
		receipt.Channel = named.Channel()
		if _, receipt.LatestVersion, err = s.store.Latest(ctx, receipt.Channel); err != nil {
			return nil, err
		}
	}
	if receipt.Verdict, receipt.Findings, err = s.grade(ctx, named, a); err != nil {
		return nil, err
	}
	receipt.Work = a.Given(receipt.Verdict)
	if err := receipt.Sign(v.receiptKey); err != nil {
		return nil, err
	}
	if err := s.store.AddAttestation(ctx, a, receipt); errors.Is(err, store.ErrConflict) {
		return nil, frost.CodeReplay.Errorf("nonce %s was used before; every attestation needs a new one", a.Nonce)
	} else if err != nil {
		return nil, err
	}
	return receipt, nil
}

// signed holds the fields that every signed message from a host has.
type signed struct {
	authority frost.Digest
	keyID     frost.KeyID
	time      frost.Time
	channel   string      // if it names one
	after     frost.Nonce // an earlier attestation, if it names one
}

// authenticate checks that an enrolled key signed m, for this authority, just now.
func (s *Service) authenticate(
	ctx context.Context, m signed, now frost.Time, verify func(frost.PublicKey) error,
) (who store.HostState, err error) {
	// The authority is checked before the key, so that a host learns when its server was set up anew.
	if err := s.checkAuthority(m.authority); err != nil {
		return who, err
	}
	if who, err = s.store.HostState(ctx, m.keyID, m.channel, m.after); errors.Is(err, store.ErrNotFound) {
		return who, frost.CodeNotEnrolled.Errorf("key %s is not enrolled", m.keyID)
	} else if err != nil {
		return who, err
	}
	if err := verify(who.Key); err != nil {
		return who, frost.Refusal(err)
	}
	return who, checkClock(m.time, now)
}

func (s *Service) checkAuthority(signedFor frost.Digest) error {
	if signedFor != s.trust.Authority() {
		return frost.CodeWrongAuthority.Errorf("it is signed for authority %s, and this is %s", signedFor.Short(),
			s.trust.Authority().Short())
	}
	return nil
}

func checkClock(host, now frost.Time) error {
	if now.Time().Sub(host.Time()).Abs() > frost.MaxClockSkew {
		skew := frost.CodeClockSkew.Errorf("the host's clock says %s and the server's says %s; they may differ by %s",
			host, now, frost.MaxClockSkew)
		skew.Time = now
		return skew
	}
	return nil
}
