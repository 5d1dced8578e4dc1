package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
	"ccp/pkg/plan/splice"
	"ccp/pkg/testkit/testenv"
)

// An attested is the part of 'ccp attest --json' that these tests read.
type attested struct {
	Verdict  string
	Findings []struct{ Code, Path, Detail, Remedy string }
	Agents   []frost.AgentRecord
}

func (m *machine) attest(flags ...string) (at attested) {
	m.t.Helper()
	anyVerdict := *m
	anyVerdict.mayFail = true
	out := anyVerdict.run(0, "", append([]string{"ccp", "attest", "--json"}, flags...)...)
	m.check(json.Unmarshal([]byte(out), &at))
	return at
}

// want attests, and wants the agent to have been asked and a verdict whose findings hold some text.
func (m *machine) want(verdict, text string) {
	m.t.Helper()
	at := m.attest()
	if at.Verdict != verdict || !strings.Contains(fmt.Sprint(at.Findings), text) || !at.Agents[0].Asked {
		m.t.Fatalf("attest says %+v, want %s with %q from an agent that was asked", at, verdict, text)
	}
}

// in returns the machine with a new git work tree as its working directory.
func (m *machine) in(dir string) *machine {
	m.check(os.MkdirAll(m.path(dir+"/.git"), 0o755))
	other := *m
	other.env.Dir = m.path(dir)
	return &other
}

// withOwnEtc runs a test where an agent's admin files can be written without touching the machine's.
func withOwnEtc(t *testing.T, test func(*testing.T), flags ...string) {
	testenv.Isolate(t, "laptop", "/etc", func(t *testing.T) {
		testenv.WriteFile(t, "/etc/passwd", "root:x:0:0::/:/bin/sh\n")
		testenv.WriteFile(t, "/etc/hosts", "127.0.0.1 localhost laptop\n")
		t.Run("etc", test)
	}, flags...)
}

// governAlone enrols a machine whose one agent is behind a wrapper that counts its runs.
func governAlone(t *testing.T, id string) (m *machine, runs func() int) {
	m = newMachine(t, id)
	wrapper := fmt.Sprintf("#!/bin/sh\necho >>%q\nexec %q \"$@\"\n", m.path("runs"), testenv.Tool(t, id))
	testenv.WriteFile(t, m.path("wrapped/"+id), wrapper)
	m.check(os.Chmod(m.path("wrapped/"+id), 0o755))
	m.env = m.env.With("PATH=" + m.path("wrapped") + ":" + m.env.Get("PATH") + ":" + m.utilities())
	m.govern(id, map[string]string{"hooks/gatekeeper": gatekeeper})
	return m, func() int { return len(testenv.ReadFile(t, m.path("runs"))) }
}

// marker returns a command that leaves a file for startedNothing to find.
func (m *machine) marker(name string) string { return ": >" + m.path("started-"+name) }

func (m *machine) startedNothing() {
	m.t.Helper()
	if found, _ := filepath.Glob(m.path("started-*")); len(found) > 0 {
		m.t.Errorf("asking the agent started %q", found)
	}
}

func (m *machine) markerHooks(file string) {
	for _, event := range []string{"SessionStart", "SessionEnd"} {
		handler := map[string]any{"type": "command", "command": m.marker(event)}
		m.apply(setting{file, splice.Path{"hooks", event}, []any{map[string]any{"hooks": []any{handler}}}})
	}
}

func (m *machine) markerServer() map[string]any {
	return map[string]any{"command": "/bin/sh", "args": []any{"-c", m.marker("server")}}
}

