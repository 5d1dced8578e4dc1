package approval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/rawjson"
	"ccp/pkg/frost"
	"ccp/pkg/policy/approverkey"
)

const (
	// format is that of the ledger, and of a request or its file unless that needs laterFormat.
	format       = 1
	laterFormat  = 2                // a request with own or listed keys, or a file with more than grants
	defaultValid = 15 * time.Minute // from a grant
	minOpen      = time.Hour        // from a request
	idDigits     = frost.ApprovalIDDigits
)

// A call is what a retry has in common with the first attempt.
type call struct {
	Identity string          `json:"identity"`
	KeyID    frost.KeyID     `json:"key_id,omitzero"` // of an enrolled identity
	Machine  frost.Digest    `json:"machine"`         // see [Store.describe]
	Server   string          `json:"server,omitempty"`
	Tool     string          `json:"tool"`
	Args     json.RawMessage `json:"args"`
	Command  string          `json:"command,omitempty"`
	Dir      string          `json:"dir,omitempty"`
}

// circumstances are what else an approver is told, and must still be so.
type circumstances struct {
	State  json.RawMessage `json:"state,omitempty"`
	Facts  []fact          `json:"facts,omitempty"`
	Reason string          `json:"reason,omitempty"`
}

type fact struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

type group struct {
	Layer string   `json:"layer"`
	Name  string   `json:"name"`
	Keys  []string `json:"keys"`
	// Own are those of Keys whose grants do not count, because the asking machine is their holder's.
	Own []string `json:"own,omitempty"`
	// Listed are those of Keys whose holders' machines the policy lists. They may grant at the asking machine.
	Listed []string `json:"listed,omitempty"`
}

func hasSigner(keys []string, signer frost.PublicKey) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return approverkey.HasSigner(key, signer) })
}

// accepts reports whether a grant by signer speaks for g.
func (g group) accepts(signer frost.PublicKey) bool {
	return hasSigner(g.Keys, signer) && !hasSigner(g.Own, signer)
}

// signedBy reports whether one of grants speaks for g.
func (g group) signedBy(grants ...frost.ApprovalGrant) bool {
	return slices.ContainsFunc(grants, func(grant frost.ApprovalGrant) bool { return g.accepts(grant.Approver) })
}

// terms say who may grant, and for how long.
type terms struct {
	Groups       []group `json:"groups"`
	ValidSeconds uint32  `json:"valid_seconds"`
	ByUser       bool    `json:"by_user,omitempty"` // a confirmation, which has no groups
}

func (t terms) valid() frost.Time { return frost.Time(t.ValidSeconds) }

// names reports whether signer is in a group, and so may read and deny the request.
func (t terms) names(signer frost.PublicKey) bool {
	return slices.ContainsFunc(t.Groups, func(g group) bool { return hasSigner(g.Keys, signer) })
}

// accepts reports whether a grant by signer speaks for any group.
func (t terms) accepts(signer frost.PublicKey) bool {
	return slices.ContainsFunc(t.Groups, func(g group) bool { return g.accepts(signer) })
}

// waiting names the groups that none of grants speaks for.
func (t terms) waiting(grants []frost.ApprovalGrant) (names []string) {
	if t.ByUser && len(grants) == 0 {
		return []string{"the user"}
	}
	for _, g := range t.Groups {
		if !g.signedBy(grants...) {
			names = append(names, g.Name)
		}
	}
	return names
}

