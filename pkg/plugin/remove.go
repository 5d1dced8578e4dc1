package plugin

import (
	"context"
	"slices"

	"ccp/pkg/home/plugins"
	"ccp/pkg/plan"
)

// A Removal is a finished remove.
type Removal struct {
	Steps     []plan.Step
	Left      []string // the clients that still have it, and so keep its sign-in
	Added     bool     // false if there was only a sign-in, as to a bundle's server
	SignedOut bool
	Revoked   bool
}

// Remove takes an added server from the named clients, or from all. With its last
// entry go its record and its sign-in. It works with the server down.
func (m *Manager) Remove(ctx context.Context, name string, clientIDs []string) (*Removal, error) {
	if err := plugins.CheckName(name); err != nil {
		return nil, err
	}
	out, err := m.removeEntries(ctx, name, clientIDs)
	if err != nil || len(out.Left) > 0 {
		return out, err
	}
	switch {
	case m.signedIn(name):
		out.Revoked, err = m.SignIns.Logout(ctx, name)
		out.SignedOut = !m.signedIn(name)
		if err != nil {
			m.User.Warnf("%v", err)
		}
	case !out.Added:
		return nil, notAdded(name)
	}
	return out, nil
}

func (m *Manager) removeEntries(ctx context.Context, name string, clientIDs []string) (*Removal, error) {
	ledger, err := plan.Open(ctx, m.Home)
	if err != nil {
		return nil, err
	}
	defer ledger.Close()
	if err := m.Recover(ctx, ledger, nil); err != nil {
		return nil, err
	}
	m.ReclaimPlugin(ledger, name)
	p, err := ledger.Plan(plan.Of(plan.Plugin(name), clientIDs...), nil)
	if err == nil {
		err = p.Apply(ctx)
	}
	if err != nil {
		return nil, err
	}
	out := &Removal{Steps: p.Steps()}
	for _, r := range ledger.Owned(plan.Of(plan.Plugin(name))) {
		if !slices.Contains(out.Left, r.Client) {
			out.Left = append(out.Left, r.Client)
		}
	}
	if len(out.Left) == 0 {
		out.Added, err = m.store().Drop(name)
	}
	out.Added = out.Added || len(out.Steps) > 0
	return out, err
}
