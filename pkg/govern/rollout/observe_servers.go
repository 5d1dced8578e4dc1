package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
	"ccp/pkg/frost"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/home/bundle"
	"ccp/pkg/plan"
)

// What attestations report about MCP servers. Each names a server and no more.
const (
	CodeServerMissing    frost.Code = frost.CodePrefixCCP + "server_missing"
	CodeServerModified   frost.Code = frost.CodePrefixCCP + "server_modified"
	CodeServerDisabled   frost.Code = frost.CodePrefixCCP + "server_disabled"
	CodeServerTaken      frost.Code = frost.CodePrefixCCP + "server_name_taken"
	CodeServerUnlisted   frost.Code = frost.CodePrefixCCP + "server_unlisted"
	CodeServersUnchecked frost.Code = frost.CodePrefixCCP + "servers_unchecked"
)

var runPull = fault.Remedy{Repair: fault.Pull}

// maxUnlisted keeps an agent's findings within what an attestation carries.
const maxUnlisted = 100

// observeServers reports where the agents differ from the bundle's list.
func (m Machine) observeServers(
	ctx context.Context, r *Report, ledger *plan.Ledger, agents []clients.Agent, b frost.Verified,
) error {
	if b.Manifest().Version == 0 {
		return nil // a damaged manifest is a finding already
	}
	active, err := bundle.In(m.Home).Active()
	if err != nil {
		return err
	}
	list, err := (&Source{Active: active, Bundle: b}).Servers(ctx)
	if _, ok := errors.AsType[*serverlist.Error](err); ok {
		r.note(frost.PlaceBundle, CodeServersUnchecked, serverlist.Path,
			"this ccp cannot read the list", fault.Manual("upgrade ccp: %v", err))
	}
	if err != nil {
		return ctx.Err() // a changed or missing list is graded with the bundle's other files
	}
	for i, agent := range agents {
		report := serverReport{r, agent, placeOf(agents, i)}
		if err := report.observe(ledger, list, m.expectedServers(ledger, agent, list)); err != nil {
			r.note(report.place, CodeServersUnchecked, reportPath(agent, agent.Config.Path),
				"the agent's servers cannot be read or repaired", pullAfter(err.Error()+"; correct that"))
		}
	}
	return nil
}

// expectedServers returns the entries that an agent must have. A gated one may also be as an earlier pull
// left it: direct, with the variables of that release, or with the launcher after the other homes have gone.
func (m Machine) expectedServers(ledger *plan.Ledger, agent clients.Agent, list serverlist.List) []plan.Item {
	agent = agent.ReadingConfigOnce()
	items := m.serverItems(agent, list, noneSet)
	for i, e := range list.For(agent.ID()) {
		if !e.Gate {
			continue
		}
		if agent.GateIn(e.Name).IsForAnyHome() {
			launched, _ := forAnyHome(agent, m.server(e), clients.NeedsBundle)
			items[i] = serverItem(agent, launched)
		} else if earlier := serverItem(agent, asWrittenBy(agent, m.Home, m.server(e))); isAsWritten(ledger, earlier) {
			items[i] = earlier
		}
	}
	return items
}

// isAsWritten reports whether ccp wrote an item, and nobody has changed it since.
func isAsWritten(ledger *plan.Ledger, it plan.Item) bool {
	p, err := ledger.Plan(func(plan.Slot) bool { return false }, []plan.Item{it})
	return err == nil && !slices.ContainsFunc(p.Steps(), func(s plan.Step) bool {
		return s.State != plan.Intact || s.Action != plan.Keep
	})
}

// A serverReport reports on one agent's servers.
type serverReport struct {
	*Report
	agent clients.Agent
	place frost.Place
}

// add adds a finding, unless that server has one.
func (r serverReport) add(code frost.Code, name, detail string, fix fault.Remedy) {
	// A user may have put a URL or a token where the name goes.
	if len(name) > 64 || strings.ContainsAny(name, "/=?") || secret.InSetting("", name) {
		name = "(name withheld)"
	}
	path := serverPath(secret.Redact(name))
	if !slices.ContainsFunc(r.Notes, func(o frost.Finding) bool { return o.Path == path && o.Place == r.place }) {
		r.note(r.place, code, path, detail, fix)
	}
}

