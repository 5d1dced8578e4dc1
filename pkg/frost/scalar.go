package frost

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"time"
)

// A Digest is a SHA-256 sum, written in hex. The zero value means "none".
type Digest [sha256.Size]byte

// Sum returns the digest of data.
func Sum(data []byte) Digest { return sha256.Sum256(data) }

// ParseDigest reads 64 hex digits.
func ParseDigest(s string) (Digest, error) {
	var d Digest
	err := d.UnmarshalText([]byte(s))
	return d, err
}

func (d Digest) IsZero() bool                  { return d == Digest{} }
func (d Digest) String() string                { return hex.EncodeToString(d[:]) }
func (d Digest) MarshalText() ([]byte, error)  { return hex.AppendEncode(nil, d[:]), nil }
func (d *Digest) UnmarshalText(b []byte) error { return unhex("digest", d[:], b) }

// Short returns the first 12 hex digits, for people to read.
func (d Digest) Short() string { return hex.EncodeToString(d[:6]) }

// A Nonce makes a signed message single-use.
type Nonce [16]byte

// NewNonce returns a random nonce.
func NewNonce() Nonce {
	var n Nonce
	rand.Read(n[:])
	return n
}

func (n Nonce) String() string                { return hex.EncodeToString(n[:]) }
func (n Nonce) MarshalText() ([]byte, error)  { return hex.AppendEncode(nil, n[:]), nil }
func (n *Nonce) UnmarshalText(b []byte) error { return unhex("nonce", n[:], b) }

func unhex(what string, dst, text []byte) error {
	if len(text) == 2*len(dst) {
		if _, err := hex.Decode(dst, text); err == nil {
			return nil
		}
	}
	clear(dst)
	return invalid(what, "want %d hex digits", 2*len(dst))
}

// A Time is whole seconds since 1970, written as RFC 3339 in UTC. The zero
// value means "none".
type Time int64

// At returns t without its fraction of a second.
func At(t time.Time) Time { return Time(t.Unix()) }

// Time returns t in UTC.
func (t Time) Time() time.Time { return time.Unix(int64(t), 0).UTC() }

func (t Time) String() string               { return t.Time().Format(time.RFC3339) }
func (t Time) MarshalText() ([]byte, error) { return t.Time().MarshalText() }

func (t *Time) UnmarshalText(b []byte) error {
	parsed, err := time.Parse(time.RFC3339, string(b))
	if err != nil || parsed.Nanosecond() != 0 || !At(parsed).writable() {
		return invalid("time", "want whole seconds in RFC 3339, such as 2030-01-31T12:00:00Z")
	}
	*t = At(parsed)
	return nil
}

// writable reports whether t lies in the years 1970 to 9999.
func (t Time) writable() bool { return t >= 0 && t <= 253402300799 }

func (t Time) isSet() bool { return t != 0 && t.writable() }

// A Mode is Unix permission bits, written as four octal digits. An observed
// mode may also have setuid (04000), setgid (02000) or sticky (01000).
type Mode uint32

// The modes that publishing gives to files.
const (
	ModePlain      Mode = 0o644
	ModeExecutable Mode = 0o755
)

const maxMode Mode = 0o7777

// Executable reports whether any execute bit is set.
func (m Mode) Executable() bool { return m&0o111 != 0 }

func (m Mode) String() string { return fmt.Sprintf("%04o", uint32(m)) }

func (m Mode) MarshalText() ([]byte, error) {
	if m > maxMode {
		return nil, invalid("mode", "%s has more than four octal digits", m)
	}
	return []byte{'0' + byte(m>>9), '0' + byte(m>>6&7), '0' + byte(m>>3&7), '0' + byte(m&7)}, nil
}

func (m *Mode) UnmarshalText(b []byte) error {
	n, err := strconv.ParseUint(string(b), 8, 12)
	if err != nil || len(b) != 4 {
		return invalid("mode", "want four octal digits")
	}
	*m = Mode(n)
	return nil
}
