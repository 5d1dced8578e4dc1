package store

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"ccp/pkg/frost"
)

func redemption(token, hostName string, key frost.PublicKey) Redemption {
	return Redemption{
		Token: token, Key: key, Label: hostName, Now: 5, ReadToken: frost.NewToken(""), ReadTokenExpires: 9,
	}
}

func TestASharedInviteHasExactlyItsPlaces(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		const places = 7
		held := s.addHost(t, "pc-Desk", "")
		must(t, s.AddInvites(t.Context(), []Invite{{Token: "shared", Name: "pc", Expires: 9, Uses: places}}, false))
		var mu sync.Mutex
		var wg sync.WaitGroup
		keys := map[string]frost.PublicKey{}
		for range 3 * places {
			key := frost.NewKey().Public()
			for range 2 { // as when a reply is lost
				wg.Go(func() {
					who, err := s.Redeem(t.Context(), redemption("shared", "DESK.corp.example", key))
					mu.Lock()
					defer mu.Unlock()
					if other, taken := keys[who.Name]; err == nil && taken && other != key {
						t.Errorf("two keys are called %s", who.Name)
					} else if err == nil {
						keys[who.Name] = key
					} else if !errors.Is(err, ErrUsedUp) {
						t.Error(err)
					}
				})
			}
		}
		wg.Wait()
		open, err := s.OpenInvites(t.Context())
		if must(t, err); len(keys) != places || open[0].Used != places {
			t.Errorf("%d machines enrolled, and the invite is %+v", len(keys), open)
		}
		if got := s.value(t, `SELECT count(*) FROM read_tokens`); got != "7" {
			t.Errorf("there are %s read tokens: a public key alone must not get one", got)
		}
		if list, err := s.Placements(t.Context(), []string{"pc-desk"}); err != nil || list[0].KeyID != held {
			t.Errorf("the name that was taken is now %+v: %v", list, err)
		}
	})
}

func TestASharedInviteExpiresAndSparesInvitedNames(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		must(t, s.AddInvites(t.Context(), []Invite{
			{Token: "shared", Name: "pc", Expires: 9, Uses: 5}, {Token: "own", Name: "pc-desk", Expires: 9},
		}, false))
		key := frost.NewKey().Public()
		who, err := s.Redeem(t.Context(), redemption("shared", "desk", key))
		if must(t, err); who.Name != "pc-desk-"+key.ID().String()[:8] {
			t.Errorf("the name is %s", who.Name)
		}
		late := redemption("shared", "", frost.NewKey().Public())
		late.Now = 9
		if _, err := s.Redeem(t.Context(), late); !errors.Is(err, ErrExpired) {
			t.Errorf("a new key, too late: %v", err)
		}
		late.Key = key
		if again, err := s.Redeem(t.Context(), late); err != nil || again.Name != who.Name {
			t.Errorf("the enrolled key, too late: %+v, %v", again, err)
		}
	})
}

func TestMovesAreAllOrNothing(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		a := frost.Move{Name: "A", KeyID: s.addHost(t, "a", ""), Sequence: 2, Channel: "canary"}
		b := frost.Move{Name: "b", KeyID: s.addHost(t, "b", ""), Sequence: 2, Channel: "canary"}
		must(t, s.AddMoves(t.Context(), []frost.Move{b}, today))
		if err := s.AddMoves(t.Context(), []frost.Move{a, b}, today); !errors.Is(err, ErrConflict) {
			t.Errorf("a move that is not newer: %v", err)
		}
		list, err := s.Placements(t.Context(), []string{"A", "b"})
		want := []Placement{
			{Name: "A", Channel: "stable", KeyID: a.KeyID}, {Name: "b", Channel: "canary", KeyID: b.KeyID, Sequence: 2},
		}
		if must(t, err); !slices.Equal(list, want) {
			t.Errorf("the placements are %+v", list)
		}
	})
}

func TestOnlyAReceiptFromAfterARestoreShowsALostMove(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		key := s.addHost(t, "a", "")
		s.do(t, `INSERT INTO authority (id, url, receipt_key, version_floor) VALUES (1, '', '', $1)`,
			(today - 10).Time().UnixMilli())
		for _, at := range []frost.Time{today - 20, today} {
			must(t, s.addReceipt(t, frost.Receipt{
				KeyID: key, Name: "a", Time: at, Verdict: frost.Compliant, Channel: "canary",
			}, "file"))
			page, err := s.Fleet(t.Context(), FleetQuery{Limit: 1}, today)
			if must(t, err); page.Hosts[0].MoveMayBeLost != (at == today) {
				t.Errorf("after a receipt of %s, the host is %+v", at, page.Hosts[0])
			}
		}
	})
}

func TestNamesForHostNames(t *testing.T) {
	for hostName, want := range map[string]string{
		"WS-0142.corp.example": "laptop-ws-0142", "laptop-014": "laptop-014", "Büro <1>": "laptop-b-ro-1",
		"": "laptop-ab000000", "電腦": "laptop-ab000000",
	} {
		if got := namesFor("laptop", hostName, frost.KeyID{0xab})[0]; got != want {
			t.Errorf("%q is named %s, not %s", hostName, got, want)
		}
	}
}
