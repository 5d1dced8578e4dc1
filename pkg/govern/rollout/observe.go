package rollout

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/frost"
	"ccp/pkg/home/bundle"
	"ccp/pkg/plan"
)

// What attestations report beside the faults of a hook.
const (
	// CodeProgram means that the ccp that an agent runs is missing or changed, or does not find its rules.
	CodeProgram = clients.HookProgram
	// CodeSkillTaken means that the user has a skill of the same name as the bundle's.
	CodeSkillTaken frost.Code = frost.CodePrefixCCP + "skill_name_taken"
	// CodeSkillUnloaded means that a skill is in place, and the agent says that it does not load it.
	CodeSkillUnloaded frost.Code = frost.CodePrefixCCP + "skill_not_loaded"
)

// A Report is what was observed in the agents. Only the server grades it.
type Report struct {
	Places       []frost.Place
	Agents       []frost.AgentRecord
	Observations []frost.Observation
	Notes        []frost.Finding
	Fixes        map[frost.Finding]fault.Remedy // for the notes; they name local paths, so they stay here
	Said         map[frost.Place]string         // why an agent gave no answer, which stays here too
}

func (r *Report) note(place frost.Place, code frost.Code, path, detail string, fix fault.Remedy) {
	f := frost.Finding{Code: code, Path: path, Place: place, Detail: detail}
	// Several projects can have one finding, as it does not name them.
	if earlier, ok := r.Fixes[f]; !ok {
		r.Notes = append(r.Notes, f)
	} else if earlier.Step != "" && earlier != fix {
		fix.Step = strings.TrimSuffix(earlier.Step+"; "+fix.Step, "; ")
	}
	r.Fixes[f] = fix
}

// LoadSkill is the remedy of a skill that an agent does not load.
func LoadSkill(agent clients.Agent) fault.Remedy {
	return fault.Manual("remove the setting that switches it off in %s, or ask your admin to", agent.Spec().Label)
}

// maxUnloaded keeps an agent's findings within what an attestation carries.
const maxUnloaded = 50

// pullAfter is the remedy of a pull that works once the user has taken a step.
func pullAfter(step string) fault.Remedy { return fault.Remedy{Step: step, Repair: fault.Pull} }

// HookFaults says, from files alone, why an agent would not run the hook.
func (m Machine) HookFaults(agent clients.Agent) []clients.HookFault {
	return m.withOwnFaults(agent, agent.HookFaults(agent, m.Hook()))
}

// Observe hashes the skill folders that ccp made in each agent, and finds whether
// the agent will run the hook, loads those skills and has the bundle's servers. It
// reports nothing from the user's own skills.
func (m Machine) Observe(ctx context.Context, agents []clients.Agent, b frost.Verified, when Asking) (Report, error) {
	r := Report{Fixes: map[frost.Finding]fault.Remedy{}, Said: map[frost.Place]string{}}
	if len(agents) == 0 {
		return r, nil
	}
	ledger, err := plan.Read(m.Home)
	if err != nil {
		return r, err
	}
	checks := make([]AgentCheck, len(agents))
	var wg sync.WaitGroup
	for i, agent := range agents {
		wg.Go(func() { checks[i] = m.CheckAgent(ctx, ledger, agent, when) })
	}
	wg.Wait()
	for i, agent := range agents {
		c, place := checks[i], placeOf(agents, i)
		c.Place, r.Said[place] = place, c.Said
		r.Places, r.Agents = append(r.Places, place), append(r.Agents, c.AgentRecord)
		for _, name := range c.Unloaded[:min(len(c.Unloaded), maxUnloaded)] {
			r.note(place, CodeSkillUnloaded, "skills/"+name, "the agent does not load this skill", LoadSkill(agent))
		}
		for _, f := range c.Faults {
			r.note(place, f.Code, reportPath(agent, f.File), f.Detail, f.Fix)
		}
		agent.Content = c.content
		content := contentReport{&r, c, agent.ReadingConfigOnce()}
		content.observeInstructions(ledger)
		content.observeSettings(m.heldSettings(agent))
		made := map[string]bool{}
		for _, name := range placedSkills(ledger, agent) {
			made[name] = true
		}
		for _, s := range skills(b) {
			if !made[s.name] && !s.isSameOrAbsent(ctx, agent.SkillDir(s.name)) {
				r.note(place, CodeSkillTaken, "skills/"+s.name,
					"the user has a skill of this name", pullAfter("rename your own "+agent.SkillDir(s.name)))
				continue
			}
			made[s.name] = true
		}
		for _, name := range slices.Sorted(maps.Keys(made)) {
			found, err := m.hash(ctx, bundle.Site{Dir: agent.SkillDir(name), Place: place, Prefix: "skills/" + name})
			if err != nil {
				return r, err
			}
			r.Observations = append(r.Observations, found...)
		}
	}
	err = m.observeServers(ctx, &r, ledger, agents, b)
	return r, err
}

// After returns the machine for an observation that directly follows some steps. The folders
// that they hashed and left alone are not hashed a second time.
func (m Machine) After(steps []plan.Step) Machine {
	m.hashed = map[string][]frost.Observation{}
	for _, s := range steps {
		m.hashed[s.File.Path] = s.Hashed
	}
	return m
}

func (m Machine) hash(ctx context.Context, site bundle.Site) ([]frost.Observation, error) {
	if m.hashed[site.Dir] == nil {
		return bundle.Observe(ctx, site)
	}
	found := slices.Clone(m.hashed[site.Dir])
	for i := range found {
		found[i].Place, found[i].Path = site.Place, site.Prefix+"/"+found[i].Path
	}
	return found, nil
}

// isSameOrAbsent reports whether a folder that ccp did not make holds exactly this skill, or nothing.
func (s skill) isSameOrAbsent(ctx context.Context, dir string) bool {
	if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return err != nil
	}
	found, err := bundle.Observe(ctx, bundle.Site{Dir: dir})
	return err == nil && (len(found) == 0 || len(bundle.Compare(s.files, found)) == 0)
}
