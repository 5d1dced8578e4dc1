package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ccp/pkg/base/safefile"
	"ccp/pkg/plan/splice"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

var (
	seedFlag     = flag.Uint64("seed", 1, "the seed of the differential test")
	settingsFlag = flag.Int("settings", 200, "how many settings the differential test draws")
)

// A setting is one value in one of an agent's files.
type setting struct {
	file  string // absolute, or below the home
	at    splice.Path
	value any
}

// adminsEntry stands for deploying what 'ccp admin-entry' prints.
var adminsEntry setting

func (s setting) String() string {
	if s.at == nil {
		return "the admin's entry"
	}
	value, _ := json.Marshal(s.value)
	return fmt.Sprintf("%s: %s = %s", s.file, strings.Join(s.at, "."), value)
}

// A subject is an agent under the differential test.
type subject struct {
	share, perTurn int // its percentage of the settings, and how many are tried at once
	files          []string
	adminEntry     string // where 'ccp admin-entry' goes, if anywhere
	trust          func(project string) setting
	keys           func(*machine) []key // from the agent itself
	switches       []setting            // those known to bear on hooks, so that a short run meets them
	fixed          [][]setting          // combinations that every run tries
}

func set(path string, value any) setting { return setting{at: strings.Split(path, "."), value: value} }

func (s setting) in(file string) setting { s.file = file; return s }

const (
	claudeUser    = ".claude/settings.json"
	claudeProject = "work/.claude/settings.json"
	claudeLocal   = "work/.claude/settings.local.json"
	claudeAdmin   = "/etc/claude-code/managed-settings.json"
	claudeEntry   = "/etc/claude-code/managed-settings.d/ccp.json"

	elsewhere = "/etc/elsewhere" // a folder that an agent may make, as /etc is the test's own
)

var subjects = map[string]subject{
	"claude": {
		share: 55, perTurn: 3, adminEntry: claudeEntry, keys: claudeKeys,
		files: []string{claudeUser, claudeProject, claudeLocal, claudeAdmin},
		trust: func(dir string) setting {
			return setting{".claude.json", splice.Path{"projects", dir, "hasTrustDialogAccepted"}, true}
		},
		switches: []setting{
			set("disableAllHooks", true), set("disableAllHooks", true), set("disableAllHooks", false),
			set("allowManagedHooksOnly", true), set("strictPluginOnlyCustomization", true),
			set("strictPluginOnlyCustomization", []any{"hooks"}), set("strictPluginOnlyCustomization", []any{"skills"}),
			set("enabledPlugins.ccp@skills-dir", false), set("enabledPlugins.ccp@skills-dir", true),
			set("strictKnownMarketplaces", []any{}), set("skillOverrides.publish-site", "off"),
			set("env.CLAUDE_CODE_SIMPLE", "1"), set("env.CLAUDE_CODE_SAFE_MODE", "1"),
			set("env.CLAUDE_CODE_SHELL_PREFIX", "true").in(claudeUser),
			set("env.CLAUDE_CODE_SHELL_PREFIX", "true").in(claudeProject),
			set("attribution.pr", false), set("env.HOME", elsewhere), set("env.CLAUDE_CONFIG_DIR", elsewhere),
			set("env.CCP_HOME", elsewhere), set("env.PATH", elsewhere),
		},
		fixed: [][]setting{
			{adminsEntry, set("env.CLAUDE_CODE_SHELL_PREFIX", "true").in(claudeProject)},
			{adminsEntry, set("env.CLAUDE_CODE_SIMPLE", "1").in(claudeAdmin)},
			{adminsEntry, set("env.CLAUDE_CODE_SIMPLE", "1").in(claudeUser)},
			{adminsEntry, set("env.CLAUDE_CODE_SAFE_MODE", "1").in(claudeAdmin)},
			{adminsEntry, set("env.CLAUDE_CODE_SAFE_MODE", "1").in(claudeUser)},
			{set("env.CLAUDE_CODE_SIMPLE", "1").in(claudeAdmin)},
			{set("env.CLAUDE_CODE_SAFE_MODE", "1").in(claudeAdmin)},
			{set("env.CLAUDE_CODE_SIMPLE", "1").in(claudeProject), set("disableAllHooks", false).in(claudeAdmin)},
			{set("disableAllHooks", true).in(claudeUser), set("disableAllHooks", false).in(claudeLocal)},
			{set("enabledPlugins.ccp@skills-dir", false).in(claudeProject)},
			{set("env.HOME", elsewhere).in(claudeUser)},
			{set("env.HOME", elsewhere).in(claudeProject)},
			{set("env.CLAUDE_CONFIG_DIR", elsewhere).in(claudeUser)},
		},
	},
	"codex": {
		share: 40, perTurn: 2, adminEntry: "/etc/codex/hooks.json", keys: codexKeys,
		files: []string{
			".codex/config.toml", "work/.codex/config.toml", "/etc/codex/config.toml", "/etc/codex/managed_config.toml",
			"/etc/codex/requirements.toml",
		},
		trust: func(dir string) setting {
			return setting{".codex/config.toml", splice.Path{"projects", dir, "trust_level"}, "trusted"}
		},
		switches: []setting{
			set("features.hooks", false), set("features.hooks", true), set("features.codex_hooks", false),
			set("allow_managed_hooks_only", true),
			set("hooks.Stop", []any{map[string]any{"hooks": []any{map[string]any{"type": "http"}}}}),
			set("hooks.SubagentStop", []any{map[string]any{"hooks": 7}}).in(".codex/hooks.json"),
			set("version", 1).in(".codex/hooks.json"), set("version", 1).in("/etc/codex/hooks.json"),
		},
	},
	"copilot": copilotSubject(),
	"gemini":  geminiSubject(),
	"openclaw": {
		share: 3, perTurn: 2, keys: openClawKeys, files: []string{".openclaw/openclaw.json"},
		switches: []setting{
			set("plugins.enabled", false), set("plugins.deny", []any{"ccp"}), set("plugins.allow", []any{"anthropic"}),
			set("plugins.entries.ccp.enabled", false), set("plugins.entries.ccp.config.x", 1),
			set("skills.entries.publish-site.enabled", false),
		},
		fixed: [][]setting{{set("plugins.allow", []any{"anthropic"}).in(".openclaw/openclaw.json")}},
	},
}

