package store

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"ccp/pkg/frost"
)

func TestEventQueue(t *testing.T) { onBothEngines(t, eventQueue) }

func TestEveryChangeOfStateIsQueuedWithItsCause(t *testing.T) { onBothEngines(t, changesOfState) }

func changesOfState(t *testing.T, s *Store) {
	ctx, later := t.Context(), today+2*24*3600
	s.do(t, `INSERT INTO authority (id, url, receipt_key) VALUES (1, '', '')`)
	host := s.addHost(t, "Laptop", "")
	must(t, s.QueueStateChanges(ctx, today))
	want := func(changes string) {
		t.Helper()
		var got []string
		for d, err := s.TakeEvent(ctx, later, later); err == nil; d, err = s.TakeEvent(ctx, later, later) {
			got = append(got, fmt.Sprintf("%s>%s", d.Data.From, cmp.Or(string(d.Data.To), d.Type)))
			must(t, s.DeleteEvent(ctx, d.ID))
		}
		if strings.Join(got, " ") != changes {
			t.Fatalf("got %v, want %s", got, changes)
		}
	}
	attest := func(now frost.Time, verdicts ...frost.Verdict) {
		for _, v := range verdicts {
			must(t, s.addReceipt(t, frost.Receipt{KeyID: host, Verdict: v, Time: now}, "a"))
		}
	}
	attest(today, frost.Compliant, frost.Compliant, frost.Drifted, frost.Compliant)
	want(">compliant compliant>drifted drifted>compliant")

	var batch []*record // as from jobs that share a key
	for _, v := range []frost.Verdict{frost.Unknown, frost.Drifted, frost.Drifted, frost.Compliant} {
		r := &frost.Receipt{KeyID: host, Verdict: v, Time: today, Channel: "stable"}
		batch = append(batch, &record{receipt: r, latest: latestOf(&frost.Attestation{}, r)})
	}
	must(t, s.update(ctx, func(x tx) error { return x.setLatestAndReport(ctx, batch) }))
	want("compliant>unknown unknown>drifted drifted>compliant")

	// A job clears only the findings of the agents that it names.
	claude, codex := []frost.Place{"claude"}, []frost.Place{"codex"}
	for _, r := range []frost.Receipt{
		{Verdict: frost.Drifted, Places: claude, Findings: []frost.Finding{{Place: "claude"}}},
		{Verdict: frost.Compliant, Places: codex},
		{Verdict: frost.Compliant, Places: claude},
	} {
		r.KeyID = host
		must(t, s.addReceipt(t, r, "a"))
	}
	want("compliant>drifted drifted>compliant")

	attest(later, frost.Compliant) // before any poll has seen it silent
	want("compliant>silent silent>compliant")

	move := frost.Move{Name: "Laptop", KeyID: host, Channel: "canary", Sequence: 1}
	must(t, s.AddMoves(ctx, []frost.Move{move}, later))
	attest(later, frost.Drifted, frost.Compliant)
	_, err := s.Revoke(ctx, []string{"laptop"}, later)
	must(t, err)
	must(t, s.QueueStateChanges(ctx, later))
	want(">fleet.behind behind>drifted drifted>behind behind>revoked")
}

// Whatever their order, the events of concurrent attestations and polls form one chain for each machine.
func TestChangesOfStateFormAChainAcrossReplicas(t *testing.T) {
	onBothLocations(t, func(t *testing.T, at Location) {
		ctx, replicas := t.Context(), []*Store{createAt(t, at), createAt(t, at)}
		s := replicas[0]
		s.do(t, `INSERT INTO authority (id, url, receipt_key) VALUES (1, '', '')`)
		hosts := []frost.KeyID{s.addHost(t, "a", ""), s.addHost(t, "b", "")}
		must(t, s.QueueStateChanges(ctx, today))
		var group errgroup.Group
		for i := range 8 {
			group.Go(func() (err error) {
				for n := range 6 {
					verdict := []frost.Verdict{frost.Drifted, frost.Compliant}[n%2]
					r := frost.Receipt{KeyID: hosts[(i/2+n/2)%2], Verdict: verdict}
					err = errors.Join(err, replicas[i%2].addReceipt(t, r, "a"), s.QueueStateChanges(ctx, today))
				}
				return err
			})
		}
		must(t, group.Wait())
		states := map[string]State{}
		for d, err := s.TakeEvent(ctx, today, today+1); err == nil; d, err = s.TakeEvent(ctx, today, today+1) {
			if d.Data.From != states[d.Data.Machine] {
				t.Errorf("%+v follows %q", d.Data, states[d.Data.Machine])
			}
			states[d.Data.Machine] = d.Data.To
		}
		if states["a"] != Compliant || states["b"] != Compliant {
			t.Errorf("the last events say %v", states)
		}
	})
}

func TestEventsKeepTheirOrderWhateverTheClock(t *testing.T) {
	onBothLocations(t, func(t *testing.T, at Location) {
		ctx, s := t.Context(), createAt(t, at)
		s.do(t, `INSERT INTO webhook (id) VALUES (1)`)
		s.do(t, `INSERT INTO webhook_events VALUES ('a', $1, 0, 0, $2)`,
			time.Now().Add(time.Hour).UnixNano(), []byte(`{"id":"a","type":"a"}`))
		must(t, s.update(ctx, func(x tx) error { return x.queue(Event{Type: "b"}, Event{Type: "c"}) }))
		for _, want := range []string{"a", "b", "c"} {
			d, err := s.TakeEvent(ctx, today, today+1)
			if must(t, err); d.Type != want {
				t.Errorf("got %s before %s", d.Type, want)
			}
		}
	})
}

func eventQueue(t *testing.T, s *Store) {
	ctx := t.Context()
	queue := func(n int) int {
		must(t, s.update(ctx, func(x tx) error { return x.queue(slices.Repeat([]Event{{Type: "test"}}, n)...) }))
		length, err := s.CountEvents(ctx)
		must(t, err)
		return length
	}
	s.do(t, `INSERT INTO authority (id, url, receipt_key) VALUES (1, '', '')`)
	host := s.addHost(t, "Laptop", "")
	must(t, s.addReceipt(t, frost.Receipt{KeyID: host, Verdict: frost.Compliant}, "a"))
	if queue(1) != 0 {
		t.Error("an event is kept with no webhook")
	}
	must(t, s.QueueStateChanges(ctx, today))
	later := today + 2*24*3600
	for range 2 {
		must(t, s.QueueStateChanges(ctx, later))
	}
	d, err := s.TakeEvent(ctx, later, later+30)
	if must(t, err); d.Attempt != 1 || d.Data.Machine != "Laptop" || d.Data.From != Compliant || d.Data.To != Silent {
		t.Errorf("got %+v", d)
	}
	if _, err := s.TakeEvent(ctx, later+29, later+60); !errors.Is(err, ErrNotFound) {
		t.Errorf("a second event, or one that is being sent, was taken: %v", err)
	}
	// A server that died while it sent the event, and then one whose clock was ahead.
	for i, now := range []frost.Time{later + 30, today} {
		again, err := s.TakeEvent(ctx, now, now+30)
		if must(t, err); again.ID != d.ID || again.Attempt != i+2 {
			t.Errorf("got %+v", again)
		}
	}
	s.do(t, `WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
		INSERT INTO webhook_events SELECT CAST(i AS TEXT), i, 0, 0, $2 FROM n`, MaxEvents-1, []byte("{}"))
	if n := queue(3); n != MaxEvents || s.value(t, `SELECT MIN(arrival) FROM webhook_events`) != "3" {
		t.Errorf("the queue has %d events, or did not drop its oldest", n)
	}
}
