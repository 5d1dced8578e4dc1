package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/ui"
	"ccp/pkg/doctor"
	"ccp/pkg/home/plugins"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/plan"
	"ccp/pkg/policy"
	"ccp/pkg/policy/pin"
)

// An Outcome is an added server.
type Outcome struct {
	Record plugins.Record
	Steps  []plan.Step
	Tools  map[policy.Action][]string // what the server lists, by what the gate does with it
	Checks []check.Result
}

func (m *Manager) plan(ledger *plan.Ledger, r plugins.Record, agents []clients.Agent) (*plan.Plan, error) {
	m.ReclaimPlugin(ledger, r.Name)
	var items []plan.Item
	for _, agent := range agents {
		m.SharePlugin(ledger, agent, r.Name, r.URL)
		item := m.PluginItem(agent, r.Name, r.URL)
		taken := ledger.Owned(func(s plan.Slot) bool {
			return s.Owner != item.Owner && s.File.Path == item.File.Path && slices.Equal(s.At, item.At)
		})
		if len(taken) > 0 {
			return nil, fault.Usage.Errorf("%s already has a server named %s, from the %s",
				agent.Spec().Label, r.Name, taken[0].Owner).
				Hint("use that one, or add this under another name with --url")
		}
		items = append(items, item)
	}
	return ledger.Plan(func(s plan.Slot) bool {
		holdsSlot := func(a clients.Agent) bool { return a.Config.Path == s.File.Path }
		return s.Owner == plan.Plugin(r.Name) && slices.ContainsFunc(agents, holdsSlot)
	}, items)
}

// earlier returns the record that r would replace, if there is one.
func (m *Manager) earlier(r plugins.Record) (*plugins.Record, error) {
	old, err := m.store().Get(r.Name)
	if old != nil && (old.URL != r.URL || old.Catalog != "" && r.Catalog == "") {
		return nil, fault.Usage.Errorf("%s is already added, with another URL or from a catalog", r.Name).
			Hint("run 'ccp mcp remove %s' first", r.Name)
	}
	return old, err
}

// checkAdd refuses a record that cannot be added, and warns if it takes back what an earlier
// add allowed. It returns the earlier record, if there is one.
func (m *Manager) checkAdd(r plugins.Record, agents []clients.Agent) (*plugins.Record, error) {
	old, err := m.earlier(r)
	if err != nil {
		return nil, err
	}
	if err := m.CheckRulesNotLost(); err != nil {
		return nil, err
	}
	if err := checkUnshadowed(r.Name, agents); err != nil {
		return nil, err
	}
	// Without a catalog, --write only chooses the scopes of a sign-in.
	if old != nil && old.Write && !r.Write && (r.Catalog != "" || old.Auth == plugins.OAuth) {
		m.User.Warnf("%s was added with --write, and this makes it read-only in every agent; "+
			"pass --write to keep the tools that write", r.Name)
	}
	return old, nil
}

// checkUnshadowed refuses a name for which an agent would use an entry in another file, and not ccp's.
func checkUnshadowed(name string, agents []clients.Agent) error {
	for _, agent := range agents {
		for _, f := range agent.Inspect(agent).Servers {
			usersOwn := f.File == agent.UsersConfig() && f.File != agent.Config.Path
			if f.Name == name && (inProject(f) || usersOwn) {
				return fault.Usage.Errorf("%s has a %s entry named %s in %s, which it would use in place of ccp's",
					agent.Spec().Label, f.Scope, name, f.File).
					Hint("%s, then run this again; or add this under another name with --url", removalStep(agent, f))
			}
		}
	}
	return nil
}

func inProject(f *clients.Found) bool { return f.Scope == clients.Local || f.Scope == clients.Project }

func removalStep(agent clients.Agent, f *clients.Found) string {
	command := agent.Spec().Reach.Remove
	if command == "" || plugins.CheckName(f.Name) != nil {
		return "remove its entry from " + f.File
	}
	return "run '" + strings.NewReplacer("NAME", f.Name, "SCOPE", string(f.Scope)).Replace(command) + "'"
}