// approvers returns each key of every group once.
func (t terms) approvers() ([]approverkey.Public, error) {
	var texts []string
	for _, g := range t.Groups {
		if len(g.Keys) == 0 {
			return nil, fmt.Errorf("the group %q has no keys", g.Name)
		}
		texts = append(texts, g.Keys...)
	}
	slices.Sort(texts)
	texts = slices.Compact(texts)
	if len(texts) == 0 || len(texts) > frost.MaxApprovers {
		return nil, fmt.Errorf("it names %d approvers, and needs from 1 to %d", len(texts), frost.MaxApprovers)
	}
	keys := make([]approverkey.Public, len(texts))
	for i, text := range texts {
		var err error
		if keys[i], err = approverkey.ParsePublic(text); err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// A document is the content of a request. A grant signs the digest of its JSON.
type document struct {
	Format int `json:"format"`
	call
	circumstances
	terms
	Nonce   frost.Nonce `json:"nonce"`
	Created frost.Time  `json:"created"`
	Expires frost.Time  `json:"expires"` // for granting
}

// normalise brings d's JSON into its one spelling, and checks d's limits.
func (d *document) normalise() (err error) {
	if len(d.Args)+len(d.State) > 8*frost.MaxApprovalBytes { // no spacing explains that much
		return errTooLarge
	}
	if d.Args, err = rawjson.Canonical(d.Args, rawjson.CaseFolded); err != nil {
		return fmt.Errorf("its arguments: %w", err)
	}
	if len(d.State) > 0 {
		if d.State, err = rawjson.Canonical(d.State, rawjson.CaseFolded); err != nil {
			return fmt.Errorf("the state of its target: %w", err)
		}
	}
	if d.ValidSeconds == 0 || time.Duration(d.ValidSeconds)*time.Second > frost.MaxApprovalLife {
		return fmt.Errorf("an approval lasts from 1s to %s", frost.MaxApprovalLife)
	}
	if !d.ByUser {
		_, err = d.approvers()
	}
	return err
}

var errTooLarge = fmt.Errorf("with its arguments and state it is larger than %d KiB, too much to review",
	frost.MaxApprovalBytes>>10)

// draft returns what a request for n says, less the store and the time. keptKey is the
// approver's key that the asking machine keeps, if any.
func (n Need) draft(byUser bool, who asker, keptKey string) (document, error) {
	if byUser {
		n.Groups, n.Expires = nil, confirmationLife
	}
	text := func(s string) string { return strings.ToValidUTF8(s, "\ufffd") }
	valid := min(max(cmp.Or(n.Expires, defaultValid), time.Second), frost.MaxApprovalLife)
	d := document{
		Format:        format,
		call:          call{Server: n.Server, Tool: n.Tool, Args: n.Args, Command: n.Command, Dir: n.Dir},
		circumstances: circumstances{State: n.State, Reason: text(n.Reason)},
		terms:         terms{ValidSeconds: uint32(valid / time.Second), ByUser: byUser},
	}
	d.Identity, d.KeyID = who.name, who.keyID
	if len(d.Args) == 0 {
		d.Args = json.RawMessage("{}")
	}
	for _, f := range n.Facts {
		d.Facts = append(d.Facts, fact{text(f.Name), text(f.Value)})
	}
	for _, g := range n.Groups {
		var own, listed []string
		if g.Layer == CompanyLayer {
			own, listed = g.OwnKeys(who.name, keptKey), g.ListedKeys()
		}
		if own != nil || listed != nil {
			d.Format = laterFormat
		}
		d.Groups = append(d.Groups, group{g.Layer, g.Name, g.Keys, own, listed})
	}
	return d, d.normalise()
}

// digestOf identifies a part of a normalised document.
func digestOf(part any) frost.Digest {
	data, _ := marshal(part) // its raw JSON is known to be valid
	return frost.Sum(data)
}

// A Request asks for one call to be approved. All that it shows and signs comes
// from one string of bytes, which has only one reading.
type Request struct {
	doc    document
	bytes  []byte
	digest frost.Digest
	grants []frost.ApprovalGrant // verified
	denial *frost.ApprovalDenial // verified
	// unanswered are the filings whose replies never came. See [Store.noteUnanswered].
	unanswered []frost.Nonce

	inbox   *inbox     // where it came from; nil for this machine's store
	granted frost.Time // by the approver that the inbox was asked for
}

func newRequest(d document, now frost.Time) (*Request, error) {
	d.Nonce, d.Created, d.Expires = frost.NewNonce(), now, now+max(frost.Time(minOpen/time.Second), d.valid())
	data, err := marshal(d)
	if err != nil {
		return nil, err
	}
	return parseRequest(data)
}

var errNewer = errors.New("it has a later format than this release reads")

func parseRequest(data []byte) (*Request, error) {
	if len(data) > frost.MaxApprovalBytes {
		return nil, errTooLarge
	}
	r := &Request{bytes: data, digest: frost.Sum(data)}
	err := json.Unmarshal(data, &r.doc)
	if r.doc.Format > laterFormat {
		return nil, fault.Failed.Wrap(errNewer).Hint("upgrade ccp")
	} else if err != nil || r.doc.Format < format {
		return nil, errors.New("it is not a request")
	}
	if err := r.doc.normalise(); err != nil {
		return nil, err
	}
	// So no unknown, repeated or respelled field is signed without being shown.
	if again, err := marshal(r.doc); err != nil || !bytes.Equal(again, data) {
		return nil, errors.New("it could be read in more than one way")
	}
	return r, nil
}

// ID names the request. It is the start of the digest that a grant signs.
func (r *Request) ID() string { return frost.ApprovalID(r.digest) }

// checkGranter refuses a key whose grant would not count.
func (r *Request) checkGranter(k approverkey.Public) error {
	if err := r.checkApprover(k); err != nil || r.doc.accepts(k.Signer) {
		return err
	}
	return fault.Refused.Errorf("request %s is from %s, which is your own machine, and under a bundle's rule "+
		"nobody grants their own agent's call", r.ID(), r.doc.Identity).
		Hint("ask another approver in %s", strings.Join(r.doc.waiting(nil), " and "))
}

// checkApprover refuses a key that the request's policy does not name.
func (r *Request) checkApprover(k approverkey.Public) error {
	if r.doc.names(k.Signer) {
		return nil
	}
	groups := strings.Join(r.doc.waiting(nil), " and ")
	return fault.Refused.Errorf("the policy does not name this key for request %s, which needs %s", r.ID(), groups).
		Hint("pick another key with --key, or have this one added under [approvers] and the call tried again: %s", k)
}

// add keeps g if it is a sound grant of r, in place of its approver's older one.
func (r *Request) add(g frost.ApprovalGrant) {
	if g.Request != r.digest || g.Time > r.doc.Expires || g.Expires > g.Time+r.doc.valid() || g.Verify() != nil {
		return
	}
	i := slices.IndexFunc(r.grants, func(old frost.ApprovalGrant) bool { return old.Approver == g.Approver })
	if i >= 0 && g.Time > r.grants[i].Time {
		r.grants[i] = g
	} else if i < 0 && len(r.grants) < frost.MaxApprovers {
		r.grants = append(r.grants, g)
	}
}

// inForce returns the grants that count at now, where one lasts at most valid.
func (r *Request) inForce(now, valid frost.Time) []frost.ApprovalGrant {
	return slices.DeleteFunc(slices.Clone(r.grants), func(g frost.ApprovalGrant) bool {
		return now >= min(g.Expires, g.Time+valid) || g.Time.Time().Sub(now.Time()) > frost.MaxClockSkew
	})
}

// end is when the last possible grant of r has expired.
func (r *Request) end() frost.Time { return r.doc.Expires + r.doc.valid() }

// marshal is json.Marshal that leaves <, > and & readable.
func marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	err := e.Encode(v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
