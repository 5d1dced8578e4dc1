package doctor

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"ccp/clients"
	"ccp/pkg/base/check"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/policy"
)

const verifyTimeout = 15 * time.Second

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
	return quote(agent, c.checkServers(ctx, agent))
}

// A checker holds the settings for checking agents' MCP servers.
type checker struct {
	dialer   mcpconn.Dialer
	records  []installs.Record
	policy   policy.Layers
	deadline time.Time // for every connection together; zero to wait as each agent does
	noProbe  bool
	stdio    bool
	written  []string // if not nil, the only servers to check
	probes   [][]string
	progress func([]check.Result)
}

// checkServers returns the results about an agent's config, and then those about each of its servers.
func (c *checker) checkServers(ctx context.Context, agent clients.Agent) []check.Result {
	agent = inRealFolder(agent)
	survey := agent.Inspect(agent)
	survey.FindStrayFiles(agent)
	runner := &clients.Runner{Agent: agent}
	for _, f := range survey.Servers {
		runner.Secrets = append(runner.Secrets, f.Secrets()...)
	}
	if c.written != nil {
		c.narrow(&survey)
	}
	permissions := c.checkPermissions(ctx, agent, survey)
	notAsked := c.whyNotAsked(agent, permissions)
	ask := notAsked == nil && agent.OnPath()
	config, usable := c.checkConfig(ctx, runner, survey, ask && c.written == nil)
	config = c.report(agent, slices.Concat(config, survey.Unparsed, c.movedConfig(agent), permissions))

	var checks []*serverCheck
	for _, e := range c.entries(agent, survey) {
		s := &serverCheck{entry: e}
		s.results = []check.Result{check.Config.Is(check.Skip, "not checked, because the config cannot be used")}
		if usable {
			s.results, s.access = c.checkEntry(e)
		}
		checks = append(checks, s)
	}
	c.checkEach(ctx, runner, checks, ask)

	var servers []check.Result
	for _, s := range checks {
		servers = append(servers, s.verdict()...)
	}
	if ask && c.written != nil {
		config = append(config, c.afterWriting(ctx, runner, checks)...)
	}
	return label(agent, slices.Concat(config, servers, notAsked))
}

// inRealFolder follows the links in the working directory, as agents do before they look up a project.
func inRealFolder(agent clients.Agent) clients.Agent {
	if dir, err := filepath.EvalSymlinks(agent.Env.Dir); err == nil && agent.Env.OS != "windows" {
		agent.Env.Dir = dir
	}
	return agent
}

// whyNotAsked returns a skip if the agent's program must not be started.
func (c *checker) whyNotAsked(agent clients.Agent, permissions []check.Result) []check.Result {
	readable := slices.ContainsFunc(permissions, func(r check.Result) bool {
		return r.Failed() && r.Fix == fault.Remedy{Repair: fault.MakePrivate, Path: agent.Config.Path}
	})
	skip := check.Client.Is(check.Skip, "%s's own check was skipped", agent.Spec().Label)
	switch {
	case c.noProbe:
		skip.Detail += " (--no-probe)"
	case readable && agent.OnPath():
		skip.Detail += ", since it would copy a config that others can read"
	default:
		return nil
	}
	return []check.Result{skip}
}

// checkConfig reports whether the agent can use its config. If the agent is asked, it decides,
// and the mistakes that ccp knows only explain its answer.
func (c *checker) checkConfig(
	ctx context.Context, r *clients.Runner, survey clients.Survey, ask bool,
) (results []check.Result, usable bool) {
	results = survey.Problems
	var answer []check.Result
	if loader, ok := r.Client.(clients.ConfigLoader); ok && ask {
		answer = loader.LoadConfig(ctx, r)
	}
	known, broken := check.FirstFailure(results)
	switch {
	case answer == nil || answer[0].Status == check.Skip:
		if !broken && c.written == nil {
			results = append(results, configParses(r.Agent, survey))
		}
		return results, !broken
	case answer[0].Failed():
		if broken {
			answer[0].Fix = known.Fix
		}
		return append(results, answer...), false
	}
	for i, problem := range results {
		if problem.Failed() {
			results[i] = problem.Means("it loads all the same, though ccp expected otherwise")
			results[i].Status = check.Warn
		}
	}
	return append(results, answer...), !survey.Unread
}