// DryRun returns what Add would write. It contacts nothing and writes nothing.
func (m *Manager) DryRun(r plugins.Record, agents []clients.Agent) ([]plan.Step, error) {
	if _, err := m.checkAdd(r, agents); err != nil {
		return nil, err
	}
	ledger, err := plan.Read(m.Home)
	if err != nil {
		return nil, err
	}
	p, err := m.plan(ledger, r, agents)
	if err != nil {
		return nil, err
	}
	return p.Steps(), nil
}

// Add signs in to r's server, holds it to its catalog, pins it and gives it to the
// agents. If the entries were written there is an outcome, even beside an error.
// Otherwise a sign-in that it made is undone.
func (m *Manager) Add(ctx context.Context, r plugins.Record, l Login, agents []clients.Agent) (*Outcome, error) {
	old, err := m.checkAdd(r, agents)
	if err != nil {
		return nil, err
	}
	if err := m.consent(ctx, r); err != nil {
		return nil, err
	}
	var agreed []plan.Step
	err = m.withPlan(ctx, r, agents, func(p *plan.Plan) error {
		agreed = p.Steps()
		if err := p.Consent(ctx, m.Env, m.User); err != nil {
			return err
		}
		defer p.Discard()
		return p.Rehearse(ctx)
	})
	if err != nil {
		return nil, err
	}
	out := &Outcome{Record: r}
	signedIn, err := m.signInAndPin(ctx, out, old, l)
	if err == nil {
		// The ledger was unlocked meanwhile, since a sign-in can take minutes.
		err = m.withPlan(ctx, r, agents, func(p *plan.Plan) error { return m.apply(ctx, p, agreed, out) })
	}
	if err != nil && out.Steps == nil {
		return nil, m.undoSignIn(ctx, r.Name, signedIn, old != nil, err)
	} else if err != nil {
		return out, err
	}
	return out, m.verify(ctx, out, agents)
}

func (m *Manager) consent(ctx context.Context, r plugins.Record) error {
	u, err := httpx.ParseSecureURL("the server's URL", strings.TrimSpace(r.URL))
	if err != nil {
		return err
	}
	access := ""
	if len(r.Scopes) > 0 {
		access = ", with the scopes " + strings.Join(r.Scopes, " ")
	}
	return m.User.Confirm(ctx, "Let your agents use %s at %s%s?", r.Name, httpx.Origin(u), access)
}

// withPlan calls use with the plan for adding r, while the ledger is locked.
func (m *Manager) withPlan(
	ctx context.Context, r plugins.Record, agents []clients.Agent, use func(*plan.Plan) error,
) error {
	ledger, err := plan.Open(ctx, m.Home)
	if err != nil {
		return err
	}
	defer ledger.Close()
	if err := m.Recover(ctx, ledger, agents); err != nil {
		return err
	}
	p, err := m.plan(ledger, r, agents)
	if err != nil {
		return err
	}
	return use(p)
}

// apply asks again if the plan is no longer the agreed one. It writes the gate's program and the record
// before the entries that need them.
func (m *Manager) apply(ctx context.Context, p *plan.Plan, agreed []plan.Step, out *Outcome) error {
	if !slices.EqualFunc(p.Steps(), agreed, func(a, b plan.Step) bool { return a.Action == b.Action }) {
		if err := p.Consent(ctx, m.Env, m.User); err != nil {
			return err
		}
	}
	if _, err := m.earlier(out.Record); err != nil {
		return err
	}
	if err := m.PlaceProgram(); err != nil {
		return fmt.Errorf("copy ccp to %s: %w", m.Hook().Program, err)
	}
	if err := m.store().Put(out.Record); err != nil {
		return err
	}
	out.Steps = []plan.Step{}
	if err := p.Apply(context.WithoutCancel(ctx)); err != nil {
		return fault.Failed.Wrap(err).
			Hint("the sign-in is kept: run this again to finish, or 'ccp mcp remove %s' to undo it", out.Record.Name)
	}
	out.Steps = p.Steps()
	return nil
}

