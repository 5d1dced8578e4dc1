package doctor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/policy"
)

// maxProbed bounds the servers that each agent is asked about, as one can take
// OpenClaw ten seconds.
const maxProbed = 4

// A Checker holds the settings of one run.
type Checker struct {
	Dialer   mcpconn.Dialer
	Grants   []installs.Record
	Deadline time.Time // for every connection together
	Probe    bool      // also ask the agent's own program
	Stdio    bool      // also start stdio servers
	// Fresh names the servers that were just installed. Only they are checked, and
	// what is wrong with the rest of the config is a warning.
	Fresh []string
	// Listed are a manifest's probes, to run beside the agent's connecting one.
	Listed [][]string
	// Policy is searched for what denies the tools that a server lists.
	Policy policy.Layers
	// Progress, if set, is given results as they arrive, on any goroutine.
	Progress func(...check.Result)
}

// Agent returns every result about an agent, in the order of its servers.
func (c *Checker) Agent(ctx context.Context, agent clients.Agent) []check.Result {
	survey := agent.Inspect(agent)
	if c.Fresh != nil {
		c.narrow(&survey)
	}
	_, broken := check.FirstFailure(survey.Problems)
	overall := slices.Concat(survey.Problems, c.moved(agent))
	if !broken && c.Fresh == nil {
		overall = append(overall, parses(agent, survey))
	}
	exposed := c.permissions(ctx, agent, survey)
	results := c.emit(agent, append(overall, exposed...))

	subjects := c.subjects(agent, survey)
	each := make([][]check.Result, len(subjects))
	var wg sync.WaitGroup
	for i, s := range subjects {
		wg.Go(func() { each[i] = c.emit(agent, c.server(ctx, s, broken)) })
	}
	wg.Wait()

	var healthy []subject
	for i, s := range subjects {
		if slices.ContainsFunc(each[i], func(r check.Result) bool { return r.Layer == check.Tools && r.Status != check.Skip }) || c.Fresh != nil && answered(each[i]) {
			healthy = append(healthy, s)
		}
	}
	leaky := slices.ContainsFunc(exposed, func(r check.Result) bool { return r.Fix.Path == agent.Config.Path && r.Failed() })
	return slices.Concat(results, slices.Concat(each...), c.emit(agent, c.probe(ctx, agent, healthy, leaky)))
}

func (c *Checker) narrow(s *clients.Survey) {
	s.Servers = slices.DeleteFunc(s.Servers, func(f *clients.Found) bool { return !slices.Contains(c.Fresh, f.Name) })
	s.Ignored = nil
	for i := range s.Problems {
		if !s.Unread {
			s.Problems[i].Status = check.Warn
		}
	}
}

func (c *Checker) emit(agent clients.Agent, results []check.Result) []check.Result {
	for i := range results {
		results[i].Client = agent.ID()
	}
	if c.Progress != nil {
		c.Progress(results...)
	}
	return results
}

func parses(agent clients.Agent, s clients.Survey) check.Result {
	if !clients.Exists(agent.Config.Path) {
		return check.Config.Is(check.Skip, "there is no %s", agent.Config.Path)
	}
	if len(s.Servers) == 0 {
		return check.Config.Is(check.OK, "%s parses, and has no MCP servers", agent.Config.Path)
	}
	return check.Config.Is(check.OK, "%s parses", agent.Config.Path)
}

// moved reports tokens that are in a file which the agent no longer reads here.
func (c *Checker) moved(agent clients.Agent) []check.Result {
	if slices.ContainsFunc(c.Grants, func(g installs.Record) bool { return g.Config == agent.Config.Path }) {
		return nil
	}
	var results []check.Result
	for _, g := range c.Grants {
		if g.Agent.Client != agent.ID() || g.Agent.Profile != agent.Profile {
			continue
		}
		results = append(results, check.Config.Is(check.Fail, "ccp installed the servers in %s, but here %s reads %s", g.Config, agent.Spec().Label, agent.Config.Path).
			Do("restore the variable, profile or file name that selected the first, or %s", g.Renewal()))
	}
	return results
}

// subjects lists the servers that ccp installed, found or not, and then the others.
func (c *Checker) subjects(agent clients.Agent, survey clients.Survey) []subject {
	var list []subject
	add := func(s subject) {
		if slices.ContainsFunc(list, func(o subject) bool { return o.name == s.name }) {
			return
		}
		if i := slices.IndexFunc(survey.Servers, func(f *clients.Found) bool { return f.Name == s.name }); i >= 0 {
			s.found = survey.Servers[i]
		} else if r, ok := survey.Ignored[s.name]; ok {
			s.ignored = &r
		}
		s.agent = agent
		list = append(list, s)
	}
	for _, g := range c.Grants {
		for _, issued := range g.Servers {
			if g.Config == agent.Config.Path && (c.Fresh == nil || slices.Contains(c.Fresh, issued.Name)) {
				add(subject{name: issued.Name, grant: &g, issued: issued})
			}
		}
	}
	for _, name := range c.Fresh {
		add(subject{name: name})
	}
	for _, f := range survey.Servers {
		add(subject{name: f.Name})
	}
	for _, name := range slices.Sorted(maps.Keys(survey.Ignored)) {
		add(subject{name: name})
	}
	return list
}

// probe asks the agent about servers that ccp itself could use. Asking about others
// could send a token astray, or wait out a server that never answers.
func (c *Checker) probe(ctx context.Context, agent clients.Agent, healthy []subject, leaky bool) []check.Result {
	skip := func(why string) []check.Result {
		return []check.Result{check.Client.Is(check.Skip, "%s's own check was skipped%s", agent.Spec().Label, why)}
	}
	switch {
	case !c.Probe:
		return skip(" (--no-probe)")
	case len(healthy) == 0 || !agent.OnPath():
		return nil
	case leaky:
		return skip(", since it would copy a config that others can read")
	}
	runner := &clients.Runner{Agent: agent}
	var names []string
	for _, s := range healthy[:min(len(healthy), maxProbed)] {
		names = append(names, s.name)
		runner.Secrets = append(runner.Secrets, s.found.Secrets()...)
	}
	return slices.Concat(runner.RunListed(ctx, c.Listed, names), agent.Probe(ctx, runner, names))
}
