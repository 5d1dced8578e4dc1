// Package rollout puts the rules in force in a machine's agents, by registering
// the hook and adding the bundle's skills, servers, instructions and settings, and observes
// whether they still are.
package rollout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/frost"
	"ccp/pkg/govern/serverlist"
	"ccp/pkg/home"
	"ccp/pkg/home/bundle"
	"ccp/pkg/home/plugins"
	"ccp/pkg/plan"
)

// A Machine is one user's agents and CCP_HOME.
type Machine struct {
	Env  host.Env
	Home string

	hashed map[string][]frost.Observation // by folder; see [Machine.After]
}

// A Source is the active bundle and its verified manifest.
type Source struct {
	Active bundle.Active
	Bundle frost.Verified
	// Replace is the user's own entries that they have agreed to give up.
	Replace []plan.Slot
}

// An Outcome is what Apply did.
type Outcome struct {
	Steps   []plan.Step
	Repairs []frost.Repair     // drift that was repaired, by place and bundle path
	Servers []serverlist.Entry // those that were written to some agent
	Notices []string           // what the user should know, and Apply could not change
}

func (o *Outcome) notice(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(o.Notices, text) {
		o.Notices = append(o.Notices, text)
	}
}

// Apply registers the hook in each agent and, given a bundle, makes its skills and
// servers the agent's. It writes nothing where all is as it should be. One agent's
// broken file does not stop the others.
func (m Machine) Apply(ctx context.Context, agents []clients.Agent, src *Source, now frost.Time) (Outcome, error) {
	defer m.noteApplied(agents, src)
	var out Outcome
	if len(agents) == 0 {
		return out, nil
	}
	ledger, err := plan.Open(ctx, m.Home)
	if err != nil {
		return out, err
	}
	defer ledger.Close()
	if err := m.Recover(ctx, ledger, agents); err != nil {
		return out, err
	}
	if _, sound := m.stamp(); !sound && m.placed() {
		out.Repairs = []frost.Repair{{
			Time: now, Code: CodeProgram, Path: reportPath(agents[0], m.Hook().Program), Place: placeOf(agents, 0),
			Hook: true,
		}}
		if err := bundle.In(m.Home).AddHistory(out.Repairs); err != nil {
			return out, err
		}
	}
	losses := make([]*frost.Repair, len(agents))
	for i, agent := range agents {
		losses[i] = m.hookLoss(agent)
	}
	// The program comes first: a registered hook that is missing blocks every call.
	if err := m.PlaceProgram(); err != nil {
		return out, fmt.Errorf("copy ccp to %s: %w", m.Hook().Program, err)
	}
	var list serverlist.List
	var listErr error
	if src != nil {
		list, listErr = src.Servers(ctx)
	}
	added, _ := plugins.Store{Home: m.Home}.All() // those that can be read
	errs := []error{listErr, m.forgetThrownAway(ctx, ledger, agents)}
	for i, agent := range agents {
		t := agentRun{ledger, agent, placeOf(agents, i), now, &out}
		note := func(err error) {
			if err != nil {
				errs = append(errs, fault.Failed.Errorf("%s: %w", agent.Spec().Label, err))
			}
		}
		// Another job's project may have a switch, so only what a pull repairs counts.
		if losses[i] != nil && losses[i].Code != clients.HookDisabled {
			m.noteHookLost(agent)
		}
		note(m.registerAndRecord(ctx, t, losses[i]))
		note(m.renewPlugins(ctx, t, added))
		if src == nil {
			continue
		}
		skillScope := func(s plan.Slot) bool { return ownedIn(plan.Bundle, agent)(s) && s.IsTree() }
		skills := src.skillItems(agent)
		m.share(t, func() []plan.Item { return skills })
		note(m.apply(ctx, t, skillScope, skills))
		if listErr == nil {
			note(m.applyServers(ctx, t, list, src.Replace))
		}
		note(m.applyContent(ctx, t, src))
	}
	err = errors.Join(errs...)
	if err == nil && src != nil && m.wasLost() {
		err = os.Remove(home.LostBefore.In(m.Home))
	}
	return out, err
}

// An agentRun is one agent's part of an Apply.
type agentRun struct {
	ledger *plan.Ledger
	agent  clients.Agent
	place  frost.Place
	now    frost.Time
	out    *Outcome
}

