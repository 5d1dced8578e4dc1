package publish

import (
	"context"
	"slices"
	"time"

	"ccp/pkg/authority"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
)

// RotateOptions say which keys change.
type RotateOptions struct {
	Key     *frost.PrivateKey // the signing key now
	NewKey  *frost.PrivateKey // Key again, to keep it
	Receipt bool
	// Known is the chain as the admin last saw it, if at all. Roots that the
	// server lost to a restore are given back from it.
	Known frost.Chain
	Now   time.Time
}

// A Rotation is signed and ready to send.
type Rotation struct {
	authority.Rotation
	Trust frost.Trust // once it is applied
}

// Behind reports whether known continues the chain that a server has.
func Behind(server, known frost.Chain) bool {
	n := len(server.Roots)
	return n > 0 && len(known.Roots) > n && known.Roots[n-1].Digest() == server.Roots[n-1].Digest()
}

// PrepareRotation signs the next trust root and, for a new signing key, each
// channel's bundle as its next version. Hosts see nothing of it yet.
func PrepareRotation(ctx context.Context, op authority.Operator, o RotateOptions) (*Rotation, error) {
	served, err := op.Trust(ctx)
	if err != nil {
		return nil, err
	}
	chain := served
	if Behind(served, o.Known) {
		chain = o.Known
	}
	trust, err := endsIn(chain, o.Key)
	if err != nil {
		return nil, err
	}
	before, err := frost.Chain{Roots: chain.Roots[:len(served.Roots)]}.SelfVerify() // a part of the verified chain
	if err != nil {
		return nil, fault.Refused.Wrap(err)
	}
	receipt := trust.Root().ReceiptKey
	if o.Receipt || receipt != before.Root().ReceiptKey { // the restore lost that one's private half
		if receipt, err = op.NextReceiptKey(ctx); err != nil {
			return nil, err
		}
	}
	roots := append(slices.Clone(chain.Roots), trust.Root().Next(o.Key, o.NewKey, receipt, frost.At(o.Now)))
	r := &Rotation{Rotation: authority.Rotation{Roots: roots[len(served.Roots):]}}
	if r.Trust, err = endsIn(frost.Chain{Roots: roots}, o.NewKey); err != nil {
		return nil, err
	}
	if before.Root().SigningKey != o.NewKey.Public() {
		r.Manifests, err = signAgain(ctx, op, before, o)
	}
	return r, err
}

// signAgain keeps each bundle's expiry, and stays below a restore's floor: only
// a publish may take hosts back to the content of a backup.
func signAgain(
	ctx context.Context, op authority.Operator, before frost.Trust, o RotateOptions,
) (manifests []frost.Manifest, err error) {
	versions, err := op.Versions(ctx)
	if err != nil {
		return nil, err
	}
	for i, v := range versions.List {
		if i > 0 && versions.List[i-1].Channel == v.Channel {
			continue
		}
		latest, err := find(ctx, op, before, v.Channel, 0)
		if err != nil {
			return nil, err
		}
		m := latest.Manifest()
		m.Version++
		if !latest.Expired(frost.At(o.Now)) {
			m.Published = frost.At(o.Now)
		}
		if err := m.Sign(o.NewKey); err != nil {
			return nil, err
		}
		manifests = append(manifests, m)
	}
	return manifests, nil
}
