package frost

import (
	"fmt"
	"slices"
)

// MaxRoots bounds a trust chain.
const MaxRoots = 1000

// A Root names an authority's keys. A rotation appends a Root to the [Chain].
type Root struct {
	Format     int       `json:"format"`
	Sequence   int64     `json:"sequence"`          // from 1
	Previous   Digest    `json:"previous,omitzero"` // digest of the root before
	Time       Time      `json:"time"`
	SigningKey PublicKey `json:"publisher_key"` // signs manifests and the next root
	ReceiptKey PublicKey `json:"receipt_key"`   // signs receipts

	// Signature is by SigningKey, so nobody can name a key they do not hold.
	Signature Signature `json:"signature"`
	// PreviousSignature is by the signing key of the root before.
	PreviousSignature Signature `json:"previous_signature,omitzero"`
}

// NewRoot returns an authority's first root.
func NewRoot(signing *PrivateKey, receipt PublicKey, now Time) Root {
	r := Root{Format: Format, Sequence: 1, Time: now, SigningKey: signing.Public(), ReceiptKey: receipt}
	r.Signature = signing.sign(r.canonical())
	return r
}

// Next returns the root that follows r. old is r's signing key; it is also
// the new signing key when only the receipt key changes.
func (r Root) Next(old, signing *PrivateKey, receipt PublicKey, now Time) Root {
	next := Root{
		Format: Format, Sequence: r.Sequence + 1, Previous: r.Digest(), Time: now, SigningKey: signing.Public(),
		ReceiptKey: receipt,
	}
	message := next.canonical()
	next.Signature, next.PreviousSignature = signing.sign(message), old.sign(message)
	return next
}

func (r Root) canonical() []byte {
	return newCanon(domainRoot, r.Format, 0).int(r.Sequence).bytes(r.Previous[:]).int(int64(r.Time)).
		bytes(r.SigningKey[:]).bytes(r.ReceiptKey[:])
}

// Digest identifies the root and, through its link, every root before it.
func (r Root) Digest() Digest { return Sum(r.canonical()) }

// A Chain is every root of an authority, oldest first: the reply of
// [PathTrust], and what a host stores beside its pin.
type Chain struct {
	Roots []Root `json:"roots"`
}

func (c Chain) verify() error {
	const what = "trust root"
	if n := len(c.Roots); n == 0 || n > MaxRoots {
		return invalid(what, "the chain has %d roots; want 1 to %d", n, MaxRoots)
	}
	var previous Digest
	for i, r := range c.Roots {
		if err := checkFormat(what, r.Format); err != nil {
			return err
		}
		switch {
		case r.Sequence != int64(i+1), r.Previous != previous:
			return invalid(what, "root %d of the chain does not follow the one before it", i+1)
		case i == 0 && r.PreviousSignature != Signature{}:
			return invalid(what, "the first root has a previous signature")
		case !r.Time.isSet():
			return invalid(what, "it has no time")
		case r.SigningKey == r.ReceiptKey:
			return invalid(what, "the signing key is also the receipt key")
		}
		if err := r.ReceiptKey.Validate(); err != nil {
			return err
		}
		message := r.canonical()
		if err := r.SigningKey.verify(what, message, r.Signature); err != nil {
			return err
		}
		if i > 0 {
			if err := c.Roots[i-1].SigningKey.verify(what, message, r.PreviousSignature); err != nil {
				return err
			}
		}
		previous = Sum(message)
	}
	return nil
}

// A Trust is a chain that passes through a pinned root or key. Only
// [VerifyTrust] and its variants return a usable one; the zero value verifies
// nothing.
type Trust struct {
	roots     []Root
	authority Digest
}

// VerifyTrust checks c and that it holds the root with the digest pin. The
// result follows any later rotations. Store its [Trust.Pin] with the chain,
// and a chain that goes back or forks is refused from then on.
func VerifyTrust(c Chain, pin Digest) (Trust, error) {
	return c.pinned("trust root "+pin.String(), func(r Root) bool { return r.Digest() == pin })
}

// VerifyTrustKey is [VerifyTrust] for a pin given as a signing key's id.
func VerifyTrustKey(c Chain, signing KeyID) (Trust, error) {
	return c.pinned("signing key "+signing.String(), func(r Root) bool { return r.SigningKey.ID() == signing })
}

// SelfVerify is [VerifyTrust] for a chain that is itself the pin: one from the
// authority's own database, or from a file that the user vouches for. It must
// never be used on a chain from the network.
func (c Chain) SelfVerify() (Trust, error) {
	return c.pinned("", func(Root) bool { return true })
}

func (c Chain) pinned(pin string, matches func(Root) bool) (Trust, error) {
	if err := c.verify(); err != nil {
		return Trust{}, err
	}
	t := Trust{slices.Clone(c.Roots), c.Roots[0].Digest()}
	if !slices.ContainsFunc(c.Roots, matches) {
		return Trust{},
			fmt.Errorf("%w: the pinned %s is not in the chain, which ends in trust root %s with signing key %s",
				ErrMismatch, pin, t.Pin(), t.Root().SigningKey.ID())
	}
	return t, nil
}

// Authority identifies the authority through all rotations: it is the digest
// of its first root. Every other signed message names it.
func (t Trust) Authority() Digest { return t.authority }

// Root returns the newest root.
func (t Trust) Root() Root {
	if len(t.roots) == 0 {
		return Root{}
	}
	return t.roots[len(t.roots)-1]
}

// Pin returns the digest of the newest root.
func (t Trust) Pin() Digest { return t.Root().Digest() }

// Chain returns the verified chain.
func (t Trust) Chain() Chain { return Chain{slices.Clone(t.roots)} }

// current returns t without its retired keys.
func (t Trust) current() Trust {
	t.roots = t.roots[max(0, len(t.roots)-1):]
	return t
}

// verify checks that a message is signed by a key that role picks from one of
// t's roots, and that it is meant for this authority.
func (t Trust) verify(
	what string, role func(Root) PublicKey, signer KeyID, authority Digest, message []byte, sig Signature,
) error {
	if len(t.roots) == 0 {
		return fmt.Errorf("%w: no trust root is pinned", ErrUntrustedKey)
	}
	for _, r := range slices.Backward(t.roots) {
		if key := role(r); key.ID() == signer {
			if err := key.verify(what, message, sig); err != nil {
				return err
			}
			return checkAuthority(what, authority, t.authority)
		}
	}
	return fmt.Errorf("%w: the %s is signed by key %s, and the pinned trust root names key %s", ErrUntrustedKey, what,
		signer, role(t.Root()).ID())
}

func checkAuthority(what string, got, want Digest) error {
	if got != want || want.IsZero() {
		return fmt.Errorf("%w: the %s belongs to authority %s, not %s", ErrMismatch, what, got.Short(), want.Short())
	}
	return nil
}
