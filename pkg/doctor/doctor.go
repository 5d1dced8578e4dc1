// Package doctor finds out why an agent cannot work, and makes the repairs that are safe. It checks in
// layers, from the agent's files to a working tool, so the first failure is the root cause.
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
	"ccp/pkg/base/fault"
	"ccp/pkg/base/ui"
	"ccp/pkg/govern"
	"ccp/pkg/govern/rollout"
	"ccp/pkg/home/installs"
	"ccp/pkg/home/plugins"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/plan"
)

// ccpdTimeout is how long ccpd may take, unless the user sets a limit.
const ccpdTimeout = 5 * time.Second

// Options say what to check and repair.
type Options struct {
	Clients []string      // only these agents; none for all that are here
	Profile string        // only the agents' profile of this name
	Timeout time.Duration // for all servers together; 0 to wait as each agent does
	NoProbe bool          // start no agent program
	Stdio   bool          // also start stdio servers
	Fix     bool          // make the automatic repairs, then check again
	Report  string        // the file to write a report to
}

// A Doctor checks one user's machine.
type Doctor struct {
	Options
	rollout.Machine
	Host   *govern.Host
	Dialer mcpconn.Dialer
	User   *ui.Console
	// Progress is given the results so far, one call at a time, and nil when a round of checks ends.
	Progress func([]check.Result)
}

// An Outcome is what a run found and did.
type Outcome struct {
	Checks []check.Result `json:"checks"` // in layer order, after any repairs
	Fixed  []string       `json:"fixed"`
	// Unchecked is the servers of which it is not known whether they work, each after its agent's id.
	Unchecked []string `json:"unchecked"`
	// SetAside is each file or folder in which a repair kept something of the user's.
	SetAside []string `json:"set_aside"`

	tried []repair
}

// Run makes the checks, and the repairs and report if asked. A failed check is not an error. Once the
// first checks have ended there is an outcome even beside an error, so that no repair goes unreported.
func (d *Doctor) Run(ctx context.Context) (*Outcome, error) {
	if d.Timeout < 0 {
		return nil, fault.Usage.Errorf("--timeout must not be negative")
	}
	start := time.Now()
	results, targets, err := d.checkAll(ctx)
	if err != nil {
		return nil, err
	}
	out := &Outcome{Checks: results, Fixed: []string{}, SetAside: []string{}}
	// One repair can bring the next to light, as consent to the hook does an agent's missing skills.
	for d.Fix && err == nil {
		if tried := d.repairAll(ctx, targets, out); !tried {
			break
		}
		out.Checks, targets, err = d.checkAll(ctx)
	}
	for i, r := range out.Checks { // The repairs needed the names.
		out.Checks[i] = withholdName(r)
	}
	out.Unchecked = unchecked(out.Checks)
	if err == nil && d.Report != "" {
		err = d.writeReport(out, time.Since(start))
	}
	return out, err
}

// checkAll makes every check side by side, and changes nothing.
func (d *Doctor) checkAll(ctx context.Context) ([]check.Result, targets, error) {
	var general []check.Result
	records, err := installs.Store{Home: d.Home}.All()
	if err != nil {
		general = append(general, check.Config.Is(check.Warn,
			"ccp's install records cannot be read, so expiry and expected tools are not checked: %v", err).
			Do("run 'ccp install' with a new code"))
	}
	ledger, err := plan.Read(d.Home)
	if err != nil {
		return nil, nil, err
	}
	d.FollowPlugins(ledger)
	if ledger.Damaged {
		general = append(general, check.Config.Is(check.Warn, "ccp's ledger in %s is damaged", d.Home).
			With(fault.Remedy{Repair: fault.RebuildLedger}))
	}
	targets, err := d.findTargets(records)
	if err != nil {
		return nil, nil, err
	}
	if len(targets) == 0 {
		general = append(general, check.Client.Is(check.Warn, "no agent was found for this user").
			Do("install one of: %s", strings.Join(all.IDs(), ", ")))
	}
	layers, results := d.checkPolicy(ctx, targets)
	general = slices.Concat(general, results, d.checkLeftovers(targets))

	defer d.Progress(nil)
	c := &checker{
		dialer: d.Dialer, records: records, policy: layers,
		noProbe: d.NoProbe, stdio: d.Stdio, progress: d.collect(),
	}
	if d.Timeout > 0 {
		c.deadline = time.Now().Add(d.Timeout)
	}
	c.progress(general)
	sections := make([][]check.Result, len(targets)+1)
	var wg sync.WaitGroup
	for i, t := range targets {
		wg.Go(func() { sections[i] = d.checkTarget(ctx, c, ledger, t) })
	}
	governanceCtx, cancel := context.WithTimeout(ctx, cmp.Or(d.Timeout, ccpdTimeout))
	defer cancel()
	sections[len(targets)] = d.checkGovernance(governanceCtx, targets.agreed())
	c.progress(sections[len(targets)])
	wg.Wait()
	results = slices.Concat(general, slices.Concat(sections...))
	check.Sort(results)
	return results, targets, ctx.Err()
}

