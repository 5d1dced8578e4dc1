package rollout

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/plan"
)

// What attestations report about settings. Each names a key of the bundle's, and none of the user's values.
const (
	CodeSettingModified   frost.Code = frost.CodePrefixCCP + "setting_modified"
	CodeSettingOverridden frost.Code = frost.CodePrefixCCP + "setting_overridden"
	CodeSettingRefused    frost.Code = frost.CodePrefixCCP + "setting_refused"
	CodeSettingIgnored    frost.Code = frost.CodePrefixCCP + "setting_ignored"
	CodeSettingUntried    frost.Code = frost.CodePrefixCCP + "setting_untried"
)

const trialFormat = 1

// A heldSetting is one of the bundle's that a pull leaves out of the user's file.
type heldSetting struct {
	Index  int        `json:"index"` // in the agent's settings
	Code   frost.Code `json:"code"`
	Detail string     `json:"detail"` // goes to the server
	Step   string     `json:"step"`   // stays on the machine
	// Replaced says that an earlier bundle's value stays in its place.
	Replaced bool `json:"replaced,omitempty"`
}

// A trialResult is what came of trying an agent's settings.
type trialResult struct {
	Settings frost.Digest  `json:"settings"`
	Program  string        `json:"program"`
	File     frost.Digest  `json:"file"`           // the user's, as the pull left it
	Retry    time.Time     `json:"retry,omitzero"` // set if the program gave no answer
	Held     []heldSetting `json:"held,omitempty"`
	// Kept has the digests of an earlier bundle's settings that stay in place of held ones.
	Kept []frost.Digest `json:"kept,omitempty"`
}

func digestSettings(agent clients.Agent) frost.Digest {
	return frost.Sum(fmt.Appendf(nil, "%#v", agent.Content.Settings))
}

func digestFile(file plan.File) frost.Digest {
	data, _ := plan.ReadFile(file.Path) // a plan reports one that cannot be read
	return frost.Sum(data)
}

// lastTrial returns the zero value unless these very settings were tried.
func (m Machine) lastTrial(agent clients.Agent) trialResult {
	var last trialResult
	err := safefile.LoadState(m.answerPath(agent, "-settings"), trialFormat, &last)
	if err != nil || last.Settings != digestSettings(agent) {
		return trialResult{}
	}
	last.Held = slices.DeleteFunc(last.Held, func(h heldSetting) bool {
		return h.Index < 0 || h.Index >= len(agent.Content.Settings)
	})
	return last
}

// heldSettings returns those that the last pull left out.
func (m Machine) heldSettings(agent clients.Agent) []heldSetting {
	if len(agent.Content.Settings) == 0 {
		return nil
	}
	return m.lastTrial(agent).Held
}

func withoutHeld(settings []clients.Setting, held []heldSetting) []clients.Setting {
	var rest []clients.Setting
	for i, s := range settings {
		if !slices.ContainsFunc(held, func(h heldSetting) bool { return h.Index == i }) {
			rest = append(rest, s)
		}
	}
	return rest
}

// applySettings sets the keys that the agent accepts. In place of one that it does not, the company's last
// accepted value stays. All other keys that ccp had set are given back.
// Nothing is written before it is tried, so a kill leaves no value that the agent rejects.
func (m Machine) applySettings(ctx context.Context, t agentRun) error {
	scope, settings := ownedIn(plan.Settings, t.agent), t.agent.Content.Settings
	if len(settings) == 0 {
		return m.apply(ctx, t, scope, nil)
	}
	file := t.agent.Client.(clients.Configurable).SettingsFile(t.agent)
	isShared := m.isShared(t.agent)
	earlier := settingsSet(t.ledger, scope)
	planFor := func(r trialResult) (*plan.Plan, error) {
		kept := slices.DeleteFunc(slices.Clone(earlier), func(s clients.Setting) bool {
			return !slices.Contains(r.Kept, digestSetting(s))
		})
		items := t.agent.SettingItems(file, append(withoutHeld(settings, r.Held), kept...))
		for i := range items {
			items[i].Named = !isShared // a value that is right already may be another home's work, and not the user's
		}
		return t.ledger.Plan(scope, items)
	}
	last := m.lastTrial(t.agent)
	result := last
	p, err := planFor(last)
	if program := programStamp(t.agent); err != nil || !last.holds(program, file, p) {
		if result, err = m.trySettings(ctx, t, file, earlier); err != nil {
			return err
		}
		result.Settings, result.Program = digestSettings(t.agent), program
		if p, err = planFor(result); err != nil {
			return err
		}
	}
	if err := m.applyPlan(ctx, t, p); err != nil {
		return err
	}
	for _, h := range worded(settings, result.Held) {
		t.out.notice("%s in %s: %s; %s", settings[h.Index].Key(), t.agent.Spec().Label, h.Detail, h.Step)
	}
	if result.File = digestFile(file); reflect.DeepEqual(result, last) {
		return nil
	}
	return safefile.SaveState(m.answerPath(t.agent, "-settings"), trialFormat, result)
}

