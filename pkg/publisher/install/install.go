// Package install redeems a publisher's one-time code for an agent, and takes
// away again what ccp has written.
package install

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home/installs"
	"ccp/pkg/plan"
	"ccp/pkg/plan/splice"
	"ccp/pkg/publisher/contract"
)

// A User answers questions and reads warnings.
type User interface {
	plan.Asker
	Warnf(format string, args ...any)
}

// An Installer works on one user's machine.
type Installer struct {
	Env       host.Env
	Home      string // CCP_HOME
	User      User
	Transport http.RoundTripper // nil for the real network
	NoProbe   bool              // start no agent program

	claimTimeout time.Duration
}

// An Outcome is a finished install.
type Outcome struct {
	Grant    installs.Record
	Replaced []installs.Record
	Steps    []plan.Step
	Checks   []check.Result
	Reload   string // the publisher's own advice: untrusted text
}

// An offer is a manifest, as it applies to one agent.
type offer struct {
	agent    clients.Agent
	guide    contract.Guide
	manifest *contract.Manifest
	entry    contract.Client
	servers  []clients.Server // in the manifest's order, with no tokens
}

// Serves reports whether a publisher's code can serve an agent.
func Serves(agent clients.Agent) bool { return slices.Contains(contract.ClientIDs(), agent.ID()) }

func (in *Installer) offer(ctx context.Context, guide contract.Guide, agent clients.Agent) (*offer, error) {
	if !Serves(agent) {
		return nil, fault.Usage.Errorf("a publisher's code cannot serve %s", agent.Spec().Label).
			Hint("pass --client with one of: %s; no code was used", strings.Join(contract.ClientIDs(), ", "))
	}
	m, err := in.fetchManifest(ctx, guide)
	if err != nil {
		return nil, err
	}
	o := &offer{agent: agent, guide: guide, manifest: m, entry: m.Client(agent.ID())}
	var roles []clients.Role
	for _, s := range m.Servers {
		roles = append(roles, clients.Role{Name: s.Name, URL: s.URL, Placeholder: s.Placeholder})
	}
	var notes []string
	if o.servers, notes, err = agent.Spec().Dialect.ParseTemplate(splice.Format(o.entry.Format), o.entry.Template, roles); err != nil {
		return nil, err
	}
	for i, s := range m.Servers {
		o.servers[i].Timeout = s.ToolTimeout
	}
	for _, note := range notes {
		in.User.Warnf("%s", note)
	}
	return o, nil
}

func (o *offer) items(tokens contract.Claim) []plan.Item {
	servers := slices.Clone(o.servers)
	for i, s := range o.manifest.Servers {
		servers[i] = servers[i].WithToken(tokens.Tokens[s.Role])
	}
	return o.agent.ServerItems(plan.Publisher, servers...)
}

func (o *offer) grant(tokens contract.Claim) installs.Record {
	g := newGrant(o.agent, time.Now())
	g.InstallID = tokens.InstallID
	if o.guide.Loopback() {
		g.Guide = o.guide.Origin()
	}
	for _, s := range o.manifest.Servers {
		g.Servers = append(g.Servers, installs.Server{
			Name: s.Name, Role: s.Role, URL: s.URL, Fingerprint: installs.Fingerprint(tokens.Tokens[s.Role]),
			Tools: s.ExpectedTools, FirstCall: s.FirstCall,
		})
	}
	return g
}

func newGrant(agent clients.Agent, issued time.Time) installs.Record {
	return installs.Record{Agent: agent.Ref(), Config: agent.Config.Path, Expires: issued.Add(contract.TokenLifetime).UTC().Truncate(time.Second)}
}

// scope is the publisher's entries in one config: another profile has its own.
func scope(agent clients.Agent) plan.Scope {
	return func(s plan.Slot) bool { return s.Owner == plan.Publisher && s.File.Path == agent.Config.Path }
}

// DryRun returns what Install would do. It needs no code, starts no program and
// writes nothing.
func (in *Installer) DryRun(ctx context.Context, guide contract.Guide, agent clients.Agent) ([]plan.Step, error) {
	o, err := in.offer(ctx, guide, agent)
	if err != nil {
		return nil, err
	}
	return in.preview(scope(agent), o.items(contract.DummyClaim()))
}

func (in *Installer) preview(scope plan.Scope, items []plan.Item) ([]plan.Step, error) {
	ledger, err := plan.Read(in.Home)
	if err != nil {
		return nil, err
	}
	p, err := ledger.Plan(scope, items)
	if err != nil {
		return nil, err
	}
	return p.Steps(), nil
}

// DryRunEnrolment returns how an invite would register the hook with the named
// agents, or with all. It contacts nobody and writes nothing.
func (in *Installer) DryRunEnrolment(clientIDs []string) ([]plan.Step, error) {
	m := rollout.Machine{Env: in.Env, Home: in.Home}
	choice, err := m.Choose(clientIDs, len(clientIDs) == 0)
	if err != nil {
		return nil, err
	}
	var items []plan.Item
	for _, agent := range choice.Agents {
		own, err := agent.HookItems(agent, m.Hook())
		if err != nil {
			return nil, err
		}
		items = append(items, own...)
	}
	return in.preview(func(plan.Slot) bool { return false }, items)
}

