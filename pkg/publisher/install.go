// Package publisher redeems a publisher's one-time code, and writes the two servers
// that it pays for into one agent's config. Start reading at [Installer.Install].
//
// Package contract holds what a publisher must send and be sent. Package site
// deploys through the installed servers.
package publisher

import (
	"context"
	"errors"
	"net/http"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/doctor"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/plan"
	"ccp/pkg/publisher/contract"
)

// A User answers questions and reads warnings.
type User interface {
	plan.Asker
	Choose(ctx context.Context, question, flag string, options []string) (string, error)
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
	Record   installs.Record
	Replaced []installs.Record
	Steps    []plan.Step
	Checks   []check.Result
	Reload   string // the publisher's own advice: untrusted text
}

// scope is the publisher's entries in one config: another profile has its own.
func scope(agent clients.Agent) plan.Scope {
	return func(s plan.Slot) bool { return s.Owner == plan.Publisher && s.File.Path == agent.Config.Path }
}

// DryRun returns what Install would do for each agent. It needs no code, starts no
// program and writes nothing.
func (in *Installer) DryRun(ctx context.Context, guide contract.Guide, agents []clients.Agent) ([]plan.Step, error) {
	var steps []plan.Step
	for _, agent := range agents {
		o, err := in.fetchOffer(ctx, guide, agent)
		if err != nil {
			return nil, err
		}
		more, err := plan.Preview(in.Home, scope(agent), o.items(contract.DummyClaim()))
		if err != nil {
			return nil, err
		}
		steps = append(steps, more...)
	}
	return steps, nil
}

// Install redeems code for agent, writes its config and verifies it. Everything
// that can fail is tried with dummy tokens before the code is sent. If the config
// was written there is an outcome, even beside an error.
func (in *Installer) Install(
	ctx context.Context, guide contract.Guide, agent clients.Agent, code secret.Value,
) (*Outcome, error) {
	if err := in.refuseSpent(code); err != nil {
		return nil, err
	}
	o, err := in.fetchOffer(ctx, guide, agent)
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

// unspent adds to an error that the code can still be used.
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

// redeem rehearses the write, sends the code and saves the tokens, all under the ledger's lock.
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
	claim, err := in.claim(ctx, o, code)
	if err != nil {
		p.Discard()
		if fault.CodeOf(err) != fault.Spent {
			err = unspent(err)
		}
		return nil, err
	}
	return in.save(context.WithoutCancel(ctx), p, o, claim)
}

// save writes a claim's tokens with the rehearsed plan. They exist nowhere else, so
// each step is tried even if the last one failed.
func (in *Installer) save(ctx context.Context, p *plan.Plan, o *offer, claim contract.Claim) (*Outcome, error) {
	out := &Outcome{Record: o.record(claim)}
	fillErr := p.Fill(o.items(claim))
	var err error
	out.Replaced, err = in.records().Put(out.Record)
	if err != nil {
		in.User.Warnf("the install could not be recorded: %v", err)
	}
	err = p.Apply(ctx)
	// After a failure, only the disk can say how far the tokens got.
	switch {
	case err == nil:
	case holdsTokens(out.Record, rollout.IssuedItems(o.agent, o.agent.Config.Path)):
		in.User.Warnf("the config is written, but a step after that failed: %v", err)
	case Unfinished(o.agent):
		return nil, unfinished(o.agent, err)
	default:
		p.Discard()
		_, _ = in.records().Drop(func(r installs.Record) bool { return r.InstallID == claim.InstallID })
		for _, old := range out.Replaced {
			_, _ = in.records().Put(old) // the config still has its tokens
		}
		return nil, fault.Failed.
			Errorf("the code was redeemed, but its tokens could not be saved: %v", errors.Join(fillErr, err)).
			Hint("have the operator revoke install %s and send a new code", claim.InstallID)
	}
	out.Steps = p.Steps()
	return out, nil
}

func (in *Installer) records() installs.Store { return installs.Store{Home: in.Home} }

// rehearse goes as far as a staged file with dummy tokens.
func (in *Installer) rehearse(ctx context.Context, ledger *plan.Ledger, o *offer) (*plan.Plan, error) {
	if _, err := in.records().All(); err != nil && !errors.Is(err, safefile.ErrCorrupt) {
		return nil, err
	}
	if _, pending := staged(o.agent); pending {
		return nil, fault.Failed.Errorf("another install for %s is unfinished", o.agent.Spec().Label).
			Hint("run this again to finish it")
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

// verify runs doctor's checks on the new entries as they stand in the config.
func (in *Installer) verify(ctx context.Context, agent clients.Agent, out *Outcome, probes [][]string) error {
	written := doctor.Written{Records: []installs.Record{out.Record}, Probes: probes, NoProbe: in.NoProbe}
	for _, s := range out.Record.Servers {
		written.Names = append(written.Names, s.Name)
	}
	dialer := mcpconn.Dialer{Env: in.Env, Transport: in.Transport}
	out.Checks = append(out.Checks, doctor.Verify(ctx, dialer, agent, written)...)
	if r, failed := check.FirstFailure(out.Checks); failed {
		return fault.Drifted.Errorf("the config is written, but a check failed: %s", r.Detail).
			Hint("the config is kept and no new code is needed")
	}
	return nil
}
