package claude

import (
	"context"

	"ccp/clients"
	"ccp/pkg/base/check"
)

// Examine implements clients.Client.
func (Client) Examine(ctx context.Context, r *clients.Runner, hook *clients.Hook) []check.Result {
	version, runs := r.Version(ctx)
	return append([]check.Result{runs}, r.FailsOpen(hook, version, "2.1.295")...)
}