// ownedIn selects an owner's records in one home of an agent.
func ownedIn(owner plan.Owner, agent clients.Agent) plan.Scope {
	id := agent.ID()
	return func(s plan.Slot) bool { return s.Owner == owner && s.Client == id && s.Home == agent.Dir }
}

func (m Machine) apply(ctx context.Context, t agentRun, scope plan.Scope, items []plan.Item) error {
	p, err := t.ledger.Plan(scope, items)
	if err != nil {
		return err
	}
	return m.applyPlan(ctx, t, p)
}

// applyPlan applies a plan, and keeps the drift that it repairs as history.
func (m Machine) applyPlan(ctx context.Context, t agentRun, p *plan.Plan) error {
	var repairs []frost.Repair
	for _, s := range p.Steps() {
		for _, d := range s.Drift {
			r := frost.Repair{
				Time: t.now, Code: d.Code, Path: path.Join(reportPath(t.agent, s.File.Path), d.Path), Place: t.place,
				Hook: s.Owner == plan.Hook,
			}
			if serverScope(t.agent)(s.Slot) {
				r.Code, r.Path = CodeServerModified, serverPath(serverName(s.Slot))
				if d.Code == frost.Missing {
					r.Code = CodeServerMissing
				}
			}
			if s.Owner == plan.Settings {
				r.Code, r.Path = CodeSettingModified, settingPath(s.At.String())
			}
			repairs = append(repairs, r)
		}
	}
	// The history is saved before the repair, so that a kill cannot erase the evidence.
	if err := bundle.In(m.Home).AddHistory(repairs); err != nil {
		return err
	}
	m.noteWrites(t.agent, p)
	if err := p.Apply(ctx); err != nil {
		return err
	}
	steps, err := stepsOf(t.agent, p)
	t.out.Steps, t.out.Repairs = append(t.out.Steps, steps...), append(t.out.Repairs, repairs...)
	return err
}

// placeOf names an agent in an attestation: by its id, with a number for each
// further home of the same client.
func placeOf(agents []clients.Agent, i int) frost.Place {
	n := 1
	for _, earlier := range agents[:i] {
		if earlier.ID() == agents[i].ID() {
			n++
		}
	}
	if n == 1 {
		return frost.Place(agents[i].ID())
	}
	return frost.Place(fmt.Sprintf("%s-%d", agents[i].ID(), n))
}

// reportPath names an agent's file without telling the server the user's folders.
// For a skill that is its bundle path.
func reportPath(agent clients.Agent, file string) string {
	if rel, err := filepath.Rel(agent.Dir, file); err == nil && filepath.IsLocal(rel) {
		return filepath.ToSlash(rel)
	}
	// The folder is named only if it is the agent's, ccp's or the admin's, and not a home or a project.
	dir := filepath.Dir(file)
	if name := filepath.Base(dir); name == "."+agent.ID() || name == home.Programs.Name ||
		agent.Admin != "" && strings.HasPrefix(dir, agent.Admin) {
		return name + "/" + filepath.Base(file)
	}
	return filepath.Base(file)
}

type skill struct {
	name  string
	files []frost.Artifact // with paths inside the skill's folder
}

func (s skill) slot(agent clients.Agent) plan.Slot {
	return plan.Slot{
		Owner: plan.Bundle, Client: agent.ID(), Home: agent.Dir, File: plan.File{Path: agent.SkillDir(s.name)},
	}
}

func skills(b frost.Verified) []skill {
	var list []skill
	for _, a := range b.Artifacts() {
		if a.Kind != frost.KindSkill {
			continue
		}
		var name string
		name, a.Path, _ = strings.Cut(strings.TrimPrefix(a.Path, "skills/"), "/")
		if len(list) == 0 || list[len(list)-1].name != name {
			list = append(list, skill{name: name})
		}
		list[len(list)-1].files = append(list[len(list)-1].files, a)
	}
	return list
}

func (src *Source) skillItems(agent clients.Agent) []plan.Item {
	var items []plan.Item
	for _, s := range skills(src.Bundle) {
		items = append(items, plan.Item{
			Slot: s.slot(agent),
			Tree: &plan.Tree{Files: s.files, Copy: func(ctx context.Context, w io.Writer, file frost.Artifact) error {
				file.Path = path.Join("skills", s.name, file.Path)
				return src.Active.Copy(ctx, w, file)
			}},
		})
	}
	return items
}
