package install

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home/installs"
	"ccp/pkg/plan"
	"ccp/pkg/publisher/contract"
)

func unfinished(agent clients.Agent, err error) error {
	path, _ := agent.Config.StagedPath()
	return fault.Failed.Errorf("the code was redeemed, but the config could not be written: %w", err).
		Hint("the tokens are safe in %s; fix the cause and run the same command again: no new code is needed", path)
}

func token(it plan.Item) string { return strings.TrimPrefix(it.Mark, "Bearer ") }

// staged returns the entries that a claim paid for and that never reached the config.
func staged(agent clients.Agent) (items []plan.Item, pending bool) {
	path, err := agent.Config.StagedPath()
	if err != nil || !clients.Exists(path) {
		return nil, false
	}
	items = rollout.IssuedItems(agent, path)
	return items, len(items) > 0 && !slices.ContainsFunc(items, func(it plan.Item) bool { return contract.IsDummy(token(it)) })
}

// Unfinished reports whether Resume has work to do for agent.
func Unfinished(agent clients.Agent) bool {
	_, pending := staged(agent)
	return pending
}

// Resume finishes an install whose code was redeemed but whose write failed. It
// needs no code and no guide, and keeps what has changed in the config since.
func (in *Installer) Resume(ctx context.Context, agent clients.Agent) (*Outcome, error) {
	out, err := in.finish(ctx, agent)
	if err != nil {
		return nil, unfinished(agent, err)
	}
	return out, in.verify(ctx, agent, out, nil)
}

func (in *Installer) finish(ctx context.Context, agent clients.Agent) (*Outcome, error) {
	ledger, err := plan.Open(ctx, in.Home)
	if err != nil {
		return nil, err
	}
	defer ledger.Close()
	path, _ := agent.Config.StagedPath()
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	items, _ := staged(agent)
	p, err := ledger.Plan(scope(agent), items)
	if err != nil {
		return nil, err
	}
	if err := p.Consent(ctx, in.Env, in.User); err != nil {
		return nil, err
	}
	out := &Outcome{Grant: in.recall(agent, items, info.ModTime())}
	if _, err := in.Grants().Put(out.Grant); err != nil {
		return nil, err
	}
	if err := p.Apply(ctx); err != nil {
		return nil, err
	}
	out.Steps = p.Steps()
	return out, os.Remove(path)
}

// holds reports whether items are the entries with g's tokens.
func holds(g installs.Record, items []plan.Item) bool {
	return len(items) == len(g.Servers) && !slices.ContainsFunc(items, func(it plan.Item) bool {
		return !slices.ContainsFunc(g.Servers, func(s installs.Server) bool { return s.Fingerprint == installs.Fingerprint(secret.New(token(it))) })
	})
}

// recall returns the grant that items belong to. If the run died before it could
// record one, the entries themselves tell all but the install's id.
func (in *Installer) recall(agent clients.Agent, items []plan.Item, written time.Time) installs.Record {
	known, _ := in.Grants().All()
	if i := slices.IndexFunc(known, func(g installs.Record) bool { return holds(g, items) }); i >= 0 {
		return known[i]
	}
	g := newGrant(agent, written)
	g.InstallID = "(id unknown)"
	for _, it := range items {
		s := agent.Spec().Dialect.Read(it.At[len(it.At)-1], clients.Map(it.Value))
		g.Servers = append(g.Servers, installs.Server{Name: s.Name, Role: secret.New(token(it)).TokenRole(), URL: s.URL, Fingerprint: installs.Fingerprint(s.Token())})
	}
	return g
}
