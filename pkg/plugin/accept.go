package plugin

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/enforce"
	"ccp/pkg/home/plugins"
	"ccp/pkg/plan"
	"ccp/pkg/policy"
	"ccp/pkg/policy/pin"
)

// An Accepted is a finished review.
type Accepted struct {
	Changes []pin.Change // that are now pinned
	Unnamed []string     // tools that stay hidden, since the catalog does not name them
}

func (m *Manager) review(ctx context.Context, name string, changes []pin.Change) error {
	if len(changes) == 0 {
		return nil
	}
	m.Show(changes)
	return m.User.Confirm(ctx, "Accept %s to %s?", ui.Count(len(changes), "change"), name)
}

// Accept shows how an added server differs from its pins, asks, and pins exactly
// what it showed. It changes neither scopes nor the allowlist, and what the catalog
// or a policy's pins rule out is a refusal beside the result.
func (m *Manager) Accept(ctx context.Context, name string) (*Accepted, error) {
	g, err := enforce.Load(ctx, m.Env, nil)
	if err != nil {
		return nil, err
	}
	fixed := g.Layers().Pins(name)
	r, err := m.store().Get(name)
	switch {
	case err != nil:
		return nil, err
	case r == nil && len(fixed) > 0:
		return nil, enforce.Unpinned(fixed[0], name, name+" is pinned")
	case r == nil:
		return nil, fault.Usage.Errorf("no server named %s was added", name).Hint("'ccp status' lists those that were")
	}
	offer, err := m.read(ctx, r.Name, r.URL)
	if err != nil {
		return nil, err
	}
	s := sortOffer(*r, offer)
	refusal := dropFixed(&s.pinnable, fixed, *r)
	if err := s.refusal(); err != nil {
		refusal = err
	}
	changes := r.Pinned.Changes(s.pinnable)
	if err := m.review(ctx, name, changes); err != nil {
		return nil, err
	}
	if len(changes) > 0 {
		if err := m.repin(ctx, *r, changes, s.pinnable); err != nil {
			return nil, err
		}
	}
	return &Accepted{changes, s.unnamed}, refusal
}

// dropFixed takes out what a policy's pins withhold, and returns the reason for one.
func dropFixed(d *pin.Definitions, fixed []*policy.Pins, r plugins.Record) error {
	set := d.Set()
	refusal := enforce.WithheldInstructions(fixed, r.Name, set.Instructions)
	if refusal != nil {
		d.Instructions = ""
	}
	for _, tool := range slices.Sorted(maps.Keys(set.Tools)) {
		if err := enforce.Withheld(fixed, r.Name, tool, set.Tools[tool]); err != nil {
			if delete(d.Tools, tool); r.Ruling(tool).Action != policy.Deny {
				refusal = err
			}
		}
	}
	return refusal
}

func (m *Manager) repin(ctx context.Context, r plugins.Record, changes []pin.Change, shown pin.Definitions) error {
	ledger, err := plan.Open(ctx, m.Home)
	if err != nil {
		return err
	}
	defer ledger.Close()
	if now, err := m.store().Get(r.Name); err != nil || !reflect.DeepEqual(now, &r) {
		return fault.Failed.Errorf("%s was changed by another ccp meanwhile, so nothing was accepted", r.Name).Hint("run this again")
	}
	for _, c := range changes {
		if c.Tool == "" {
			r.Pinned.Instructions = shown.Instructions
		} else {
			r.Pinned.Tools[c.Tool] = shown.Tools[c.Tool]
		}
	}
	return m.store().Put(r)
}
