package publisher

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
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

func token(it plan.Item) secret.Value { return secret.New(strings.TrimPrefix(it.Mark, "Bearer ")) }

// staged returns the entries that a claim paid for and that never reached the config.
func staged(agent clients.Agent) (items []plan.Item, pending bool) {
	path, err := agent.Config.StagedPath()
	if err != nil || !safefile.Exists(path) {
		return nil, false
	}
	items = rollout.IssuedItems(agent, path)
	isDummy := func(it plan.Item) bool { return contract.IsDummy(token(it).Reveal()) }
	return items, len(items) > 0 && !slices.ContainsFunc(items, isDummy)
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
	out := &Outcome{Record: in.recordOf(agent, items, info.ModTime())}
	if _, err := in.records().Put(out.Record); err != nil {
		return nil, err
	}
	if err := p.Apply(ctx); err != nil {
		return nil, err
	}
	out.Steps = p.Steps()
	return out, os.Remove(path)
}

// holdsTokens reports whether items are the entries with r's tokens.
func holdsTokens(r installs.Record, items []plan.Item) bool {
	return len(items) == len(r.Servers) && !slices.ContainsFunc(items, func(it plan.Item) bool {
		fingerprint := installs.Fingerprint(token(it))
		return !slices.ContainsFunc(r.Servers, func(s installs.Server) bool { return s.Fingerprint == fingerprint })
	})
}

// recordOf returns the install record of items. If the run died before it could save
// one, it makes one from the entries, which hold everything but the install's id.
func (in *Installer) recordOf(agent clients.Agent, items []plan.Item, written time.Time) installs.Record {
	known, _ := in.records().All()
	if i := slices.IndexFunc(known, func(r installs.Record) bool { return holdsTokens(r, items) }); i >= 0 {
		return known[i]
	}
	r := newRecord(agent, written)
	r.InstallID = "(id unknown)"
	for _, it := range items {
		s := agent.Spec().Dialect.Read(it.At[len(it.At)-1], clients.Map(it.Value))
		r.Servers = append(r.Servers, installs.Server{
			Name: s.Name, Role: token(it).TokenRole(), URL: s.URL, Fingerprint: installs.Fingerprint(s.Token()),
		})
	}
	return r
}
