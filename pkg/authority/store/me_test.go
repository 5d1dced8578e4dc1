package store

import (
	"slices"
	"testing"

	"ccp/pkg/frost"
)

func TestEvidencePagesThroughEveryKeyOfTheName(t *testing.T) {
	onBothEngines(t, func(t *testing.T, s *Store) {
		must(t, s.addReceipt(t, frost.Receipt{KeyID: s.addHost(t, "bob", ""), BundleVersion: 9}, "a"))
		var key frost.KeyID
		var version int64
		for i, receipts := range []int{2, 0, 3} {
			s.do(t, `UPDATE identities SET revoked_at = $1 WHERE name_key = 'ann' AND revoked_at = 0`, i)
			key = s.addHost(t, "ann", "")
			for range receipts {
				version++
				must(t, s.addReceipt(t, frost.Receipt{KeyID: key, BundleVersion: version}, "a"))
			}
		}
		for limit := 1; limit <= 6; limit++ {
			var got []int64
			for cursor := ""; got == nil || cursor != ""; {
				page, next, err := s.Evidence(t.Context(), key, cursor, limit)
				if must(t, err); len(page) == 0 || len(page) > limit || len(got) > 5 {
					t.Fatalf("a page of %d at most has %d, after %v", limit, len(page), got)
				}
				for _, e := range page {
					got = append(got, e.Receipt.BundleVersion)
				}
				cursor = next
			}
			if !slices.Equal(got, []int64{5, 4, 3, 2, 1}) {
				t.Errorf("in pages of %d: %v", limit, got)
			}
		}
	})
}
