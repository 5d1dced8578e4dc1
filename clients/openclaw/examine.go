package openclaw

import (
	"context"

	"ccp/clients"
	"ccp/pkg/base/check"
)

// Examine implements clients.Client. Only OpenClaw knows all the keys that it accepts.
func (Client) Examine(ctx context.Context, r *clients.Runner, _ *clients.Hook) []check.Result {
	_, runs := r.Version(ctx)
	results := []check.Result{runs}
	if runs.Failed() || !clients.Exists(r.Config.Path) {
		return results
	}
	// Its complaint is not quoted: it may hold a value from the file.
	if out, err := r.Run(ctx, "config", "validate", "--json"); err == nil && out.Exit != 0 {
		results = append(results, check.Config.Is(check.Fail, "OpenClaw refuses %s, so its gateway will not start", r.Config.Path).
			Do("run 'openclaw config validate' to see which key"))
	}
	return results
}