// checkEach makes ccp's own checks side by side, and has the agent connect too. A URL is tried by both at
// once, so that a silent one is waited for once. A program is not, as two of it may be in each other's way.
func (c *checker) checkEach(ctx context.Context, r *clients.Runner, checks []*serverCheck, ask bool) {
	probe := func(wanted func(*serverCheck) bool) {
		asked := slices.DeleteFunc(slices.Clone(checks), func(s *serverCheck) bool {
			return !ask || s.access < agentOnly || !wanted(s)
		})
		if len(asked) == 0 {
			return
		}
		for i, answer := range r.Probe(ctx, r, names(asked)) {
			asked[i].answer = answer
		}
	}
	limited := !c.deadline.IsZero()
	// Two probes would each be of only some servers.
	together := r.Spec().ProbesOneOrAll && slices.ContainsFunc(checks, func(s *serverCheck) bool {
		return s.access >= agentOnly && s.startsProgram()
	})
	early := func(s *serverCheck) bool { return !limited && !together && !s.startsProgram() }
	var wg sync.WaitGroup
	for _, s := range checks {
		wg.Go(func() {
			c.checkServer(ctx, s)
			c.progress(label(s.agent, slices.Clone(s.results)))
		})
	}
	probe(early)
	wg.Wait()
	// The agent would wait past the user's limit for a server that has missed it.
	probe(func(s *serverCheck) bool { return !early(s) && (!limited || !s.timedOut) })
}

func names(checks []*serverCheck) []string {
	var list []string
	for _, s := range checks {
		list = append(list, s.name)
	}
	return list
}

// afterWriting runs a manifest's probes and, if the agent does not connect, asks whether its config is why.
func (c *checker) afterWriting(ctx context.Context, r *clients.Runner, checks []*serverCheck) []check.Result {
	asked := slices.DeleteFunc(slices.Clone(checks), func(s *serverCheck) bool { return s.answer.Status == "" })
	if len(asked) == 0 {
		return nil
	}
	var results []check.Result
	loader, ok := r.Client.(clients.ConfigLoader)
	if ok && slices.ContainsFunc(asked, func(s *serverCheck) bool { return s.answer.Status != check.OK }) {
		results = slices.DeleteFunc(loader.LoadConfig(ctx, r), func(r check.Result) bool { return !r.Failed() })
	}
	return append(results, r.RunListed(ctx, c.probes, names(asked))...)
}

// narrow leaves only the servers that were just written in a survey.
func (c *checker) narrow(s *clients.Survey) {
	s.Servers = slices.DeleteFunc(s.Servers, func(f *clients.Found) bool { return !slices.Contains(c.written, f.Name) })
	s.Ignored = nil
	for i := range s.Unparsed {
		s.Unparsed[i].Status = check.Warn
	}
	for i := range s.Problems {
		if !s.Unread {
			s.Problems[i].Status = check.Warn
		}
	}
}

// report shows an agent's results as progress, and returns them.
func (c *checker) report(agent clients.Agent, results []check.Result) []check.Result {
	c.progress(label(agent, results))
	return results
}

// label marks results as the agent's, and says what each rests on unless it says so already.
func label(agent clients.Agent, results []check.Result) []check.Result {
	for i, r := range results {
		results[i].Client = agent.ID()
		if r.Basis != "" || r.Status == check.Skip {
			continue
		}
		switch r.Layer {
		case check.Network, check.TLS, check.Protocol, check.Auth, check.Tools:
			results[i].Basis = check.Connection
		default:
			results[i].Basis = check.Files
		}
	}
	return results
}

func configParses(agent clients.Agent, s clients.Survey) check.Result {
	path := agent.Config.Path
	if !safefile.Exists(path) {
		path = agent.UsersConfig()
	}
	if !safefile.Exists(path) {
		return check.Config.Is(check.Skip, "there is no %s", path)
	}
	if len(s.Servers) == 0 {
		return check.Config.Is(check.OK, "%s parses, and has no MCP servers", path)
	}
	return check.Config.Is(check.OK, "%s parses", path)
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
			e.found.Agent = agent.Settings(e.found)
			e.suspectAuthorization()
			e.found.Server = agent.Launched(e.found.Server)
			e.gate, e.gated = gateOf(agent.Env, e.found.Server)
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