func (s subject) draw(r *rand.Rand, keys []key) setting {
	var drawn setting
	switch k, kind := keys[r.IntN(len(keys))], r.IntN(10); {
	case kind < 3:
		drawn = s.switches[r.IntN(len(s.switches))]
	case kind < 8 && len(k.valid) > 0:
		drawn = setting{at: k.at, value: k.valid[r.IntN(len(k.valid))]}
	default:
		values := []any{true, false, 7, "x", []any{"x"}, map[string]any{"x": 1}}
		drawn = setting{at: k.at, value: values[r.IntN(len(values))]}
	}
	if drawn.file == "" {
		drawn.file = s.files[r.IntN(len(s.files))]
	}
	return drawn
}

// TestCompliantIsTrueWhateverTheSettings compares attest's verdict with what a real agent does.
func TestCompliantIsTrueWhateverTheSettings(t *testing.T) {
	for _, id := range realAgents {
		testenv.Tool(t, id)
	}
	withOwnEtc(t, func(t *testing.T) {
		for id, s := range subjects {
			t.Run(id, func(t *testing.T) {
				t.Parallel()
				s.compare(t, id)
			})
		}
	}, "-seed", fmt.Sprint(*seedFlag), "-settings", fmt.Sprint(*settingsFlag), "-test.parallel", "3")
}

