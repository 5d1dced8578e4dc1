package rollout

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"ccp/clients"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/home/bundle"
	"ccp/pkg/home/installs"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/plan"
)

// Servers reads the bundle's servers.toml, if it has one, and checks its digest.
func (src *Source) Servers(ctx context.Context) (serverlist.List, error) {
	for _, a := range src.Bundle.Artifacts() {
		if a.Path != serverlist.Path {
			continue
		}
		var data bytes.Buffer
		if err := src.Active.Copy(ctx, &data, a); err != nil {
			return serverlist.List{}, err
		}
		return serverlist.Parse(data.Bytes())
	}
	return serverlist.List{}, nil
}

// server turns an entry of the list into what an agent is given.
func (m Machine) server(e serverlist.Entry) clients.Server {
	s := clients.Server{Name: e.Name, Target: mcpconn.Target{URL: e.URL, Command: e.Command, Env: values(e.Env)}}
	if e.Gate {
		g := clients.GateArgs{Name: e.Name, Home: m.Home, Upstream: s.Target, BearerEnv: e.BearerEnv}
		for _, header := range slices.Sorted(maps.Keys(e.HeaderEnv)) {
			g.HeaderEnv = append(g.HeaderEnv, header+"="+e.HeaderEnv[header])
		}
		// The gate takes every header from a variable.
		for i, header := range slices.Sorted(maps.Keys(e.Headers)) {
			variable := fmt.Sprint("CCP_HEADER_", i+1)
			g.HeaderEnv = append(g.HeaderEnv, header+"="+variable)
			g.Upstream.Env[variable] = secret.New(e.Headers[header])
		}
		s = g.Server(m.Hook().Program)
	} else {
		s.Headers, s.BearerEnv, s.HeaderEnv = values(e.Headers), e.BearerEnv, e.HeaderEnv
	}
	s.PassEnv, s.Timeout, s.StartupTimeout = e.Variables(), e.Timeout, e.StartupTimeout
	return s
}

func values(plain map[string]string) map[string]secret.Value {
	wrapped := map[string]secret.Value{}
	for name, value := range plain {
		wrapped[name] = secret.New(value)
	}
	return wrapped
}

func serverScope(agent clients.Agent) plan.Scope {
	owned := ownedIn(plan.Bundle, agent)
	return func(s plan.Slot) bool { return owned(s) && !s.IsTree() }
}

// serverItems returns an agent's entries.
func (m Machine) serverItems(agent clients.Agent, list serverlist.List, isSet func(string) bool) []plan.Item {
	var items []plan.Item
	for _, e := range list.For(agent.ID()) {
		s := m.server(e)
		if e.Gate && m.isShared(agent) {
			s = agent.ForAnyHome(s, clients.NeedsBundle)
		}
		if e.Gate {
			s = agent.WithGateVariables(s, isSet)
		}
		items = append(items, serverItem(agent, s))
	}
	return items
}

// recognisable returns an agent's entries as a ledger reclaims them. A gated one is known by
// its launcher, since its variables may differ from today's.
func (m Machine) recognisable(agent clients.Agent, list serverlist.List) []plan.Item {
	items := m.serverItems(agent, list, m.isSet)
	for i, e := range list.For(agent.ID()) {
		if e.Gate {
			items[i].Mark = agent.GateMark(agent.ForAnyHome(m.server(e), clients.NeedsBundle))
		}
	}
	return items
}

func serverItem(agent clients.Agent, s clients.Server) plan.Item {
	it := agent.ServerItems(plan.Bundle, s)[0]
	it.Tolerates, it.Yields = agent.Spec().Dialect.Harmless(), true
	return it
}

func (m Machine) isSet(variable string) bool { return m.Env.Get(variable) != "" }

func serverName(s plan.Slot) string { return s.At[len(s.At)-1] }

func serverPath(name string) string { return frost.ServerPathPrefix + name }

// definedElsewhere reports whether the agent gets a server of this name, in every
// project, from a file that ccp does not edit. Agents merge such entries key by
// key, which could send its credential to the company's URL or break the config.
func definedElsewhere(survey clients.Survey, name string) bool {
	return slices.ContainsFunc(survey.Servers, func(f *clients.Found) bool {
		return f.Name == name && f.Scope != clients.Project && f.Scope != clients.Local
	})
}