// collect returns a function that any goroutine may call to add results to the progress shown.
func (d *Doctor) collect() func([]check.Result) {
	var mu sync.Mutex
	arrived := []check.Result{}
	return func(results []check.Result) {
		mu.Lock()
		defer mu.Unlock()
		for _, r := range results {
			r.Said = "" // It has not been through quote yet.
			arrived = append(arrived, withholdName(r))
		}
		check.Sort(arrived)
		d.Progress(arrived)
	}
}

// checkTarget checks an agent's servers and hook, and then asks the agent's own program.
func (d *Doctor) checkTarget(ctx context.Context, c *checker, ledger *plan.Ledger, t target) []check.Result {
	var servers []check.Result
	if !t.hookOnly {
		servers = c.checkServers(ctx, t.Agent)
	}
	results := d.changedEntries(ledger, t.Agent, servers)
	var hook *clients.Hook
	if t.governed {
		found, inUse := d.checkHook(ctx, ledger, t)
		results = append(results, found...)
		if inUse {
			hook = new(d.Hook())
		}
	}
	// A program started on a broken config would only repeat the failure, and quote it.
	broken := slices.ContainsFunc(servers, func(r check.Result) bool { return r.Failed() && r.Server == "" })
	if !d.NoProbe && !broken {
		results = append(results, askAgent(ctx, t.Agent, hook)...)
	}
	// An agent that is asked about its config and about the hook may make one complaint twice.
	results = slices.DeleteFunc(label(t.Agent, results), func(r check.Result) bool {
		return slices.Contains(servers, r)
	})
	c.progress(results)
	return quote(t.Agent, append(servers, results...))
}

// changedEntries warns of entries that are no longer as ccp wrote them, unless their failure says so already.
func (d *Doctor) changedEntries(ledger *plan.Ledger, agent clients.Agent, servers []check.Result) []check.Result {
	var results []check.Result
	for _, e := range ledger.Survey(func(s plan.Slot) bool {
		return s.File.Path == agent.Config.Path && (s.Owner == plan.Publisher || s.Owner.IsPlugin())
	}) {
		name := e.At[len(e.At)-1]
		failed := slices.ContainsFunc(servers, func(r check.Result) bool { return r.Server == name && r.Failed() })
		switch {
		case e.Owner.IsPlugin() && e.State != plan.Intact && e.State != plan.Unreadable:
			r := check.Config.Is(check.Warn, "the entry that ccp wrote in %s is %s", e.File.Path, e.State).About(name)
			add := "ccp mcp add " + name
			if added, _ := (plugins.Store{Home: d.Home}).Get(name); added != nil && added.Write {
				add += " --write"
			}
			results = append(results, r.Do("run '%s' to restore it, or 'ccp mcp remove %s'", add, name))
		case e.State == plan.Modified && !failed:
			r := check.Config.Is(check.Warn, "a setting that ccp wrote in the entry was changed").About(name)
			results = append(results, r.Do("if that was not meant, change it back in %s", e.File.Path))
		}
	}
	return results
}

// askAgent has the agent's own program speak for itself and, if hook is not nil, for the hook.
func askAgent(ctx context.Context, agent clients.Agent, hook *clients.Hook) []check.Result {
	if !agent.OnPath() {
		return []check.Result{check.Client.Is(check.Warn,
			"there is no %s on PATH, so %s itself was not asked", agent.ID(), agent.Spec().Label).
			Do("install it, or run this in the shell where you start it")}
	}
	start := time.Now()
	results := agent.Examine(ctx, &clients.Runner{Agent: agent}, hook)
	results[0].Took = time.Since(start)
	for i := range results {
		results[i].Basis = check.AgentAnswer
	}
	return results
}
