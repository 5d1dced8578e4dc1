// Package doctor answers why an agent cannot see its tools, and makes the repairs
// that are safe.
package doctor

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/check"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/plan"
)

// A Doctor examines one user's machine.
type Doctor struct {
	rollout.Machine
	Dialer  mcpconn.Dialer
	Clients []string // the agents to check; none for all that are here
	Profile string
	Timeout time.Duration // for all servers together
	Probe   bool
	Stdio   bool
	// Governance checks the machine's enrolment, and Pull repairs its bundle.
	Governance func(context.Context, []clients.Agent) []check.Result
	Pull       func(context.Context) error
	// Progress is given results as they arrive, on any goroutine.
	Progress func(...check.Result)
}

// A patient is an agent to check.
type patient struct {
	clients.Agent
	governed bool
	hookOnly bool // it is not where this environment puts the agent
}

// patients returns the agents as this environment finds them, and those that ccp
// set up under a profile or governs elsewhere.
func (d *Doctor) patients(grants []installs.Record) ([]patient, error) {
	ids := d.Clients
	if len(ids) == 0 {
		ids = all.IDs()
	}
	var list []patient
	add := func(p patient) *patient {
		i := slices.IndexFunc(list, func(o patient) bool { return o.ID() == p.ID() && o.Config.Path == p.Config.Path })
		if i < 0 {
			i, list = len(list), append(list, p)
		}
		return &list[i]
	}
	for _, id := range ids {
		c, err := all.Get(id)
		if err != nil {
			return nil, err
		}
		if d.Profile != "" && !c.Spec().Profiles && len(d.Clients) == 0 {
			continue
		}
		agent, err := clients.Find(c, d.Env, d.Profile)
		if err != nil {
			return nil, err
		}
		moved := slices.ContainsFunc(c.Spec().Vars, func(key string) bool { return d.Env.Get(key) != "" })
		if len(d.Clients) > 0 || agent.Detected() || moved || slices.ContainsFunc(grants, func(g installs.Record) bool { return g.Agent.Client == id }) {
			add(patient{Agent: agent})
		}
	}
	for _, g := range grants {
		if agent, err := all.Resolve(d.Env, g.Agent); err == nil && g.Agent.Profile != "" && slices.Contains(ids, agent.ID()) {
			add(patient{Agent: agent})
		}
	}
	choice, err := d.Choose(nil, false)
	if err != nil {
		return nil, err
	}
	for _, agent := range choice.Agents {
		if slices.Contains(ids, agent.ID()) {
			add(patient{Agent: agent, hookOnly: true}).governed = true
		}
	}
	return list, nil
}

// Run makes every check side by side, and returns the results in layer order. It
// changes nothing itself.
func (d *Doctor) Run(ctx context.Context) ([]check.Result, error) {
	var general []check.Result
	grants, err := installs.Store{Home: d.Home}.All()
	if err != nil {
		general = append(general, check.Config.Is(check.Warn, "ccp's record of its installs cannot be read, so expiry and expected tools are not checked: %v", err).
			Do("run 'ccp install' with a new code"))
	}
	ledger, err := plan.Read(d.Home)
	if err != nil {
		return nil, err
	}
	if ledger.Damaged {
		general = append(general, check.Config.Is(check.Warn, "ccp's ledger in %s is damaged", d.Home).Do("run 'ccp pull' or 'ccp uninstall', which start a new one"))
	}
	patients, err := d.patients(grants)
	if err != nil {
		return nil, err
	}
	if len(patients) == 0 {
		general = append(general, check.Client.Is(check.Warn, "no agent was found for this user").Do("install one of: %s", strings.Join(all.IDs(), ", ")))
	}
	layers, results := d.policy(ctx, patients)
	general = append(general, results...)
	d.Progress(general...)

	checker := Checker{Policy: layers, Dialer: d.Dialer, Grants: grants, Deadline: time.Now().Add(d.Timeout), Probe: d.Probe, Stdio: d.Stdio, Progress: d.Progress}
	sections := make([][]check.Result, len(patients)+1)
	var governed []clients.Agent
	var wg sync.WaitGroup
	for i, p := range patients {
		if p.governed {
			governed = append(governed, p.Agent)
		}
		wg.Go(func() { sections[i] = d.examine(ctx, &checker, ledger, p) })
	}
	wg.Go(func() {
		ctx, cancel := context.WithDeadline(ctx, checker.Deadline)
		defer cancel()
		sections[len(patients)] = d.Governance(ctx, governed)
		d.Progress(sections[len(patients)]...)
	})
	wg.Wait()
	results = slices.Concat(general, slices.Concat(sections...))
	check.Sort(results)
	return results, ctx.Err()
}

func (d *Doctor) examine(ctx context.Context, checker *Checker, ledger *plan.Ledger, p patient) []check.Result {
	var servers []check.Result
	if !p.hookOnly {
		servers = checker.Agent(ctx, p.Agent)
	}
	var own []check.Result
	for _, e := range ledger.Survey(func(s plan.Slot) bool { return s.Owner == plan.Publisher && s.File.Path == p.Config.Path }) {
		name := e.At[len(e.At)-1]
		if e.State == plan.Modified && !slices.ContainsFunc(servers, func(r check.Result) bool { return r.Server == name && r.Failed() }) {
			own = append(own, check.Config.Is(check.Warn, "a setting that ccp wrote in the entry was changed").About(name).
				Do("if that was not meant, run 'ccp install' with a new code"))
		}
	}
	for _, e := range ledger.Survey(func(s plan.Slot) bool { return s.Owner.IsPlugin() && s.File.Path == p.Config.Path }) {
		if name := e.At[len(e.At)-1]; e.State != plan.Intact && e.State != plan.Unreadable {
			own = append(own, check.Config.Is(check.Warn, "the entry that ccp wrote in %s is %s", e.File.Path, e.State).About(name).
				Do("run 'ccp mcp add %s' to restore it, or 'ccp mcp remove %[1]s'", name))
		}
	}
	var hook *clients.Hook
	if p.governed {
		results := d.hook(p)
		if own = append(own, results...); results[0].Status == check.OK {
			hook = new(d.Hook())
		}
	}
	// A program started on a broken config would only repeat the failure, and quote it.
	broken := slices.ContainsFunc(servers, func(r check.Result) bool { return r.Failed() && r.Server == "" })
	switch start := time.Now(); {
	case !d.Probe || broken:
	case !p.OnPath():
		own = append(own, check.Client.Is(check.Warn, "there is no %s on PATH, so %s itself was not asked", p.ID(), p.Spec().Label).
			Do("install it, or run this in the shell where you start it"))
	default:
		results := p.Examine(ctx, &clients.Runner{Agent: p.Agent}, hook)
		results[0].Took = time.Since(start)
		own = append(own, results...)
	}
	for i := range own {
		own[i].Client = cmp.Or(own[i].Client, p.ID())
	}
	d.Progress(own...)
	return append(servers, own...)
}

func (d *Doctor) hook(p patient) []check.Result {
	var results []check.Result
	for _, f := range d.HookFaults(p.Agent) {
		results = append(results, check.Hook.Is(check.Fail, "the hook will not fire: %s (%s)", f.Detail, f.File).With(f.Fix))
	}
	if len(results) == 0 {
		results = append(results, check.Hook.Is(check.OK, "the agent's files say that it runs the hook"))
	}
	return results
}
