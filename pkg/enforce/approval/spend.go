package approval

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/policy"
)

// CompanyLayer is the policy's layer under whose rules nobody grants their own agent's call.
const CompanyLayer = "bundle"

// A Need is a call, and what the policy in force asks for it.
type Need struct {
	Server, Tool string
	Args         json.RawMessage
	State        json.RawMessage // of the call's target; nil if the rule reads none
	Command, Dir string          // for the agent's own tools
	Groups       []policy.Group  // one key of each must sign
	Facts        []policy.Fact
	Reason       string
	Expires      time.Duration // from a grant; 0 for 15 minutes
	Rule         string        // for ccpd's record; "" unless it is in [CompanyLayer]

	// Event identifies what an agent sent to its hook, and Entry names the hook entry that got it.
	// Other callers leave them empty.
	Event frost.Digest
	Entry string
}

// A Why is the reason that nothing was spent.
type Why int

// The reasons. With each, [Outcome.ID] is a request that can now be granted.
const (
	New          Why = iota // the call had no request
	Pending                 // its request still waits
	Stale                   // the target's state or the policy has changed since its last request
	Expired                 // its last request or a grant ran out
	AlreadySpent            // its last approval was used
)

func (w Why) String() string {
	return [...]string{"new", "pending", "stale", "expired", "already spent"}[w]
}

// An Outcome is the result of [Store.Spend]. It holds nothing of the arguments.
type Outcome struct {
	Spent       bool // the call may go out, once
	ID          string
	Why         Why
	Waiting     []string // the groups that have yet to sign
	Server      string   // where approvers on other machines can see the request; "" if they cannot
	RelayErr    error    // why they cannot, though this machine has a server
	NotByUser   bool     // the machine's user is an approver, and may not grant this
	NeedsServer bool     // a group that has yet to sign cannot do so on this machine
	Denial      *Denial  // if set, the request has ended, and Why means nothing
}

// Spend durably spends the approval that covers n, if there is one. Otherwise
// it finds or files n's request. Of any number of racing calls, one spends.
func (s *Store) Spend(ctx context.Context, n Need) (Outcome, error) {
	link := s.connect()
	d, err := n.draft(s.byUser, link.asker, s.keptKey())
	if err != nil {
		return Outcome{}, unfit(err)
	}
	if err := checkSecondPerson(d, link.err); err != nil {
		return Outcome{}, err
	}
	if n.Entry != "" && link.relay != nil {
		done := s.awaitOtherEntries(ctx)
		defer done()
	}
	a := attempt{need: n, want: d, collected: link.relay == nil}
	settle := func() error {
		return s.withLock(ctx, func(v *lockedStore) error {
			a.want.Machine = s.describe(v.ledger.Epoch)
			return a.settle(v)
		})
	}
	if err := settle(); err != nil {
		return Outcome{}, err
	}
	// The lock is not held across the network, so a second round is needed
	// only if the request was replaced meanwhile.
	var relayed *Request
	isRelayed := func() bool { return relayed != nil && relayed.digest == a.request.digest }
	for round := 0; round < 2 && !a.Spent && a.request.denial == nil && !isRelayed(); round++ {
		answers, sent, ok := link.file(ctx, a.request, n.Rule)
		if !ok {
			s.noteUnanswered(ctx, a.request, sent)
			break
		}
		relayed, a.arrived = a.request, answers
		if a.hasNews() || a.lapsed {
			a.collected = true
			if err := settle(); err != nil {
				return Outcome{}, err
			}
		}
	}
	if a.lapsed { // the relay did not answer, and a request is needed that can be granted
		a.collected = true
		if err := settle(); err != nil {
			return Outcome{}, err
		}
	}
	if isRelayed() {
		a.Server = link.server
	}
	if !a.Spent && a.request.denial != nil {
		a.Denial = a.request.describeDenial(n)
	}
	a.RelayErr, a.NotByUser = link.err, slices.ContainsFunc(d.Groups, func(g group) bool { return g.Own != nil })
	link.withdraw(ctx, a.ended)
	return a.Outcome, nil
}

// keptKey returns the public half of the approver's key in this CCP_HOME, or "".
func (s *Store) keptKey() string {
	if s.byUser {
		return ""
	}
	file, err := ReadKey(s.keyPath)
	if err != nil {
		return ""
	}
	return file.Public.String()
}

// checkSecondPerson fails if nobody but the machine's own user could grant d, or if a damaged
// enrolment hides whose machine this is.
func checkSecondPerson(d document, identityErr error) error {
	for _, g := range d.Groups {
		switch {
		case g.Layer == CompanyLayer && identityErr != nil:
			return identityErr
		case len(g.Own) == len(g.Keys):
			return fault.Refused.Errorf("it needs approval by %s, whose only approver is this machine's own user, "+
				"and nobody grants their own agent's call", g.Name).
				Hint("have the admin add a second approver to that group, then run 'ccp pull'")
		}
	}
	return nil
}

