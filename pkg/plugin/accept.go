package plugin

import (
	"cmp"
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

// A Review is how a server differs from its pins, and what became of that.
type Review struct {
	Changes  []pin.Change `json:"changes"`
	Accepted bool         `json:"accepted"`         // the changes are now pinned
	Hidden   []string     `json:"hidden,omitempty"` // tools that the catalog does not name
}

func (m *Manager) review(ctx context.Context, name string, changes []pin.Change) error {
	if len(changes) == 0 {
		return nil
	}
	m.Show(changes)
	return m.User.Confirm(ctx, "Accept %s to %s?", ui.Count(len(changes), "change"), name)
}

// Accept shows how an added server differs from its pins, asks, and pins exactly
// what it showed. It changes neither scopes nor the allowed tools. Once the server was
// read there is a review, even beside an error, such as a refusal of what the catalog or a policy rules out.
func (m *Manager) Accept(ctx context.Context, name string) (*Review, error) {
	g, err := enforce.Load(ctx, m.Env, nil)
	if err != nil {
		return nil, err
	}
	policyPins := g.Layers().Pins(name)
	r, err := m.store().Get(name)
	switch {
	case err != nil:
		return nil, err
	case r == nil && len(policyPins) > 0:
		return nil, enforce.Unpinned(policyPins[0], name, name+" is pinned")
	case r == nil:
		return nil, notAdded(name)
	}
	offer, err := m.read(ctx, r.Name, r.URL)
	if err != nil {
		return nil, err
	}
	c := compare(*r, offer)
	withheld := dropWithheld(&c.pinnable, policyPins, *r)
	out := &Review{Changes: append([]pin.Change{}, r.Pinned.Changes(c.pinnable)...), Hidden: c.unnamed}
	if err := m.review(ctx, name, out.Changes); err != nil {
		return out, err
	}
	if len(out.Changes) > 0 {
		if err := m.repin(ctx, *r, out.Changes, c.pinnable); err != nil {
			return out, err
		}
		out.Accepted = true
	}
	return out, cmp.Or(c.refusal, withheld)
}

// dropWithheld takes out what a policy's pins withhold, and returns the reason for one.
func dropWithheld(d *pin.Definitions, policyPins []*policy.Pins, r plugins.Record) error {
	set := d.Set()
	refusal := enforce.WithheldInstructions(policyPins, r.Name, set.Instructions)
	if refusal != nil {
		d.Instructions = ""
	}
	for _, tool := range slices.Sorted(maps.Keys(set.Tools)) {
		if err := enforce.Withheld(policyPins, r.Name, tool, set.Tools[tool]); err != nil {
			delete(d.Tools, tool)
			if r.Ruling(tool).Action != policy.Deny {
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
		return fault.Failed.Errorf("%s was changed by another ccp meanwhile, so nothing was accepted", r.Name).
			Hint("run this again")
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
