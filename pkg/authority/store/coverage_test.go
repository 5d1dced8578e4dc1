package store

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"ccp/pkg/frost"
)

func TestOnlyALookAtAPlaceClearsIt(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		s.do(t, `INSERT INTO authority (id, url, receipt_key) VALUES (1, '', '')`)
		key := s.addHost(t, "ann", "")
		partial, gone := frost.Coverage{Partial: true}, frost.Coverage{Uninstalled: true}
		type places = []frost.Place
		many := places{"hermes"}
		for len(many) < frost.MaxPlaces {
			many = append(many, frost.Place(fmt.Sprint("codex-", len(many))))
		}
		for i, step := range []struct {
			format          int
			coverage        frost.Coverage
			verdict         frost.Verdict
			looked, drifted places
			want            string
		}{
			{1, frost.Coverage{}, frost.Drifted, places{"codex", "codex-2"}, places{"codex-2"}, "drifted [codex-2]"},
			{1, frost.Coverage{}, frost.Compliant, places{"codex"}, nil, "drifted [codex-2]"},
			{2, partial, frost.Drifted, places{"claude"}, places{"claude"}, "drifted [codex-2 claude]"},
			{2, partial, frost.Unknown, places{"claude"}, nil, "unknown [codex-2 claude]"},
			{2, partial, frost.Compliant, many, nil, "drifted [claude]"},
			{2, frost.Coverage{}, frost.Compliant, places{"codex"}, nil, "compliant []"}, // Claude Code was removed
			{2, gone, frost.Unknown, nil, nil, "uninstalled []"},
			{2, frost.Coverage{}, frost.Compliant, nil, nil, "compliant []"},
			{2, gone, frost.Unknown, nil, nil, "uninstalled []"},
		} {
			r := frost.Receipt{
				KeyID: key, Format: step.format, Coverage: step.coverage, Verdict: step.verdict, Places: step.looked,
			}
			for _, place := range step.drifted {
				r.Findings = append(r.Findings, frost.Finding{Place: place})
			}
			must(t, s.addReceipt(t, r, "a"))
			page, err := s.Host(t.Context(), "ann", "", 1, today)
			must(t, err)
			if got := fmt.Sprint(page.Host.State, " ", page.Host.DriftedPlaces); got != step.want {
				t.Fatalf("step %d: got %s, want %s", i, got, step.want)
			}
		}
		page, err := s.Fleet(t.Context(), FleetQuery{State: Uninstalled, Limit: 9, Count: true}, 9*today)
		if must(t, err); len(page.Hosts) != 1 || page.Counts[Uninstalled] != 1 || page.Counts[Unknown] != 0 {
			t.Errorf("months later, the fleet is %+v", page)
		}
	})
}

func TestAnUpgradeKeepsWhereAHostHadDrifted(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		names, err := tables()
		must(t, err)
		for _, table := range slices.Backward(names) {
			s.do(t, `DROP TABLE `+table)
		}
		s.do(t, `DELETE FROM `+s.versions+` WHERE version > 2`)
		for _, released := range []string{"0001_first_tables.sql", "0002_fleet.sql"} {
			script, err := migrations.ReadFile("migrations/" + released)
			must(t, err)
			s.do(t, string(script))
		}
		key, nonce := s.addHost(t, "ann", ""), frost.NewNonce()
		receipt, err := json.Marshal(frost.Receipt{
			KeyID: key, Time: today, Verdict: frost.Drifted, Places: []frost.Place{"codex", "claude"},
			Findings: []frost.Finding{{Place: "claude"}},
		})
		must(t, err)
		s.do(t, `INSERT INTO authority (id, url, receipt_key) VALUES (1, '', '')`)
		s.do(t, `INSERT INTO observation_sets (digest, observations) VALUES ($1, $1)`, nonce[:])
		s.do(t, `INSERT INTO attestations (key_id, nonce, received_at, arrival, verdict, observation_set,
			attestation, receipt) VALUES ($1, $2, 1, 1, 'drifted', $2, $3, $3)`, key[:], nonce[:], receipt)
		s.do(t, `UPDATE identities SET last_verdict = 'drifted'`)

		must(t, s.migrate(t.Context()))
		narrow := frost.Receipt{KeyID: key, Format: 1, Verdict: frost.Compliant, Places: []frost.Place{"codex"}}
		must(t, s.addReceipt(t, narrow, "a"))
		page, err := s.Host(t.Context(), "ann", "", 1, today)
		must(t, err)
		if got := fmt.Sprint(page.Host.State, " ", page.Host.DriftedPlaces); got != "drifted [claude]" {
			t.Errorf("the host is %s", got)
		}
	})
}
