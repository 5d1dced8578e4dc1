package frost

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"io"
	"slices"

	circl "github.com/cloudflare/circl/sign/ed25519"
)

// A PublicKey is an Ed25519 public key, written in hex.
type PublicKey [ed25519.PublicKeySize]byte

// ID returns the key's id. Ids are always derived, never chosen.
func (k PublicKey) ID() KeyID {
	sum := Sum(newCanon(domainKeyID, 1, 0).bytes(k[:]))
	return KeyID(sum[:len(KeyID{})])
}

func (k PublicKey) String() string                { return hex.EncodeToString(k[:]) }
func (k PublicKey) MarshalText() ([]byte, error)  { return hex.AppendEncode(nil, k[:]), nil }
func (k *PublicKey) UnmarshalText(b []byte) error { return unhex("public key", k[:], b) }

// smallOrder lists every encoding, sign bit cleared, of the curve points for
// which anyone can forge a signature. An absent key, all zeros, is one.
var smallOrder = [...]string{
	"0000000000000000000000000000000000000000000000000000000000000000",
	"0100000000000000000000000000000000000000000000000000000000000000",
	"26e8958fc2b227b045c3f489f2ef98f0d5dfac05d3c63339b13802886d53fc05",
	"c7176a703d4dd84fba3c0b760d10670f2a2053fa2c39ccc64ec7fd7792ac037a",
	"ecffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
	"edffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
	"eeffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff7f",
}

// Validate refuses an absent key, and any other under which a signature
// proves nothing.
func (k PublicKey) Validate() error {
	k[len(k)-1] &= 0x7f
	if slices.Contains(smallOrder[:], k.String()) {
		return invalid("public key", "it is absent or has small order")
	}
	return nil
}

func (k PublicKey) verify(what string, message []byte, sig Signature) error {
	if err := k.Validate(); err != nil {
		return err
	}
	if !ed25519.Verify(k[:], message, sig[:]) {
		return fmt.Errorf("%w: the %s is not signed by key %s", ErrSignature, what, k.ID())
	}
	return nil
}

// A KeyID names a public key, in 32 hex digits.
type KeyID [16]byte

// ParseKeyID reads 32 hex digits.
func ParseKeyID(s string) (KeyID, error) {
	var id KeyID
	err := id.UnmarshalText([]byte(s))
	return id, err
}

func (id KeyID) String() string                { return hex.EncodeToString(id[:]) }
func (id KeyID) MarshalText() ([]byte, error)  { return hex.AppendEncode(nil, id[:]), nil }
func (id *KeyID) UnmarshalText(b []byte) error { return unhex("key id", id[:], b) }

// A Signature is an Ed25519 signature, written in hex.
type Signature [ed25519.SignatureSize]byte

func (s Signature) MarshalText() ([]byte, error)  { return hex.AppendEncode(nil, s[:]), nil }
func (s *Signature) UnmarshalText(b []byte) error { return unhex("signature", s[:], b) }

// A PrivateKey signs. It never prints; only [PrivateKey.Export] reveals it.
//
// CIRCL makes the same signatures as crypto/ed25519, which would first compute a table in every process.
type PrivateKey struct {
	// A func, so that printing a struct that holds a key shows no key bytes.
	key func() circl.PrivateKey
}

func keyFromSeed(seed []byte) *PrivateKey {
	key := circl.NewKeyFromSeed(seed)
	return &PrivateKey{func() circl.PrivateKey { return key }}
}

// NewKey returns a random key.
func NewKey() *PrivateKey {
	var seed [ed25519.SeedSize]byte
	rand.Read(seed[:])
	return keyFromSeed(seed[:])
}

// ParseKey reads what [PrivateKey.Export] wrote. It ignores white space.
func ParseKey(s string) (*PrivateKey, error) {
	seed, err := unseal("private key", PrefixKey, s)
	if err != nil {
		return nil, err
	}
	if len(seed) != ed25519.SeedSize {
		return nil, invalid("private key", "it has the wrong length")
	}
	return keyFromSeed(seed), nil
}

// Export returns the key as one secret word, "ccpk_...", for storage.
func (k *PrivateKey) Export() string { return seal(PrefixKey, k.key().Seed()) }

// Public returns the public half.
func (k *PrivateKey) Public() PublicKey { return PublicKey(k.key()[ed25519.SeedSize:]) }

// ID returns the id of the public half.
func (k *PrivateKey) ID() KeyID { return k.Public().ID() }

// Format prints the key's id, whatever the verb.
func (k *PrivateKey) Format(f fmt.State, _ rune) {
	_, _ = io.WriteString(f, "private key "+k.ID().String())
}

func (k *PrivateKey) sign(message []byte) Signature {
	return Signature(circl.Sign(k.key(), message))
}
