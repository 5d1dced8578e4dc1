package report

import (
	"strings"
	"testing"

	"ccp/pkg/authority/store"
	"ccp/pkg/frost"
)

func TestNoOtherCauseHidesAMove(t *testing.T) {
	for want, h := range map[string]store.Host{
		"2 findings; is on channel canary, and a restore may have lost that move": {
			State: store.Drifted, Findings: 2, MoveMayBeLost: true, Format: frost.EvidenceFormat,
		},
		"has a bundle of channel canary, and needs a newer ccp": {State: store.Behind, NeedsUpgrade: true, Format: 1},
	} {
		h.Attested, h.Channel, h.BundleChannel = 1, "stable", "canary"
		if got := Describe(h, 1); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
