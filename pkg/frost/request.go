package frost

import "fmt"

// A Purpose says what a [SignedRequest] asks for.
type Purpose string

const (
	PurposeDataRead  Purpose = "data_read"  // everything that the authority holds on the signer
	PurposeReadToken Purpose = "read_token" // a new read token
)

// A SignedRequest proves, once, that an enrolled key asks one authority for
// one thing.
type SignedRequest struct {
	Format    int       `json:"format"`
	Authority Digest    `json:"authority"` // [Trust.Authority]
	KeyID     KeyID     `json:"key_id"`
	Nonce     Nonce     `json:"nonce"`
	Time      Time      `json:"time"`
	Purpose   Purpose   `json:"purpose"`
	Payload   Digest    `json:"payload,omitzero"` // digest of the arguments, where the purpose has any
	Signature Signature `json:"signature"`
}

// Sign fills in Format, KeyID, a fresh Nonce and Signature.
func (r *SignedRequest) Sign(key *PrivateKey) error {
	r.Format, r.KeyID, r.Nonce = Format, key.ID(), NewNonce()
	if err := r.Validate(); err != nil {
		return err
	}
	r.Signature = key.sign(r.canonical())
	return nil
}

// Validate checks everything but the signature.
func (r *SignedRequest) Validate() error {
	if err := checkFormat("request", r.Format); err != nil {
		return err
	}
	if !isWord(string(r.Purpose), 48, "_") {
		return invalid("request", "purpose %.60q is malformed", r.Purpose)
	}
	return checkFresh("request", r.Authority, r.Nonce, r.Time)
}

func (r *SignedRequest) canonical() []byte {
	return newCanon(domainRequest, r.Format, 0).bytes(r.Authority[:]).bytes(r.KeyID[:]).bytes(r.Nonce[:]).
		int(int64(r.Time)).str(string(r.Purpose)).bytes(r.Payload[:])
}

// Verify checks that r is signed by key, for this authority and purpose. The
// caller checks the time and the payload, and spends the nonce.
func (r *SignedRequest) Verify(key PublicKey, authority Digest, purpose Purpose) error {
	if err := r.Validate(); err != nil {
		return err
	}
	if err := key.verifyHost("request", r.KeyID, r.canonical(), r.Signature); err != nil {
		return err
	}
	if r.Purpose != purpose {
		return fmt.Errorf("%w: the request is for %s, not %s", ErrMismatch, r.Purpose, purpose)
	}
	return checkAuthority("request", r.Authority, authority)
}