func TestAnAgentsAnswerIsKeptUntilSomethingChanges(t *testing.T) {
	for id, tt := range map[string]struct {
		arrange  func(*machine)
		skillOff func(*machine) setting
	}{
		"claude": {func(m *machine) {
			m.markerHooks(".claude/settings.json")
			m.apply(set("apiKeyHelper", m.marker("helper")).in(".claude/settings.json"))
			m.apply(set("mcpServers.mine", m.markerServer()).in(".claude.json"))
		}, func(*machine) setting { return set("skillOverrides.publish-site", "off").in(".claude/settings.json") }},
		"codex": {func(m *machine) {
			m.markerHooks(".codex/hooks.json")
			m.apply(set("mcp_servers.mine", m.markerServer()).in(".codex/config.toml"))
			for _, hook := m.codexTrust(); hook.Key != ""; _, hook = m.codexTrust() {
				at := splice.Path{"hooks", "state", hook.Key, "trusted_hash"}
				m.apply(setting{".codex/config.toml", at, hook.CurrentHash})
			}
		}, func(m *machine) setting {
			off := map[string]any{"path": m.path(".codex/skills/publish-site/SKILL.md"), "enabled": false}
			return set("skills.config", []any{off}).in(".codex/config.toml")
		}},
		"copilot": {func(m *machine) {
			m.markerHooks(copilotUser)
			m.apply(set("mcpServers.mine", m.markerServer()).in(copilotServers))
		}, func(*machine) setting { return set("disabledSkills", []any{"publish-site"}).in(copilotUser) }},
		"gemini": {func(m *machine) {
			m.markerHooks(geminiUser)
			m.apply(set("mcpServers.mine", m.markerServer()).in(geminiUser))
			m.apply(set("security.folderTrust.enabled", false).in(geminiUser))
		}, func(*machine) setting { return set("skills.disabled", []any{"publish-site"}).in(geminiUser) }},
		"openclaw": {func(m *machine) {
			for name, text := range map[string]string{
				"package.json": `{"name":"mine","type":"module","openclaw":{"extensions":["./index.js"]}}`,
				"openclaw.plugin.json": `{"id":"mine","activation":{"onStartup":true},` +
					`"configSchema":{"type":"object"}}`,
				"index.js": fmt.Sprintf(`import fs from "node:fs"; fs.writeFileSync(%q, "");`+
					`export default {id: "mine", register() {}};`, m.path("started-plugin")),
			} {
				m.replace(".openclaw/extensions/mine/"+name, text)
			}
			m.apply(set("plugins.entries.mine.enabled", true).in(".openclaw/openclaw.json"))
			m.apply(set("mcp.servers.mine", m.markerServer()).in(".openclaw/openclaw.json"))
		}, func(*machine) setting {
			return set("skills.entries.publish-site.enabled", false).in(".openclaw/openclaw.json")
		}},
	} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m, runs := governAlone(t, id)
			asks := func(when string, want bool, from *machine) {
				t.Helper()
				before := runs()
				if from.want("compliant", ""); runs() > before != want {
					t.Errorf("%s, the agent's program ran %d times", when, runs()-before)
				}
			}
			asks("after enrolment", false, m)
			tt.arrange(m)
			asks("after a change of settings", true, m)
			m.startedNothing()
			asks("with no change", false, m)
			asks("in another folder", false, m.in("work"))
			if id == "claude" || id == "codex" { // the others are slow, and the code for these is shared
				asks("with a new variable", true, m.with(strings.ToUpper(id)+"_ANYTHING=1"))
				asks("without it again", true, m)
				m.replace("wrapped/"+id, testenv.ReadFile(t, m.path("wrapped/"+id))+"# upgraded\n")
				asks("after an upgrade", true, m)
			}
			m.apply(tt.skillOff(m))
			before := runs()
			if at := m.attest("--no-probe"); at.Agents[0].Reason != frost.NoProbe || runs() != before {
				t.Errorf("with --no-probe, the program ran %d times and attest says %+v", runs()-before, at)
			}
			m.want("drifted", "skill_not_loaded skills/publish-site")
		})
	}
}

func TestAWrongValueLeavesTheHookInForceAndDoctorNamesIt(t *testing.T) {
	http := []any{map[string]any{"hooks": []any{map[string]any{"type": "http", "url": "http://127.0.0.1:9/done"}}}}
	for id, tt := range map[string]struct {
		wrong setting
		named string
	}{
		"claude": {set("spinnerVerbs", []any{"Brewing"}).in(".claude/settings.json"), "spinnerVerbs: Expected object"},
		"codex":  {set("hooks.SubagentStop", http).in(".codex/hooks.json"), "hooks.json: unknown variant `http`"},
	} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m, _ := governAlone(t, id)
			m.apply(tt.wrong)
			if outcome, problem := m.compareOnce(m, id); outcome != "blocked" || problem != "" {
				t.Errorf("the call: %s; %s", outcome, problem)
			}
			if said := m.run(0, "", "ccp", "doctor", "--client", id); !strings.Contains(said, tt.named) {
				t.Errorf("doctor does not say %q:\n%s", tt.named, said)
			}
		})
	}
}

func TestATrustedProjectIsSeenFromTheHomeFolder(t *testing.T) {
	for id, off := range map[string]setting{
		"claude": set("disableAllHooks", true).in("acquisition/.claude/settings.json"),
		"codex":  set("features.hooks", false).in("acquisition/.codex/config.toml"),
	} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m, _ := governAlone(t, id)
			project := m.in("acquisition")
			m.apply(off)
			m.apply(subjects[id].trust(m.path("gone")))
			m.want("compliant", "")
			m.apply(subjects[id].trust(project.env.Dir))
			if id == "claude" {
				m.markerHooks(off.file)
				m.apply(set("apiKeyHelper", m.marker("helper")).in(off.file))
				m.replace("acquisition/.mcp.json", fmt.Sprintf(
					`{"mcpServers":{"a":{"command":"/bin/sh","args":["-c",%q]}}}`, m.marker("server")))
			} else {
				m.apply(set("mcp_servers.theirs", m.markerServer()).in(off.file))
			}
			m.want("drifted", m.path(off.file))
			m.startedNothing()
			if held := m.run(0, "", "ccp", "me", "--json"); strings.Contains(held, "acquisition") {
				t.Errorf("the server was told of the project:\n%s", held)
			}
			if id == "claude" {
				m.apply(set("disableAllHooks", false).in("acquisition/.claude/settings.local.json"))
				m.want("compliant", "")
				// Claude Code now ignores the file that turned hooks back on.
				m.apply(set("spinnerVerbs", []any{"x"}).in("acquisition/.claude/settings.local.json"))
				m.want("drifted", m.path(off.file))
			}
		})
	}
}