func (r serverReport) observe(ledger *plan.Ledger, list serverlist.List, items []plan.Item) error {
	p, err := ledger.Plan(serverScope(r.agent), items)
	if err != nil {
		return err
	}
	var survey clients.Survey
	var projects []clients.ProjectServers
	if len(items) > 0 || list.ReportUnlisted {
		if projects, err = projectsOf(r.agent, p); err != nil {
			return err
		}
		survey = r.agent.Inspect(r.agent)
	}
	steps, err := stepsOf(r.agent, p)
	if err != nil {
		return err
	}
	var listed []string
	for _, s := range steps {
		r.addStep(s, survey)
		if s.Action != plan.Forget {
			listed = append(listed, serverName(s.Slot))
		}
	}
	var own []clients.Found
	for _, project := range projects {
		for _, name := range project.Disabled {
			if slices.Contains(listed, name) {
				r.add(CodeServerDisabled, name, "it is disabled for a project", runPull)
			}
		}
		for _, name := range project.Servers {
			own = append(own, clients.Found{
				Server: clients.Server{Name: name}, File: "the project " + project.Dir + " in " + r.agent.Config.Path,
				Shadows: true,
			})
		}
	}
	for _, f := range survey.Servers {
		own = append(own, *f)
	}
	fromCode := func(f clients.Found) bool {
		return isIssued(f.Server) || len(ledger.Owned(func(s plan.Slot) bool {
			return s.Owner == plan.Publisher && s.File.Path == r.agent.Config.Path && serverName(s) == f.Name
		})) > 0
	}
	unlisted := 0
	for _, f := range own {
		switch isListed := slices.Contains(listed, f.Name); {
		case isListed && f.Shadows:
			r.add(CodeServerTaken, f.Name, "another entry of this name overrides the company's",
				fault.Manual("rename or remove it in %s", f.File))
		case isListed && f.Off != nil:
			r.add(CodeServerDisabled, f.Name, "the agent's settings leave it out", f.Off.Fix)
		case isListed, !list.ReportUnlisted, unlisted == maxUnlisted, f.Scope == clients.Managed,
			f.Scope == clients.System:
		case f.Shadows || !fromCode(f):
			unlisted++
			step := "remove it from " + f.File
			if f.Plugin != "" {
				step = "disable the plugin " + f.Plugin + " in " + r.agent.Spec().Label
			}
			r.add(CodeServerUnlisted, f.Name, "the bundle does not list this server",
				fault.Manual("%s, or ask the admin to list it", step))
		}
	}
	return nil
}

// addStep reports what a pull would have to change.
func (r serverReport) addStep(s plan.Step, survey clients.Survey) {
	name := serverName(s.Slot)
	switch {
	case s.Action == plan.Add && definedElsewhere(survey, name):
		r.add(CodeServerTaken, name, "another of the agent's files has a server of this name",
			pullAfter("rename or remove that one, which 'ccp doctor' shows"))
	case s.Action == plan.Add:
		r.add(CodeServerMissing, name, "the agent does not have this server", runPull)
	case s.Action == plan.Update:
		r.add(CodeServerModified, name, "the entry is not the bundle's, or is disabled", runPull)
	case s.Action == plan.Remove:
		r.add(CodeServerUnlisted, name, "the bundle no longer lists this server", runPull)
	case s.Action == plan.Yield && s.Holder == plan.Publisher:
		r.add(CodeServerTaken, name, "a server from an access code has this name",
			fault.Manual("ask the admin to rename the bundle's"))
	case s.Action == plan.Yield && s.Holder != "":
		r.add(CodeServerTaken, name, "a server from a plugin has this name", pullAfter("run 'ccp mcp remove "+name+"'"))
	case s.Action == plan.Yield:
		r.add(CodeServerTaken, name, "the user has a server of this name",
			fault.Remedy{Repair: fault.ReplaceServer, Path: fmt.Sprintf("%s:%d", s.File.Path, s.Line)})
	}
}