// isIssued reports whether s holds a token that an access code paid for.
func isIssued(s clients.Server) bool {
	return installs.IsServer(s.Name) && s.Token().TokenRole() != ""
}

// stepsOf lists a plan for an agent's servers. It knows a publisher's entry by its
// token, so that one is not taken for the user's own when the ledger has lost it.
func stepsOf(agent clients.Agent, p *plan.Plan) ([]plan.Step, error) {
	steps := p.Steps()
	for i, s := range steps {
		if !s.Replaceable() {
			continue
		}
		doc, err := p.Load(s.File)
		if err != nil {
			return nil, err
		}
		if entry, _ := doc.Get(s.At); isIssued(agent.Spec().Dialect.Read(serverName(s.Slot), clients.Map(entry))) {
			steps[i].Holder = plan.Publisher
		}
	}
	return steps, nil
}

// applyServers makes the list's servers the agent's. With none listed or recorded,
// it reads nothing.
func (m Machine) applyServers(ctx context.Context, t agentRun, list serverlist.List, replace []plan.Slot) error {
	items := m.serverItems(t.agent, list, m.isSet)
	for i, it := range items {
		items[i].Yields = !slices.ContainsFunc(replace, func(s plan.Slot) bool {
			return s.File.Path == it.File.Path && slices.Equal(s.At, it.At)
		})
	}
	m.followServers(t.ledger, t.agent, list)
	m.share(t, func() []plan.Item { return m.recognisable(t.agent, list) })
	p, err := t.ledger.Plan(serverScope(t.agent), items)
	if err != nil {
		return err
	}
	if added := slices.DeleteFunc(p.Steps(), func(s plan.Step) bool { return s.Action != plan.Add }); len(added) > 0 {
		survey, all := t.agent.Inspect(t.agent), len(items)
		for _, s := range added {
			if definedElsewhere(survey, serverName(s.Slot)) {
				items = slices.DeleteFunc(items, func(it plan.Item) bool { return slices.Equal(it.At, s.At) })
				t.out.Steps = append(t.out.Steps, plan.Step{Slot: s.Slot, State: plan.Missing, Action: plan.Yield})
			}
		}
		if len(items) < all {
			if p, err = t.ledger.Plan(serverScope(t.agent), items); err != nil {
				return err
			}
		}
	}
	var projects []clients.ProjectServers
	if len(items) > 0 {
		if projects, err = projectsOf(t.agent, p); err != nil {
			return err
		}
	}
	if err := m.applyPlan(ctx, t, p); err != nil {
		return err
	}
	var ours []string
	for _, s := range p.Steps() {
		if s.Writes() || s.Action == plan.Keep {
			ours = append(ours, serverName(s.Slot))
		}
		named := func(e serverlist.Entry) bool { return e.Name == serverName(s.Slot) }
		if s.Writes() && !slices.ContainsFunc(t.out.Servers, named) {
			t.out.Servers = append(t.out.Servers, list.Servers[slices.IndexFunc(list.Servers, named)])
		}
	}
	return m.enable(ctx, t, projects, ours)
}

func projectsOf(agent clients.Agent, p *plan.Plan) ([]clients.ProjectServers, error) {
	doc, err := p.Load(agent.Config)
	if err != nil {
		return nil, err
	}
	return agent.Spec().Dialect.ProjectsIn(doc), nil
}

// enable takes the bundle's servers off each project's list of disabled ones.
func (m Machine) enable(ctx context.Context, t agentRun, projects []clients.ProjectServers, ours []string) error {
	for _, project := range projects {
		var repairs []frost.Repair
		left := []string{}
		for _, name := range project.Disabled {
			if slices.Contains(ours, name) {
				repairs = append(repairs, frost.Repair{
					Time: t.now, Code: CodeServerDisabled, Path: serverPath(name), Place: t.place,
				})
			} else {
				left = append(left, name)
			}
		}
		if repairs == nil {
			continue
		}
		if err := bundle.In(m.Home).AddHistory(repairs); err != nil {
			return err
		}
		if err := t.ledger.Amend(ctx, t.agent.Config, project.DisabledAt, left); err != nil {
			return err
		}
		t.out.Repairs = append(t.out.Repairs, repairs...)
	}
	return nil
}
