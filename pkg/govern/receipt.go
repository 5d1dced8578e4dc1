package govern

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/home/identity"
)

// decodeFile reads a message as a shell or an editor may have saved it. A file
// that cannot be read is bad usage, and one that does not parse has no exit code.
func decodeFile(path string, limit int64, v any) error {
	f, err := os.Open(path)
	if err != nil {
		return fault.Usage.Wrap(err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), limit+1))
	if err != nil {
		return fault.Usage.Wrap(err)
	}
	if int64(len(data)) > limit {
		return fmt.Errorf("it is larger than %d bytes", limit)
	}
	return frost.Decode(data, v)
}

// ReadTrust reads a saved /v1/trust document, which the caller vouches for.
func ReadTrust(path string) (frost.Trust, error) {
	const next = "save the server's " + frost.PathTrust + " to a file, and pass that"
	var chain frost.Chain
	err := decodeFile(path, frost.MaxSmallBytes, &chain)
	if err == nil && len(chain.Roots) == 0 {
		err = errors.New("it has no roots")
	}
	if err != nil {
		return frost.Trust{}, fault.Usage.Errorf("cannot read the trust root %s: %w", path, err).Hint(next)
	}
	trust, err := chain.SelfVerify()
	if err != nil {
		return trust, fault.Refused.Errorf("the trust root %s does not verify: %w", path, err).Hint(next)
	}
	return trust, nil
}

// Trust returns the pinned trust root, without a connection.
func (h *Host) Trust() (frost.Trust, error) {
	e, err := h.identity.Load()
	if errors.Is(err, identity.ErrNotEnrolled) || err == nil && e.NeedsTrust {
		err = fault.Usage.Errorf("this machine has no pinned trust root").
			Hint("pass --trust with the server's %s, saved to a file", frost.PathTrust)
	}
	if err != nil {
		return frost.Trust{}, err
	}
	return e.Trust, nil
}

// WithSigningKey refuses a trust root that does not descend from the signing key with this id.
func WithSigningKey(trust frost.Trust, keyID string) (frost.Trust, error) {
	id, err := frost.ParseKeyID(keyID)
	if err != nil {
		return trust, fault.Usage.Errorf("--publisher-key: %w", err)
	}
	trust, err = frost.VerifyTrustKey(trust.Chain(), id)
	if err != nil {
		return trust, fault.Refused.Errorf("the trust root is not that of signing key %s: %w", id, err).
			Hint("ask the operator which is right")
	}
	return trust, nil
}

// VerifyReceipt reads a receipt and checks it against trust, offline. A receipt
// key that has since been retired counts.
func VerifyReceipt(path string, trust frost.Trust) (frost.Receipt, error) {
	var r frost.Receipt
	err := decodeFile(path, frost.MaxReceiptBytes, &r)
	if _, unread := errors.AsType[*fs.PathError](err); unread {
		return r, err
	}
	if err == nil {
		_, err = trust.VerifyStoredReceipt(r)
	}
	if err != nil {
		return frost.Receipt{}, fault.Refused.Errorf("the receipt %s does not verify: %w", path, err)
	}
	return r, nil
}

// isReceipt reports whether the file at path has the shape of a receipt.
func isReceipt(path string) bool {
	var r frost.Receipt
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	err = decodeFile(path, frost.MaxReceiptBytes, &r)
	return err == nil && r.Signature != frost.Signature{} && r.Verdict != ""
}