// Install redeems code for agent, writes its config and verifies it. Everything
// that can fail is tried with dummy tokens before the code is sent. If the config
// was written there is an outcome, even beside an error.
func (in *Installer) Install(ctx context.Context, guide contract.Guide, agent clients.Agent, code secret.Value) (*Outcome, error) {
	if err := in.refuseSpent(code); err != nil {
		return nil, err
	}
	o, err := in.offer(ctx, guide, agent)
	if err != nil {
		return nil, unspent(err)
	}
	detected, err := in.detect(ctx, o)
	if err != nil {
		return nil, unspent(err)
	}
	out, err := in.redeem(ctx, o, code)
	if err != nil {
		return nil, err
	}
	out.Checks, out.Reload = detected, o.entry.Reload
	return out, in.verify(ctx, agent, out, o.entry.Verify)
}

func unspent(err error) error {
	return fault.CodeOf(err).Wrap(err).Hint("the code was not used, and still works")
}

// detect makes sure that the agent's program runs.
func (in *Installer) detect(ctx context.Context, o *offer) ([]check.Result, error) {
	if in.NoProbe {
		return nil, nil
	}
	const hint = "install it or put it on PATH, or pass --no-probe to write its config without it"
	label := o.agent.Spec().Label
	if !o.agent.OnPath() {
		return nil, fault.Usage.Errorf("%s is not installed: there is no %s on PATH", label, o.agent.ID()).Hint(hint)
	}
	results := (&clients.Runner{Agent: o.agent}).RunListed(ctx, o.entry.Detect, nil)
	if r, failed := check.FirstFailure(results); failed {
		return nil, fault.Usage.Errorf("%s does not run: %s: %s", label, r.Detail, r.Said).Hint(hint)
	}
	return results, nil
}

func (in *Installer) redeem(ctx context.Context, o *offer, code secret.Value) (*Outcome, error) {
	ledger, err := plan.Open(ctx, in.Home)
	if err != nil {
		return nil, unspent(err)
	}
	defer ledger.Close()
	p, err := in.rehearse(ctx, ledger, o)
	if err != nil {
		return nil, unspent(err)
	}
	tokens, err := in.claim(ctx, o.manifest, code, o.agent.ID())
	if err != nil {
		p.Discard()
		if fault.CodeOf(err) != fault.Spent {
			err = unspent(err)
		}
		return nil, err
	}
	// The tokens exist nowhere else, so each step is tried whatever the last did,
	// and an interrupt waits for them.
	out := &Outcome{Grant: o.grant(tokens)}
	fillErr := p.Fill(o.items(tokens))
	if out.Replaced, err = in.Grants().Put(out.Grant); err != nil {
		in.User.Warnf("the install could not be recorded: %v", err)
	}
	// After a failure, only the disk can say how far the tokens got.
	switch err := p.Apply(context.WithoutCancel(ctx)); {
	case err == nil:
	case holds(out.Grant, rollout.IssuedItems(o.agent, o.agent.Config.Path)):
		in.User.Warnf("the config is written, but a step after that failed: %v", err)
	case Unfinished(o.agent):
		return nil, unfinished(o.agent, err)
	default:
		p.Discard()
		_, _ = in.Grants().Drop(func(g installs.Record) bool { return g.InstallID == tokens.InstallID })
		for _, old := range out.Replaced {
			_, _ = in.Grants().Put(old) // the config still has its tokens
		}
		return nil, fault.Failed.Errorf("the code was redeemed, but its tokens could not be saved: %v", errors.Join(fillErr, err)).
			Hint("have the operator revoke install %s and send a new code", tokens.InstallID)
	}
	out.Steps = p.Steps()
	return out, nil
}

// Grants returns the record of what has been installed.
func (in *Installer) Grants() installs.Store { return installs.Store{Home: in.Home} }

// rehearse goes as far as a staged file with dummy tokens.
func (in *Installer) rehearse(ctx context.Context, ledger *plan.Ledger, o *offer) (*plan.Plan, error) {
	if _, err := in.Grants().All(); err != nil && !errors.Is(err, safefile.ErrCorrupt) {
		return nil, err
	}
	if _, pending := staged(o.agent); pending {
		return nil, fault.Failed.Errorf("another install for %s is unfinished", o.agent.Spec().Label).Hint("run this again to finish it")
	}
	p, err := ledger.Plan(scope(o.agent), o.items(contract.DummyClaim()))
	if err != nil {
		return nil, err
	}
	if err := p.Consent(ctx, in.Env, in.User); err != nil {
		return nil, err
	}
	return p, p.Rehearse(ctx)
}
