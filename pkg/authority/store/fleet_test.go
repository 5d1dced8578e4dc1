package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"ccp/pkg/frost"
)

const today frost.Time = 1_000_000

func TestFleetStates(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		s.do(t, `INSERT INTO authority (id, url, receipt_key) VALUES (1, '', '')`)
		list := func(q FleetQuery) (text string, page FleetPage) {
			t.Helper()
			q.Count, q.Limit = true, 2
			for {
				var err error
				page, err = s.Fleet(t.Context(), q, today)
				must(t, err)
				for _, h := range page.Hosts {
					text += fmt.Sprintf("%s:%s ", h.Name, h.State)
				}
				q.After = page.Next
				if q.After == "" {
					return strings.TrimSpace(text), page
				}
			}
		}
		if got, _ := list(FleetQuery{}); got != "" {
			t.Errorf("an empty store lists %s", got)
		}
		s.do(t, `INSERT INTO bundles (id, channel, version, manifest, signer, published_at, files)
			VALUES ($1, 'stable', 2, $1, $1, 1, 1), ($2, 'canary', 9, $2, $2, 1, 1)`, []byte{1}, []byte{2})
		for name, r := range map[string]frost.Receipt{
			"Ann": {Verdict: frost.Compliant, BundleVersion: 2, Time: today - 86400},
			"bob": {Verdict: frost.Drifted, BundleVersion: 1},
			"cy":  {Verdict: frost.Unknown},
			"dee": {Verdict: frost.Compliant, BundleVersion: 1},
			"ed":  {Verdict: frost.Compliant, BundleVersion: 2, Time: today - 86401},
			"fay": {Verdict: frost.Compliant, BundleVersion: 9, Channel: "canary"},
			"gus": {Verdict: frost.Compliant, BundleVersion: 2},
			"hal": {Verdict: frost.Compliant, BundleVersion: 2},
		} {
			r.KeyID = s.addHost(t, name, "desk of "+name)
			must(t, s.addReceipt(t, r, "a"))
		}
		s.do(t, `UPDATE identities SET revoked_at = 5 WHERE name_key IN ('gus', 'hal')`)
		s.addHost(t, "hal", "100%_new") // the old key's session is not this key's
		s.addHost(t, "gus", "")
		s.do(t, `UPDATE identities SET revoked_at = 5 WHERE name_key = 'gus'`)
		for _, name := range []string{"cat", "bob"} { // bob's would replace his key
			s.do(t, `INSERT INTO invites (token_hash, name_key, name, channel, created_at, expires_at)
				VALUES ($1, $2, $2, 'canary', 1, 2)`, []byte(name), name)
		}
		for q, want := range map[FleetQuery]string{
			{}: "Ann:compliant bob:drifted cat:invited cy:unknown dee:behind ed:silent " +
				"fay:behind gus:revoked hal:silent",
			{State: Silent}:                "ed:silent hal:silent",
			{State: Invited}:               "cat:invited",
			{Channel: "canary"}:            "cat:invited",
			{Search: "AN"}:                 "Ann:compliant",
			{Search: "K OF b"}:             "bob:drifted",
			{Search: "%"}:                  "hal:silent",
			{Search: "_"}:                  "hal:silent",
			{Search: "!' OR 1=1"}:          "",
			{Search: "y", State: Behind}:   "fay:behind",
			{Search: "a", State: Revoked}:  "",
			{Search: "ca", State: Invited}: "cat:invited",
		} {
			if got, _ := list(q); got != want {
				t.Errorf("%+v:\n got %s\nwant %s", q, got, want)
			}
		}
		_, page := list(FleetQuery{State: Drifted})
		if got := fmt.Sprint(page.Counts); got != "map[behind:2 compliant:1 drifted:1 invited:1 revoked:1 silent:2 "+
			"uninstalled:0 unknown:1]" {
			t.Errorf("the counts are %s", got)
		}
		must(t, s.SetSilentAfter(t.Context(), 60))
		if got, _ := list(FleetQuery{State: Compliant}); got != "" {
			t.Errorf("a day-old session reads as %s", got)
		}
	})
}

func TestHistoryCrossesKeys(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		s.do(t, `INSERT INTO authority (id, url, receipt_key) VALUES (1, '', '')`)
		var key frost.KeyID
		for version := range int64(7) {
			if version%4 == 0 {
				s.do(t, `UPDATE identities SET revoked_at = 5`)
				key = s.addHost(t, "Ann", "")
			}
			must(t, s.addReceipt(t, frost.Receipt{KeyID: key, BundleVersion: version}, "a"))
		}
		var versions []int64
		for cursor, more := "", true; more; more = cursor != "" {
			page, err := s.Host(t.Context(), "aNN", cursor, 2, today)
			must(t, err)
			for _, r := range page.History {
				versions = append(versions, r.BundleVersion)
			}
			cursor = page.Next
			if len(page.Keys) != 2 || page.Keys[0].KeyID != key || page.Host.KeyID != key {
				t.Fatalf("the keys are %v, and the host has %s", page.Keys, page.Host.KeyID)
			}
		}
		if got := fmt.Sprint(versions); got != "[6 5 4 3 2 1 0]" {
			t.Errorf("the history is %s", got)
		}
		if _, err := s.Host(t.Context(), "an", "", 2, today); !errors.Is(err, ErrNotFound) {
			t.Errorf("part of a name: %v", err)
		}

		// Another replica's clock was ahead, and a replay follows.
		s.do(t, `UPDATE attestations SET arrival = arrival + 60000000000`)
		drifted := frost.Receipt{KeyID: key, Nonce: frost.NewNonce(), Verdict: frost.Drifted}
		must(t, s.addReceipt(t, drifted, "a"))
		drifted.Verdict = frost.Compliant
		replay := s.addReceipt(t, drifted, "a")
		page, err := s.Host(t.Context(), "ann", "", 1, today)
		if must(t, err); !errors.Is(replay, ErrConflict) || page.Host.State != Drifted ||
			page.History[0].Verdict != frost.Drifted {
			t.Errorf("the replay gave %v, and the page is %+v", replay, page)
		}
	})
}

func TestASessionEndsWithItsTimeItsTokenOrSigningOut(t *testing.T) {
	onBothLocations(t, func(t *testing.T, at Location) {
		s, replica := createAt(t, at), createAt(t, at)
		s.do(t, `INSERT INTO authority (id, url, receipt_key) VALUES (1, '', '')`)
		start := func(token string, at frost.Time) string {
			session, err := s.NewSession(t.Context(), token, at)
			must(t, err)
			return session
		}
		wantLive := func(what, session string, now frost.Time, want bool) {
			if got, err := replica.IsSession(t.Context(), session, now); err != nil || got != want {
				t.Errorf("%s: %v, %v", what, got, err)
			}
		}
		must(t, s.SetSupportToken(t.Context(), "new"))
		wantLive("from a clock far ahead", start("new", today+threeYears), today, false)
		live, ended := start("new", today), start("new", today)
		must(t, s.EndSession(t.Context(), ended))
		wantLive("live", live, today, true)
		wantLive("signed out", ended, today, false)
		wantLive("too old", live, today+13*60*60, false)
		wantLive("of a replaced token", start("old", today), today, false)
		wantLive("the token itself", "new", today, false)
		wantLive("empty", "", today, false)
	})
}