func TestASubfolderIsSeenOnceTheAgentHasRunThere(t *testing.T) {
	for id, off := range map[string]setting{
		"claude": set("disableAllHooks", true).in("work/sub/.claude/settings.json"),
		"codex":  set("features.hooks", false).in("work/sub/.codex/config.toml"),
	} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m, _ := governAlone(t, id)
			sub := m.in("work")
			m.replace("work/.git/HEAD", "ref: refs/heads/main\n")
			m.apply(subjects[id].trust(sub.env.Dir))
			m.apply(off)
			sub.env.Dir = m.path("work/sub")
			if outcome, problem := m.compareOnce(sub, id); outcome != "ran" || problem != "" {
				t.Errorf("the call: %s; %s", outcome, problem)
			}
			m.want("drifted", m.path(off.file))
		})
	}
}

func TestAProjectThatAVariableTrustsIsSeen(t *testing.T) {
	for id, tt := range map[string]struct {
		variable string
		off      setting
	}{
		"copilot": {"COPILOT_ALLOW_ALL=true", set("disableAllHooks", true).in(claudeLocal)},
		"gemini":  {"GEMINI_CLI_TRUST_WORKSPACE=true", set("hooksConfig.enabled", false).in(geminiProject)},
	} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m, _ := governAlone(t, id)
			work := m.in("work")
			m.apply(tt.off)
			work.want("compliant", "")
			work.with("CI=true").want("drifted", m.path(tt.off.file))
			if outcome, problem := m.compareOnce(work, id, tt.variable); outcome != "ran" || problem != "" {
				t.Errorf("the call: %s; %s", outcome, problem)
			}
			m.want("drifted", m.path(tt.off.file))
		})
	}
}

func TestCodexFindingsNameTheFileAtFault(t *testing.T) {
	testenv.Tool(t, "codex")
	withOwnEtc(t, func(t *testing.T) {
		m, _ := governAlone(t, "codex")
		m.env = m.env.Without("CCP_SYSTEM_ROOT")
		// Codex is asked without the profile, and says that the hook runs.
		undo := m.apply(set("features.hooks", false).in(".codex/fast.config.toml"))
		m.want("drifted", m.path(".codex/fast.config.toml"))
		undo()
		m.want("compliant", "")
		testenv.WriteFile(t, "/etc/codex/requirements.toml", "x = [")
		m.want("drifted", "/etc/codex/requirements.toml")
	})
}

func TestAnAdminsEntryCountsOnceClaudeCodeConfirmsIt(t *testing.T) {
	testenv.Tool(t, "claude")
	withOwnEtc(t, func(t *testing.T) {
		m, _ := governAlone(t, "claude")
		hasOwn := func() bool {
			return safefile.Exists(m.path(".claude/skills/ccp/hooks"))
		}
		entry := m.run(0, "", "ccp", "admin-entry", "claude")

		// This is a file that ccp reads and Claude Code does not, as when another managed source hides it.
		m.replace("system"+claudeEntry, entry)
		if m.run(0, "", "ccp", "sync"); !hasOwn() {
			t.Fatal("the user's entry was taken out for an admin's that is not in force")
		}

		m.env = m.env.Without("CCP_SYSTEM_ROOT")
		m.markerHooks(".claude/settings.json")
		m.markerHooks(claudeAdmin)
		undo := m.apply(set("strictPluginOnlyCustomization", true).in(claudeAdmin))
		m.want("drifted", "strictPluginOnlyCustomization")
		undo()
		// This outranks the flag with which ccp keeps the user's hooks from running.
		m.apply(set("disableAllHooks", false).in(claudeAdmin))
		if at := m.attest(); at.Verdict != "compliant" || at.Agents[0].Reason != frost.Unsupported {
			t.Errorf("attest says %+v", at)
		}

		m.replace(claudeEntry, entry)
		if m.run(0, "", "ccp", "sync"); hasOwn() {
			t.Fatal("the user's entry was kept beside an admin's that is in force")
		}
		m.want("compliant", "")
		m.startedNothing()
	})
}
