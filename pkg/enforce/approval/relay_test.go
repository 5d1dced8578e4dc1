package approval

import (
	"context"
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
)

// A fakeRelay is a relay that hands over whatever a test puts in it.
type fakeRelay struct {
	name         string
	hangs        bool
	losesReplies bool
	replyTakes   time.Duration
	grants       []frost.ApprovalGrant
	denial       *frost.ApprovalDenial
	filing       frost.ApprovalFiling
	filed        frost.Digest
	withdrawn    []frost.Digest
}

func (p *fakeRelay) Identity() (asker, error) {
	return asker{p.name, frost.KeyID{1}, "https://ccpd"}, nil
}

func (p *fakeRelay) File(ctx context.Context, f *frost.ApprovalFiling) (a frost.ApprovalAnswers, err error) {
	f.Nonce = frost.NewNonce()
	if p.hangs {
		<-ctx.Done()
		return a, ctx.Err()
	}
	p.filing, p.filed, a.Denial = *f, f.Request, p.denial
	if p.losesReplies {
		return frost.ApprovalAnswers{}, io.ErrUnexpectedEOF
	}
	a.Grants, p.grants = p.grants, nil
	time.Sleep(p.replyTakes)
	return a, nil
}

func (p *fakeRelay) Withdraw(_ context.Context, request frost.Digest, _ frost.ApprovalAnswers) error {
	p.withdrawn = append(p.withdrawn, request)
	return nil
}

func (m *machine) enrol() *fakeRelay {
	p := &fakeRelay{name: "laptop"}
	m.relay = p
	return p
}

// grant answers the request that was filed last.
func (p *fakeRelay) grant(signer *frost.PrivateKey, now time.Time) frost.ApprovalGrant {
	g := frost.ApprovalGrant{Request: p.filed, Time: frost.At(now), Expires: frost.At(now.Add(defaultValid))}
	g.Sign(signer)
	p.grants = append(p.grants, g)
	return g
}

func TestRelayedGrants(t *testing.T) {
	m, dba, cto := newMachine(t), newKey(t), newKey(t)
	p, n := m.enrol(), needOf(groupOf("dba", dba), groupOf("cto", cto))
	if m.refused(n, New).Server == "" {
		t.Error("it was not relayed")
	}
	p.grant(frost.NewKey(), m.clock)
	first := p.grant(dba.Signer, m.clock)
	if out := m.refused(n, Pending); !slices.Equal(out.Waiting, []string{"cto"}) {
		t.Errorf("waiting for %v", out.Waiting)
	}
	second := p.grant(cto.Signer, m.clock)
	p.name = "renamed"
	m.refused(n, New)
	p.name, p.grants = "laptop", []frost.ApprovalGrant{second}
	m.spent(n)
	if !slices.Equal(p.withdrawn, []frost.Digest{first.Request}) {
		t.Errorf("withdrew %v", p.withdrawn)
	}

	m.refused(n, AlreadySpent)
	p.grants = []frost.ApprovalGrant{first, second} // a server that repeats itself
	m.refused(n, Pending)
}

func TestRelayedGrantOutlastsItsRequest(t *testing.T) {
	m, k := newMachine(t), newKey(t)
	p, n := m.enrol(), needOf(groupOf("dba", k))
	m.refused(n, New)
	m.wait(59 * time.Minute)
	p.grant(k.Signer, m.clock)
	m.wait(5 * time.Minute)
	m.list() // sweeps
	m.spent(n)

	old := m.refused(n, AlreadySpent).ID
	m.wait(61 * time.Minute)
	if out := m.refused(n, Expired); out.ID == old || out.Server == "" || p.filed.String()[:idDigits] != out.ID {
		t.Errorf("got %+v after %s expired", out, old)
	}
}

func TestServerThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, k := newMachine(t), newKey(t)
		m.enrol().hangs = true
		n := needOf(groupOf("dba", k))
		m.refused(n, New)
		m.wait(61 * time.Minute)
		out := m.refused(n, Expired)
		if out.Server != "" || fault.CodeOf(out.RelayErr) != fault.Unreachable {
			t.Errorf("got %+v", out)
		}
		m.grant(out.ID, k)
		m.spent(n)
	})
}

func TestAnEntryWaitsForAnotherThatIsCollectingTheGrant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, k := newMachine(t), newKey(t)
		p, first := m.enrol(), needOf(groupOf("dba", k))
		second := first
		first.Entry, second.Entry = "admin", "user"
		m.refused(first, New)
		p.grant(k.Signer, m.clock)
		p.replyTakes = time.Second
		go m.spent(first)
		synctest.Wait()
		p.replyTakes = 0
		m.spent(second)
	})
}

func TestOnlyAFilingThatWasGivenUpIsNamedAgain(t *testing.T) {
	m, k := newMachine(t), newKey(t)
	p, n := m.enrol(), needOf(groupOf("dba", k))
	m.refused(n, New)
	p.losesReplies = true
	m.refused(n, Pending)
	lost := p.filing.Nonce
	for range 2 * frost.MaxUnanswered { // an outage
		m.refused(n, Pending)
	}
	p.losesReplies = false
	m.refused(n, Pending)
	answered := p.filing.Nonce
	m.refused(n, Pending)
	named := p.filing.Unanswered
	if len(named) != frost.MaxUnanswered || named[0] != lost || slices.Contains(named, answered) {
		t.Errorf("%s was lost and %s answered, and the next filing names %v", lost, answered, named)
	}
}