func unfit(err error) error {
	return fault.Usage.Errorf("this call cannot be put to an approver: %w", err)
}

// describe identifies this very store, so that a copy elsewhere is another one.
func (s *Store) describe(epoch frost.Nonce) frost.Digest {
	dir, err := filepath.EvalSymlinks(s.dir)
	if err != nil {
		dir = s.dir
	}
	hostname, _ := os.Hostname()
	return digestOf([]string{epoch.String(), hostname, dir})
}

// An attempt is the progress of one Spend.
type attempt struct {
	Outcome
	need      Need
	want      document
	request   *Request
	arrived   frost.ApprovalAnswers // from the relay
	collected bool                  // the relay has had its turn
	lapsed    bool                  // request is past granting, but the relay may hold a grant made in time
	ended     []*Request            // requests that approvers need no longer see
}

func (a *attempt) hasNews() bool { return len(a.arrived.Grants) > 0 || a.arrived.Denial != nil }

func (a *attempt) settle(v *lockedStore) error {
	call := digestOf(a.want.call)
	r, why := v.open[call], Pending
	if r == nil {
		r = v.expired[call]
	}
	a.lapsed = false
	if id, err := v.passAgain(a.need, call); id != "" {
		a.Outcome = Outcome{Spent: true, ID: id}
		return err
	}
	if r == nil {
		why = New
		for _, c := range v.ledger.Closed {
			if c.Spent == call {
				why = AlreadySpent
			}
		}
		return a.file(v, why)
	}
	for _, g := range a.arrived.Grants {
		r.add(g)
	}
	r.addDenial(a.arrived.Denial)
	grants := r.inForce(v.now, a.want.valid())
	same := digestOf(r.doc.circumstances) == digestOf(a.want.circumstances)
	switch {
	case same && r.denial != nil && a.want.names(r.denial.Approver):
		a.Outcome, a.request, a.ended = Outcome{ID: r.ID()}, r, append(a.ended, r)
		if v.now >= r.deniedUntil() { // the model is told once, however late it asks
			return v.close(r, frost.Digest{})
		}
		return v.save(r)
	case same && len(a.want.waiting(grants)) == 0:
		a.Outcome, a.request, a.ended = Outcome{Spent: true, ID: r.ID()}, r, append(a.ended, r)
		if err := v.close(r, call); err != nil {
			return err
		}
		v.notePassed(a.need, call, r.ID())
		return nil
	case !same || digestOf(r.doc.terms) != digestOf(a.want.terms):
		a.ended = append(a.ended, r)
		if len(r.grants) > 0 {
			if err := v.close(r, frost.Digest{}); err != nil {
				return err
			}
		}
		return a.file(v, Stale)
	case v.now >= r.doc.Expires && (a.collected || v.now >= r.end()):
		return a.file(v, Expired)
	case len(grants) < len(r.grants):
		why = Expired
	case a.ID == r.ID() && a.Why != Expired:
		why = a.Why // as this attempt found it before it asked the relay
	}
	a.lapsed = v.now >= r.doc.Expires
	a.wait(r, why, grants)
	if a.hasNews() {
		return v.save(r)
	}
	return nil
}

func (a *attempt) wait(r *Request, why Why, grants []frost.ApprovalGrant) {
	a.request, a.Outcome = r, Outcome{ID: r.ID(), Why: why, Waiting: a.want.waiting(grants)}
	a.NeedsServer = slices.ContainsFunc(a.want.Groups, func(g group) bool {
		mayGrantHere := func(key string) bool { return !slices.Contains(g.Own, key) }
		return g.Layer == CompanyLayer && !g.signedBy(grants...) && !slices.ContainsFunc(g.Listed, mayGrantHere)
	})
}

func (a *attempt) file(v *lockedStore, why Why) error {
	full := v.open[digestOf(a.want.call)] == nil && len(v.open) >= frost.MaxOpenApprovals
	if full && a.want.ByUser {
		if err := v.dropOldest(); err != nil {
			return err
		}
	} else if full {
		return fault.Failed.Errorf("this machine has %d open approval requests, which is the limit", len(v.open)).
			Hint("see them with 'ccp approval list'; each ends when it is used or expires")
	}
	r, err := newRequest(a.want, v.now)
	if err != nil {
		return unfit(err)
	}
	a.wait(r, why, nil)
	return v.save(r)
}
