package govern

import (
	"context"

	"ccp/clients"
	"ccp/pkg/check"
)

// Checks is doctor's governance layer. It changes nothing, here or on the server.
func (h *Host) Checks(_ context.Context, _ []clients.Agent) []check.Result {
	var results []check.Result
	for _, problem := range h.Status().Problems {
		results = append(results, check.Governance.Failure(problem, "run 'ccp pull'"))
	}
	return results
}
