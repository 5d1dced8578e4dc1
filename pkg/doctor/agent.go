package doctor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/policy"
)

const (
	// maxProbed bounds the servers that each agent is asked about, as one can take ten seconds.
	maxProbed     = 4
	verifyTimeout = 15 * time.Second
)

// Written is the entries that a command has just put in an agent's config.
type Written struct {
	Names   []string
	Records []installs.Record // if a code paid for them
	Probes  [][]string        // a manifest's, to run beside the agent's own check
	NoProbe bool              // start no agent program
}

// Verify checks new entries as they stand in the config. What is wrong with the rest of it is a warning.
func Verify(ctx context.Context, dialer mcpconn.Dialer, agent clients.Agent, w Written) []check.Result {
	c := checker{
		dialer: dialer, records: w.Records, deadline: time.Now().Add(verifyTimeout),
		noProbe: w.NoProbe, written: w.Names, probes: w.Probes, progress: func([]check.Result) {},
	}
	return c.checkServers(ctx, agent)
}

// A checker holds the settings for checking agents' MCP servers.
type checker struct {
	dialer   mcpconn.Dialer
	records  []installs.Record
	policy   policy.Layers
	deadline time.Time // for every connection together
	noProbe  bool
	stdio    bool
	written  []string // if not nil, the only servers to check
	probes   [][]string
	progress func([]check.Result)
}

// checkServers returns the results about an agent's config, and then those about each of its servers.
func (c *checker) checkServers(ctx context.Context, agent clients.Agent) []check.Result {
	survey := agent.Inspect(agent)
	if c.written != nil {
		c.narrow(&survey)
	}
	_, broken := check.FirstFailure(survey.Problems)
	config := slices.Concat(survey.Problems, c.movedConfig(agent))
	if !broken && c.written == nil {
		config = append(config, configParses(agent, survey))
	}
	config = c.report(agent, append(config, c.checkPermissions(ctx, agent, survey)...))

	entries := c.entries(agent, survey)
	each := make([][]check.Result, len(entries))
	var wg sync.WaitGroup
	for i, e := range entries {
		wg.Go(func() { each[i] = c.report(agent, c.checkServer(ctx, e, broken)) })
	}
	wg.Wait()

	var reached []entry
	for i, e := range entries {
		if slices.ContainsFunc(each[i], c.justifiesProbe) {
			reached = append(reached, e)
		}
	}
	readable := slices.ContainsFunc(config, func(r check.Result) bool {
		return r.Failed() && r.Fix == fault.Remedy{Repair: fault.MakePrivate, Path: agent.Config.Path}
	})
	return slices.Concat(config, slices.Concat(each...), c.report(agent, c.probe(ctx, agent, reached, readable)))
}

// narrow leaves only the servers that were just written in a survey.
func (c *checker) narrow(s *clients.Survey) {
	s.Servers = slices.DeleteFunc(s.Servers, func(f *clients.Found) bool { return !slices.Contains(c.written, f.Name) })
	s.Ignored = nil
	for i := range s.Problems {
		if !s.Unread {
			s.Problems[i].Status = check.Warn
		}
	}
}

// report marks results as the agent's, shows them as progress and returns them.
func (c *checker) report(agent clients.Agent, results []check.Result) []check.Result {
	for i := range results {
		results[i].Client = agent.ID()
	}
	c.progress(results)
	return results
}

func configParses(agent clients.Agent, s clients.Survey) check.Result {
	if !clients.Exists(agent.Config.Path) {
		return check.Config.Is(check.Skip, "there is no %s", agent.Config.Path)
	}
	if len(s.Servers) == 0 {
		return check.Config.Is(check.OK, "%s parses, and has no MCP servers", agent.Config.Path)
	}
	return check.Config.Is(check.OK, "%s parses", agent.Config.Path)
}

// movedConfig reports tokens that are in a file which the agent no longer reads here.
func (c *checker) movedConfig(agent clients.Agent) []check.Result {
	var results []check.Result
	for _, r := range c.records {
		if r.Config == agent.Config.Path {
			return nil
		}
		if r.Agent.Client == agent.ID() && r.Agent.Profile == agent.Profile {
			results = append(results, check.Config.Is(check.Fail,
				"ccp installed the servers in %s, but here %s reads %s",
				r.Config, agent.Spec().Label, agent.Config.Path).
				Do("restore the variable, profile or file name that selected the first, or %s", r.Renewal()))
		}
	}
	return results
}

// entries lists the servers that ccp installed, found or not, and then the others.
func (c *checker) entries(agent clients.Agent, survey clients.Survey) []entry {
	var list []entry
	add := func(e entry) {
		if slices.ContainsFunc(list, func(known entry) bool { return known.name == e.name }) {
			return
		}
		if i := slices.IndexFunc(survey.Servers, func(f *clients.Found) bool { return f.Name == e.name }); i >= 0 {
			e.found = survey.Servers[i]
		} else if r, ok := survey.Ignored[e.name]; ok {
			e.ignored = &r
		}
		e.agent = agent
		list = append(list, e)
	}
	for _, r := range c.records {
		for _, issued := range r.Servers {
			if r.Config == agent.Config.Path && (c.written == nil || slices.Contains(c.written, issued.Name)) {
				add(entry{name: issued.Name, record: &r, issued: issued})
			}
		}
	}
	for _, name := range c.written {
		add(entry{name: name})
	}
	for _, f := range survey.Servers {
		add(entry{name: f.Name})
	}
	for _, name := range slices.Sorted(maps.Keys(survey.Ignored)) {
		add(entry{name: name})
	}
	return list
}

// justifiesProbe reports whether r shows that ccp got as far as a server's tools or, for a new entry, got
// any answer. Asking the agent about others could send a token astray, or wait for a silent server.
func (c *checker) justifiesProbe(r check.Result) bool {
	answered := r.Layer == check.Network && !r.Failed()
	return r.Status != check.Skip && (r.Layer == check.Tools || c.written != nil && answered)
}

// probe asks the agent's own program about some servers.
func (c *checker) probe(ctx context.Context, agent clients.Agent, entries []entry, readable bool) []check.Result {
	skip := func(why string) []check.Result {
		return []check.Result{check.Client.Is(check.Skip, "%s's own check was skipped%s", agent.Spec().Label, why)}
	}
	switch {
	case c.noProbe:
		return skip(" (--no-probe)")
	case len(entries) == 0 || !agent.OnPath():
		return nil
	case readable:
		return skip(", since it would copy a config that others can read")
	}
	runner := &clients.Runner{Agent: agent}
	var names []string
	for _, e := range entries[:min(len(entries), maxProbed)] {
		names = append(names, e.name)
		runner.Secrets = append(runner.Secrets, e.found.Secrets()...)
	}
	return slices.Concat(runner.RunListed(ctx, c.probes, names), agent.Probe(ctx, runner, names))
}