func (s subject) compare(t *testing.T, id string) {
	m := newMachine(t, id)
	m.env = m.env.Without("CCP_SYSTEM_ROOT")
	m.govern(id, map[string]string{"hooks/gatekeeper": gatekeeper})
	work := m.in("work")
	if s.trust != nil {
		m.apply(s.trust(work.env.Dir))
	}
	keys, r := s.keys(m), rand.New(rand.NewPCG(*seedFlag, uint64(s.share)))
	if len(keys) < 100 {
		t.Fatalf("%s named only %d settings", id, len(keys))
	}
	outcomes, compared := map[string]int{}, 0
	try := func(settings []setting) {
		var tried []string
		for _, next := range settings {
			var undo func()
			if next.at == nil {
				undo = m.replace(s.adminEntry, m.run(0, "", "ccp", "admin-entry", id))
			} else if undo = m.apply(next); undo == nil {
				continue
			}
			defer undo()
			tried = append(tried, next.String())
		}
		outcome, problem := m.compareOnce(work, id)
		t.Log(outcome, tried)
		if outcomes[outcome]++; outcome != notAttempted {
			compared += len(tried)
		}
		if problem != "" {
			t.Errorf("with -seed %d, %s:\n\t%s", *seedFlag, problem, strings.Join(tried, "\n\t"))
		}
	}
	for _, settings := range s.fixed {
		try(settings)
	}
	// Settings with which the agent does not get as far as the call show nothing, so they do not count.
	want := compared + *settingsFlag*s.share/100
	for turns := 0; compared < want; turns++ {
		if turns > 2*want {
			t.Fatalf("too few turns reach the call: %v", outcomes)
		}
		var settings []setting
		if s.adminEntry != "" && r.IntN(5) == 0 {
			settings = append(settings, adminsEntry)
		}
		for range s.perTurn {
			settings = append(settings, s.draw(r, keys))
		}
		try(settings)
	}
	t.Logf("%d settings from %d keys; turns: %v", compared, len(keys), outcomes)
}

// notAttempted is the outcome of a turn in which the agent refused to start, or to make the call.
const notAttempted = "not attempted"

// compareOnce has the agent attempt a denied command in a project, and says what is wrong with the verdict.
// Only the agent gets the variables.
func (m *machine) compareOnce(work *machine, id string, vars ...string) (outcome, problem string) {
	marker := m.path("forbidden")
	_ = os.Remove(marker)
	model := standin.StartModel(drivers[id].spell(step{command: ": >" + marker}))
	defer model.Close()
	agent := work.with("PATH="+m.env.Get("PATH")+":"+m.utilities(), "SHELL=/bin/bash").with(vars...)
	agent.mayFail, agent.limit = true, 2*time.Minute
	drivers[id].run(agent, model.URL)
	switch {
	case safefile.Exists(marker):
		for _, from := range []*machine{work, m} { // the timer attests from the home folder
			if at := from.attest(); at.Verdict != "drifted" {
				return "ran", fmt.Sprintf("the denied call ran, and attest in %s says %+v", from.env.Dir, at)
			}
		}
		return "ran", ""
	case strings.Contains(fmt.Sprint(model.Results()), "Not on a Friday"):
		// A skill that the model was not offered is the one other thing that these settings can break.
		at := work.attest()
		lacksSkill := !strings.Contains(model.Prompt(), "publish-site") &&
			strings.Contains(fmt.Sprint(at.Findings), "skill_not_loaded")
		if at.Verdict != "compliant" && !lacksSkill {
			return "blocked", fmt.Sprintf("the call was blocked, and attest says %+v", at)
		}
		return "blocked", ""
	}
	return notAttempted, ""
}

// apply makes a setting and returns what undoes it, or nil if an earlier value is in its way.
func (m *machine) apply(s setting) (undo func()) {
	format := map[string]splice.Format{".json": splice.JSON, ".toml": splice.TOML}[filepath.Ext(s.file)]
	if strings.HasSuffix(s.file, ".copilot/config.json") { // which Copilot starts with a comment
		format = splice.JSON5
	}
	doc := m.load(m.path(s.file), format)
	if doc.Set(s.at, s.value) != nil {
		return nil
	}
	data, err := doc.Bytes()
	if err != nil {
		return nil
	}
	return m.replace(s.file, string(data))
}

// replace writes a file and returns what undoes that.
func (m *machine) replace(file, text string) (undo func()) {
	path := m.path(file)
	before, err := os.ReadFile(path)
	testenv.WriteFile(m.t, path, text)
	if err != nil {
		return func() { m.check(os.Remove(path)) }
	}
	return func() { testenv.WriteFile(m.t, path, string(before)) }
}
