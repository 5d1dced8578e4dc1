package govern

import (
	"errors"
	"slices"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
)

// offers checks, before an invite is spent on it, that a server's bootstrap
// document is whole and has a record for each thing that the host will need.
func offers(document string, needs ...frost.Record) error {
	b, err := frost.ParseBootstrap(document)
	if errors.Is(err, frost.ErrTruncated) {
		return fault.Unreachable.Wrap(err).Hint("check the network and the proxy").Hint(unspentHint)
	} else if err != nil {
		return hint(untrusted("description of itself", err), unspentHint)
	}
	for _, need := range slices.Concat(needs, []frost.Record{{"KEY", "alg", "ed25519_only"}}) {
		if !b.Has(need...) {
			return fault.Refused.Errorf("the server's bootstrap document lacks %s, which ccp needs", strings.Join(need, "|")).
				Hint("upgrade ccp, or ask the server's operator").Hint(unspentHint)
		}
	}
	return nil
}
