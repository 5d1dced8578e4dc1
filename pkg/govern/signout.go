package govern

import (
	"context"
	"slices"
	"time"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/ui"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/home/plugins"
	"ccp/pkg/mcp/signin"
)

// maxRevoking is how long a pull waits for all issuers and the keyring together.
const maxRevoking = 3 * time.Second

// signOutOfRemoved ends the sign-ins to the servers that were listed before a pull, and that
// nothing uses after it. A failure is only told to the user, as the pull itself has worked.
func (h *Host) signOutOfRemoved(ctx context.Context, before []serverlist.Entry, agents []clients.Agent, c *ui.Console) {
	store, err := signin.Open(h.machine.Env, h.issuers)
	if err != nil || len(before) == 0 {
		return
	}
	after, deadline := h.machine.ListedLogins(), time.Now().Add(maxRevoking)
	for _, e := range before {
		listed := slices.ContainsFunc(after, func(now serverlist.Entry) bool { return now.Name == e.Name })
		if listed || !h.signedIn(e.Name, e.URL) || h.stillUses(e, agents) {
			continue
		}
		revoked, err := store.LogoutBy(ctx, e.Name, deadline)
		switch {
		case err != nil:
			c.Warnf("the sign-in to %s is kept, though the bundle no longer needs it: %v; run 'ccp mcp remove %s'",
				e.Name, err, e.Name)
		case revoked:
			c.Notef("The bundle no longer needs the sign-in to %s, so it is revoked.", e.Name)
		default:
			c.Notef("The bundle no longer needs the sign-in to %s, so it is deleted. It was not revoked, "+
				"so it lasts until it expires or you revoke it at its issuer.", e.Name)
		}
	}
}

// stillUses reports whether the user added a server too, or an agent still has a gate that sends its sign-in.
func (h *Host) stillUses(e serverlist.Entry, governed []clients.Agent) bool {
	if added, _ := (plugins.Store{Home: h.home}).Get(e.Name); added != nil {
		return true
	}
	for _, agent := range slices.Concat(governed, all.Detected(h.machine.Env, "")) {
		for _, found := range agent.Inspect(agent).Servers {
			if g, gated := found.Gate(); gated && g.Name == e.Name && g.Upstream.URL == e.URL && g.BearerEnv == "" {
				return true
			}
		}
	}
	return false
}