// undoSignIn takes back the sign-in of an add that failed, if it made one, and returns the failure.
func (m *Manager) undoSignIn(ctx context.Context, name string, signedIn, added bool, cause error) error {
	failure := fault.CodeOf(cause).Wrap(cause)
	if !signedIn {
		return failure.Hint("nothing was written")
	}
	if added {
		failure = failure.Hint("%s stays as it was added; run 'ccp mcp login %[1]s' to sign in to it again", name)
	}
	revoked, err := m.SignIns.Logout(context.WithoutCancel(ctx), name)
	switch {
	case err != nil:
		m.User.Warnf("the new sign-in could not be undone in full: %v", err)
	case revoked:
		return failure.Hint("nothing was written, and the new token is revoked")
	}
	return failure.Hint("nothing was written, and the new token was not kept")
}

// signInAndPin completes out's record from the server, and reports whether it signed in.
func (m *Manager) signInAndPin(ctx context.Context, out *Outcome, old *plugins.Record, l Login) (bool, error) {
	r := &out.Record
	switch {
	case l.namesOAuth() && r.Catalog == "":
		r.Auth = plugins.OAuth
	case r.Auth == "" && old != nil:
		r.Auth = old.Auth
	case r.Auth == "":
		kind, err := signin.Discover(ctx, m.gateDialer().Transport, r.URL)
		if err != nil {
			return false, err
		}
		r.Auth = plugins.Auth(kind)
	}
	status, err := m.SignIns.Status(r.Name)
	valid := err == nil && status.URL == r.URL && !status.Expired()
	sameAccess := old != nil && old.Auth == r.Auth && old.Write == r.Write && slices.Equal(old.Scopes, r.Scopes)
	reuse := r.Auth == plugins.NoAuth || valid && sameAccess && !l.namesOAuth() && !l.Token
	var offer pin.Definitions
	if reuse || old != nil { // a refusal now does not cost the sign-in that works
		offer, err = m.read(ctx, r.Name, r.URL)
		if e, ok := errors.AsType[*mcpconn.Error](err); ok && e.Stage == mcpconn.Auth && r.Auth != plugins.NoAuth {
			reuse = false
		} else if err := cmp.Or(err, compare(*r, offer).refusal); err != nil {
			return false, err
		}
	}
	if !reuse {
		l.URL, l.Scopes, l.Resource, l.Token = r.URL, r.Scopes, r.Resource, r.Auth == plugins.Token
		if _, err := m.signIn(ctx, l); err != nil {
			return false, err
		}
		offer, err = m.read(ctx, r.Name, r.URL)
		if err != nil {
			return true, err
		}
	}
	return !reuse, m.pin(ctx, out, old, offer)
}

func (m *Manager) pin(ctx context.Context, out *Outcome, old *plugins.Record, offer pin.Definitions) error {
	r := &out.Record
	c := compare(*r, offer)
	if c.refusal != nil {
		return c.refusal
	}
	r.Pinned = c.pinnable
	if old != nil { // adding again is no way around a review
		if err := m.review(ctx, r.Name, old.Pinned.Changes(r.Pinned)); err != nil {
			return err
		}
	}
	var absent []string
	for _, p := range r.Tools {
		if offer.Tools[p.ID] == nil && r.Ruling(p.ID).Action != policy.Deny {
			absent = append(absent, p.ID)
		}
	}
	if len(absent) > 0 {
		m.User.Warnf("the catalog names %s, which the server does not list", ui.Some(absent, 5))
	}
	out.Tools = map[policy.Action][]string{}
	for _, name := range slices.Sorted(maps.Keys(offer.Tools)) {
		action := r.Ruling(name).Action
		out.Tools[action] = append(out.Tools[action], name)
	}
	return nil
}

func (m *Manager) verify(ctx context.Context, out *Outcome, agents []clients.Agent) error {
	written := doctor.Written{Names: []string{out.Record.Name}, NoProbe: m.NoProbe}
	for _, agent := range agents {
		out.Checks = append(out.Checks, doctor.Verify(ctx, m.Dialer, agent, written)...)
	}
	if r, failed := check.FirstFailure(out.Checks); failed {
		return fault.Drifted.Errorf("%s is added, but a check failed: %s", out.Record.Name, r.Detail).
			Hint("the entries are kept; 'ccp doctor' checks again")
	}
	return nil
}
