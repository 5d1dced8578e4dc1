package frost

import "time"

// Routes of the approval relay, which work as the other routes do.
const (
	PathApprovalFile     = "/v1/approval/file"     // POST [ApprovalFiling]: [ApprovalGrants]
	PathApprovalWithdraw = "/v1/approval/withdraw" // POST [SignedRequest] whose payload is a request's digest: {}
	PathApprovalList     = "/v1/approval/list"     // POST [ApprovalQuery]: [ApprovalPage]
	PathApprovalGrant    = "/v1/approval/grant"    // POST [ApprovalGrant]: {}
)

// Purposes of the signed requests to the relay.
const (
	PurposeApprovalFile     Purpose = "approval_file"
	PurposeApprovalWithdraw Purpose = "approval_withdraw"
	PurposeApprovalList     Purpose = "approval_list"
)

// Limits of approvals.
const (
	MaxApprovalBytes     = 512 << 10 // a request, before it is encrypted
	MaxApprovers         = 100       // of one request
	MaxOpenApprovals     = 100       // of one identity
	MaxApprovalLife      = 7 * 24 * time.Hour
	MaxApprovalPageBytes = 8 << 20

	maxSealedBytes = MaxApprovalBytes + 32<<10
)

const (
	domainApprovalGrant  = "ccp/frost/approval-grant"
	domainApprovalFiling = "ccp/frost/approval-filing"
)

// An ApprovalGrant is one approver's consent to one request.
type ApprovalGrant struct {
	Format    int       `json:"format"`
	Request   Digest    `json:"request"` // of the request's bytes
	Approver  PublicKey `json:"approver"`
	Time      Time      `json:"time"`
	Expires   Time      `json:"expires"`
	Signature Signature `json:"signature"`
}

// Sign fills in Format, Approver and Signature.
func (g *ApprovalGrant) Sign(key *PrivateKey) {
	g.Format, g.Approver = Format, key.Public()
	g.Signature = key.sign(g.canonical())
}

func (g *ApprovalGrant) canonical() []byte {
	return newCanon(domainApprovalGrant, g.Format,
		0).bytes(g.Request[:]).bytes(g.Approver[:]).int(int64(g.Time)).int(int64(g.Expires))
}

// Verify checks that g is well formed and signed by the approver that it names.
// The caller decides whether that approver counts, and checks the times.
func (g *ApprovalGrant) Verify() error {
	if err := checkFormat("grant", g.Format); err != nil {
		return err
	}
	if g.Request.IsZero() || !g.Time.isSet() || g.Expires <= g.Time || g.Expires.Time().
		Sub(g.Time.Time()) > MaxApprovalLife {
		return invalid("grant", "it needs a request, a time, and an expiry within %s of that", MaxApprovalLife)
	}
	return g.Approver.verify("grant", g.canonical(), g.Signature)
}

// A SealedApproval is a request that only its approvers can read.
type SealedApproval struct {
	Request Digest `json:"request"` // of the bytes that were encrypted
	Expires Time   `json:"expires"`
	Sealed  []byte `json:"sealed"` // an age file
}

// An ApprovalFiling leaves a request for its approvers, if it is not there yet
// and has not expired, and collects the grants that it has had.
type ApprovalFiling struct {
	SignedRequest
	SealedApproval
	Approvers []KeyID `json:"approvers"`
}

// Arguments returns what Payload must be for f.
func (f *ApprovalFiling) Arguments() Digest {
	c := newCanon(domainApprovalFiling, Format,
		len(f.Sealed)).bytes(f.Request[:]).int(int64(f.Expires)).bytes(f.Sealed).count(len(f.Approvers))
	for _, id := range f.Approvers {
		c = c.bytes(id[:])
	}
	return Sum(c)
}

// CheckLimits checks what f has beside its signed request.
func (f *ApprovalFiling) CheckLimits(now Time) error {
	const what = "approval request"
	switch {
	case f.Request.IsZero() || len(f.Sealed) == 0 || len(f.Sealed) > maxSealedBytes:
		return invalid(what, "want a digest, and from 1 to %d sealed bytes", maxSealedBytes)
	case len(f.Approvers) == 0 || len(f.Approvers) > MaxApprovers:
		return invalid(what, "want from 1 to %d approvers", MaxApprovers)
	case !f.Expires.isSet() || f.Expires.Time().Sub(now.Time()) > MaxApprovalLife+MaxClockSkew:
		return invalid(what, "want an expiry within %s", MaxApprovalLife)
	}
	return nil
}

// ApprovalGrants are grants that the relay has now forgotten.
type ApprovalGrants struct {
	Grants []ApprovalGrant `json:"grants"`
}

// An ApprovalQuery asks for the open requests that name its signer, who need
// not be enrolled. Its payload is [ApprovalPage.Next] of the page before.
type ApprovalQuery struct {
	SignedRequest
	Approver PublicKey `json:"approver"`
}

// An ApprovalPage is some of an approver's requests.
type ApprovalPage struct {
	Requests []RelayedApproval `json:"requests"`
	Next     Digest            `json:"next,omitzero"` // absent on the last page
}

// A RelayedApproval is a request, and the identity whose key signed its filing.
type RelayedApproval struct {
	SealedApproval
	Name    string `json:"name"`
	KeyID   KeyID  `json:"key_id"`
	Granted Time   `json:"granted,omitzero"` // when this approver last did
}

// An OpenApproval is what [MyData] says of a request that the relay holds.
type OpenApproval struct {
	Request Digest `json:"request"`
	Expires Time   `json:"expires"`
}
