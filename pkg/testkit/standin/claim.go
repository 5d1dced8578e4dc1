package standin

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"io"
	"maps"
	"mime"
	"net/http"
	"slices"
	"time"

	"ccp/pkg/publisher/contract"
)

// A ClaimFault is a bad answer to a claim. The claim is still recorded, and a
// good code is still spent.
type ClaimFault int

// The faults of the claim endpoint.
const (
	ClaimLost        ClaimFault = iota + 1 // close the connection without a reply
	ClaimLate                              // say nothing until the client gives up
	ClaimTruncated                         // close the connection in the middle of the body
	ClaimServerError                       // 503
	ClaimRedirect                          // 307 to the same URL, so that following it shows as a second claim
	ClaimMalformed                         // 200 with real tokens and a field too many
	ClaimCacheable                         // 200 without Cache-Control
	ClaimEchoCode                          // 400 with the code in the body
)

// A Claim is one request to the claim endpoint. The last three fields are set
// if it was accepted, whether or not the reply arrived.
type Claim struct {
	Code, ClientID string
	Status         int // what it deserved, before any fault

	InstallID, ValidatorToken, DeployerToken string
}

type code struct {
	expires time.Time
	used    bool
}

type token struct {
	role, installID string
	expires         time.Time
}

// NewCode returns an access code that works once, within 30 minutes.
func (p *Publisher) NewCode() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := "ccpc_" + randomHex(32)
	p.codes[c] = &code{expires: p.now().Add(contract.CodeLifetime)}
	return c
}

// NewInstall returns working tokens without a claim, for a test that needs only
// the MCP servers. It is not listed in [Publisher.Claims].
func (p *Publisher) NewInstall() Claim {
	p.mu.Lock()
	defer p.mu.Unlock()
	var c Claim
	p.issueTokens(&c)
	return c
}

// Revoke ends both tokens of an install.
func (p *Publisher) Revoke(installID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.tokens, func(_ string, t token) bool { return t.installID == installID })
}

func (p *Publisher) serveClaim(w http.ResponseWriter, r *http.Request) {
	claim, refusal := p.redeem(readClaim(r))
	faults := p.currentFaults()
	if faults.DuringClaim != nil {
		faults.DuringClaim()
	}

	status, reply := claim.Status, map[string]string{"error": refusal}
	if status == http.StatusOK {
		reply = map[string]string{
			"install_id":             claim.InstallID,
			"validator_access_token": claim.ValidatorToken,
			"deployer_access_token":  claim.DeployerToken,
		}
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	switch faults.Claim {
	case ClaimLost:
		panic(http.ErrAbortHandler)
	case ClaimLate:
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	case ClaimTruncated:
		w.Header().Set("Content-Length", "1000")
		w.Write([]byte(`{"install_id":`))
		return
	case ClaimServerError:
		status, reply = http.StatusServiceUnavailable, map[string]string{"error": "unavailable"}
	case ClaimRedirect:
		http.Redirect(w, r, r.URL.Path, http.StatusTemporaryRedirect)
		return
	case ClaimMalformed:
		reply["scope"] = "all"
	case ClaimCacheable:
		w.Header().Del("Cache-Control")
	case ClaimEchoCode:
		status, reply = http.StatusBadRequest, map[string]string{"error": "cannot accept " + claim.Code}
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // the client may have gone
}

// readClaim reports whether the request is exactly what the contract asks for.
func readClaim(r *http.Request) (claim Claim, wellFormed bool) {
	var fields map[string]string
	body, err := io.ReadAll(io.LimitReader(r.Body, 4096))
	if err != nil || json.Unmarshal(body, &fields) != nil {
		return Claim{}, false
	}
	claim = Claim{Code: fields["code"], ClientID: fields["client_id"]}
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return claim, mediaType == "application/json" && len(fields) == 4 && claim.Code != "" &&
		r.URL.RawQuery == "" && r.Header.Get("Authorization") == "" &&
		slices.Contains([]string{"codex", "claude", "hermes", "openclaw"}, claim.ClientID) &&
		fields["contract_version"] == contract.ContractVersion && fields["endpoint_pair_id"] == pairID
}

// redeem decides and records a claim, and names the cause if it is refused.
func (p *Publisher) redeem(claim Claim, wellFormed bool) (_ Claim, refusal string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch c := p.codes[claim.Code]; {
	case !wellFormed:
		claim.Status, refusal = http.StatusBadRequest, "malformed_claim"
	case c != nil && c.used:
		claim.Status, refusal = http.StatusConflict, "code_already_used"
	case c == nil || !p.now().Before(c.expires):
		claim.Status, refusal = http.StatusUnauthorized, "invalid_or_expired_code"
	default:
		c.used = true
		p.issueTokens(&claim)
	}
	p.claims = append(p.claims, claim)
	return claim, refusal
}

// RestoreInstall makes the tokens that another run of the publisher issued work again.
func (p *Publisher) RestoreInstall(c Claim) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.acceptTokens(c)
}

// issueTokens needs p.mu.
func (p *Publisher) issueTokens(c *Claim) {
	c.Status, c.InstallID = http.StatusOK, randomHex(32)
	c.ValidatorToken, c.DeployerToken = "ccpv_"+randomHex(48), "ccpd_"+randomHex(48)
	p.acceptTokens(*c)
}

// acceptTokens needs p.mu.
func (p *Publisher) acceptTokens(c Claim) {
	expires := p.now().Add(contract.TokenLifetime)
	p.tokens[c.ValidatorToken] = token{contract.Validator, c.InstallID, expires}
	p.tokens[c.DeployerToken] = token{contract.Deployer, c.InstallID, expires}
}

func randomHex(digits int) string {
	b := make([]byte, digits/2)
	rand.Read(b)
	return hex.EncodeToString(b)
}
