// Package frost defines what ccp and ccpd say to each other: the signed
// formats, the rules for a bundle, the grading function and the REST shapes.
// It opens no file or connection and never reads the clock.
//
// Messages travel as JSON, but a signature never covers JSON. It covers
// canonical bytes built from the fields: the type's domain, its format
// version, then each field in order. An integer is 8 bytes, big-endian; a
// string or byte array is a 4-byte length and its bytes; a list is an integer
// count and its items. docs/protocol.md lists the fields of each type.
//
// Start from [VerifyTrust], which turns a pinned digest into a [Trust]. Only
// its methods return a usable [Verified] manifest or [VerifiedReceipt].
package frost

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
)

// Format is the version of every signed format but those of [EvidenceFormat].
const Format = 1

// Every error about a message wraps one of these.
var (
	// ErrInvalid marks a message that breaks a rule of its format.
	ErrInvalid = errors.New("invalid")
	// ErrFormat marks a message in a newer format than this program reads.
	ErrFormat = errors.New("unsupported format")
	// ErrSignature marks a signature that is absent or does not verify.
	ErrSignature = errors.New("bad signature")
	// ErrUntrustedKey marks a signer that the trust root does not name. After
	// a rotation, a newer trust chain may name it.
	ErrUntrustedKey = errors.New("untrusted key")
	// ErrMismatch marks something other than what was pinned or asked for.
	ErrMismatch = errors.New("mismatch")
)

// Signing domains, one per type, so no signature can stand in for another.
const (
	domainKeyID       = "ccp/frost/key-id"
	domainRoot        = "ccp/frost/trust-root"
	domainManifest    = "ccp/frost/manifest"
	domainAttestation = "ccp/frost/attestation"
	domainReceipt     = "ccp/frost/receipt"
	domainRequest     = "ccp/frost/request"
)

// canon accumulates canonical bytes.
type canon []byte

func newCanon(domain string, format, sizeHint int) canon {
	return make(canon, 0, 384+sizeHint).str(domain).int(int64(format))
}

func (c canon) int(n int64) canon { return binary.BigEndian.AppendUint64(c, uint64(n)) }

func (c canon) count(n int) canon { return c.int(int64(n)) }

func (c canon) str(s string) canon {
	return append(binary.BigEndian.AppendUint32(c, uint32(len(s))), s...)
}

func (c canon) bytes(b []byte) canon {
	return append(binary.BigEndian.AppendUint32(c, uint32(len(b))), b...)
}

func (c canon) bool(b bool) canon {
	if b {
		return c.int(1)
	}
	return c.int(0)
}

func invalid(what, format string, args ...any) error {
	return fmt.Errorf("%w %s: %w", ErrInvalid, what, fmt.Errorf(format, args...))
}

func checkFormat(what string, format int) error { return checkFormatUpTo(what, format, Format) }

func checkFormatUpTo(what string, format, newest int) error {
	switch {
	case format > newest:
		return fmt.Errorf("%w: the %s has format %d and this program reads format %d", ErrFormat, what, format, newest)
	case format < 1:
		return invalid(what, "it has no format version")
	}
	return nil
}

// maxListItems leaves room for the longest lists of any one message.
const maxListItems = 2 * MaxObservations

// Decode parses untrusted JSON into v. It verifies nothing. Unlike
// json.Unmarshal alone, it refuses text such as "[{},{},...]" whose lists
// would take far more memory than any real message of its length.
func Decode(data []byte, v any) error {
	if err := CheckLists(data); err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return invalid("JSON", "%w", err)
	}
	return nil
}

// Encode returns a message's JSON and a line break. It does not escape HTML, which would
// make a host's text up to six times as long as it was sent.
func Encode(v any) ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return data.Bytes(), err
}

// CheckLists is the check that [Decode] makes first, for JSON that something
// else will parse.
func CheckLists(data []byte) error {
	_, _, err := Measure(data)
	return err
}

// Measure is [CheckLists] that also returns the number of list items, and how deep the text nests.
func Measure(data []byte) (items, depth int, err error) {
	inArray := make([]bool, 1, 8)
	for i := 0; i < len(data) && depth <= 10_000; i++ { // json.Unmarshal refuses more
		switch c := data[i]; c {
		case '"':
			for i++; i < len(data) && data[i] != '"'; i++ {
				if data[i] == '\\' {
					i++
				}
			}
		case '[', '{':
			inArray, depth = append(inArray, c == '['), max(depth, len(inArray))
		case ']', '}':
			inArray = inArray[:max(1, len(inArray)-1)]
		case ',':
			if inArray[len(inArray)-1] {
				items++
			}
		}
	}
	// Every item of a long list takes more than 24 bytes.
	if limit := min(1024+len(data)/24, maxListItems); items > limit {
		err = invalid("JSON", "more than %d list items in %d bytes", limit, len(data))
	}
	return items, depth, err
}
