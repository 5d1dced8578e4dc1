package store

import (
	"fmt"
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