// worded returns held settings with their details as sentences. A list's members with one cause share a sentence.
func worded(settings []clients.Setting, held []heldSetting) []heldSetting {
	var lines []heldSetting
	var members [][]string
	for _, h := range held {
		s := settings[h.Index]
		i := slices.IndexFunc(lines, func(l heldSetting) bool {
			return settings[l.Index].Key() == s.Key() && l.Detail == h.Detail
		})
		if i < 0 {
			i, lines, members = len(lines), append(lines, h), append(members, nil)
		}
		if s.Member {
			members[i] = append(members[i], clients.QuoteValue(s.Value))
		}
	}
	for i, h := range lines {
		outcome := "not set"
		if members[i] != nil {
			outcome = "left out " + clients.Brief(strings.Join(members[i], ", "))
		}
		if h.Replaced {
			outcome += ", and the company's earlier value stays"
		}
		lines[i].Detail = outcome + ": " + h.Detail
	}
	return lines
}

// holds reports whether a plan can go ahead with no new trial.
func (r trialResult) holds(program string, file plan.File, p *plan.Plan) bool {
	if r.Settings.IsZero() || r.Program != program || !r.Retry.IsZero() && time.Now().After(r.Retry) {
		return false
	}
	return r.File == digestFile(file) || len(r.Held) == 0 && !slices.ContainsFunc(p.Steps(), plan.Step.Writes)
}

func (r contentReport) observeSettings(held []heldSetting) {
	settings, label := r.agent.Content.Settings, r.agent.Spec().Label
	configurable, ok := r.agent.Client.(clients.Configurable)
	if !ok || len(settings) == 0 {
		return
	}
	reported := map[string]bool{}
	add := func(key string, code frost.Code, detail string, fix fault.Remedy) {
		r.note(r.Place, code, settingPath(key), detail, fix)
		reported[key] = true
	}
	for _, h := range worded(settings, held) {
		add(settings[h.Index].Key(), h.Code, h.Detail, pullAfter(h.Step))
	}
	file := configurable.SettingsFile(r.agent)
	own := clients.LoadLayer(clients.User, file.Format, file.Path)
	fix := runPull
	if own.Err != nil {
		fix = pullAfter(own.Err.Error() + "; correct that")
	}
	for _, key := range clients.Unmet(withoutHeld(settings, held), own.Get()) {
		add(key, CodeSettingModified, "the user's settings do not have the company's value", fix)
	}
	settings = slices.DeleteFunc(slices.Clone(settings), func(s clients.Setting) bool { return reported[s.Key()] })
	for _, s := range settings {
		if lacks := r.said.Lacks[s.Key()]; lacks != "" && s.Value == true {
			add(s.Key(), CodeSettingIgnored, label+" itself says that the machine lacks "+lacks,
				fault.Manual("install them"))
		}
	}
	rules := configurable.SettingRules()
	for i, folder := range r.folders {
		there := r.agent.In(folder)
		for j, layers := range configurable.SettingLayers(there) {
			unmet := rules.Unmet(settings, layers)
			basis := "its files say"
			if j == 0 && i < len(r.said.Unmet) {
				unmet, basis = r.said.Unmet[i], label+" itself says"
			}
			for _, s := range settings {
				if slices.Contains(unmet, s.Key()) {
					add(s.Key(), CodeSettingOverridden, basis+" that the company's value is not in effect",
						endOverride(rules, s, layers))
				}
			}
		}
	}
}

func settingPath(key string) string { return frost.SettingsFolder + key }

// endOverride names the key that outranks a setting, or the strongest file that has another value.
func endOverride(rules clients.SettingRules, s clients.Setting, layers []clients.Layer) fault.Remedy {
	remove := func(key string, l clients.Layer) fault.Remedy {
		if l.Scope == clients.Managed || l.Scope == clients.System {
			return fault.Manual("ask your admin to remove %s from %s", key, l.Path)
		}
		return fault.Manual("remove %s from %s", key, l.Path)
	}
	if rival, l := rules.RivalIn(s, layers); rival != "" {
		return remove(rival, l)
	}
	for _, l := range slices.Backward(layers) {
		if l.Get(s.At...) != nil && !s.Holds(l.Get()) && l.Scope != clients.System {
			return remove(s.Key(), l)
		}
	}
	return fault.Manual("correct what 'ccp doctor' names, or ask your admin about managed settings")
}
