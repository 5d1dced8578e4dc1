package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ccp/clients"
	"ccp/clients/all"
	"ccp/pkg/base/safefile"
	"ccp/pkg/plan/splice"
	"ccp/pkg/testkit/testenv"
)

// A contentCase is one agent's part in the test of instructions and settings.
type contentCase struct {
	own      string // the file of the user's own instructions
	settings string // the user's file
	mine     string // what it holds at first
	company  string // the bundle's file, which also sets values that the agent does not take
	findings []string
	// resume is what a wrapper runs in order to go on with the last session, if that is tested.
	resume string
	// slip is a mistyped key of the user's own, and voided is what attest then finds beside the findings.
	slip   string
	voided []string
	// override, in a project, takes back a key and withholds the instructions, if the agent has projects.
	override func(m *machine) (findings []string)
}

var contentCases = map[string]contentCase{
	"claude": {
		own: ".claude/CLAUDE.md", settings: ".claude/settings.json",
		mine: `{"cleanupPeriodDays":  9, "permissions": {"deny": ["Read(mine)"]}}`,
		company: `{"cleanupPeriodDays": 7, "permissions": {"deny": ["WebFetch", "bad(("], "defaultMode": "nope",
			"disableBypassPermissionsMode": "disable"}, "sandbox": {"enabeld": true, "enabled": true}, "model": "sonnet",
			"allowManagedMcpServersOnly": true}`,
		findings: []string{
			"ignored settings/allowManagedMcpServersOnly", "refused settings/permissions.defaultMode Expected one of",
			`refused settings/permissions.deny left out "bad((": the agent rejects`, "ignored settings/sandbox.enabeld",
			"ignored settings/sandbox.enabled itself says that the machine lacks its sandbox's programs",
		},
		slip: `"spinnerVerbs": ["x"],`,
		voided: []string{
			"overridden settings/cleanupPeriodDays", "overridden settings/model",
			"overridden settings/permissions.disableBypassPermissionsMode", "overridden settings/sandbox.enabled",
		},
		resume: `"$@" --continue`,
		override: func(m *machine) []string {
			testenv.WriteFile(m.t, m.path(".claude/settings.json"),
				`{"cleanupPeriodDays": 1, "claudeMdExcludes": ["**/{ccp,x}/*"], "env": {"ANTHROPIC_MODEL": "haiku"}}`)
			return []string{
				"withheld instructions.md itself says", "overridden settings/cleanupPeriodDays itself says",
				"overridden settings/model itself says",
			}
		},
	},
	"codex": {
		own: ".codex/AGENTS.md", settings: ".codex/config.toml",
		mine: "sandbox_mode = 'danger-full-access' # mine\n",
		company: "sandbox_mode = 'read-only'\nweb_search = 'nope'\nanalytics.enabled = false\n" +
			"features.nonsense = true\nsandbox_workspace_write.writable_roots = ['~/shared']\n",
		findings: []string{"ignored settings/features.nonsense", "refused settings/web_search unknown variant `nope`"},
		slip:     "hide_agent_reasoning = 'maybe'\n",
		voided:   []string{"hook_disabled config.toml refuses its configuration"},
		resume:   `"${@:1:$#-1}" resume --last go`,
		override: func(m *machine) []string {
			testenv.WriteFile(m.t, m.path(".codex/config.toml"), "sandbox_mode = 'workspace-write'\n")
			trust := splice.Path{"projects", m.env.Dir, "trust_level"}
			m.apply(setting{m.path("~/.codex/config.toml"), trust, "trusted"})
			return []string{"overridden settings/sandbox_mode itself says"}
		},
	},
	"gemini": {
		own: ".gemini/GEMINI.md", settings: geminiUser,
		// The mistyped vimMode voids nothing: the turn shows that the excluded tool is still gone.
		mine: `{"ui": {"hideTips":  false}, "tools": {"exclude": ["glob"]}, "general": {"vimMode": "yes"}} // mine`,
		company: `{"ui": {"hideTips": true, "hideBanner": 7, "nonsense": 1}, "tools": {"exclude": ["web_fetch", 7]},
			"general": {"defaultApprovalMode": "default"}}`,
		findings: []string{
			"refused settings/ui.hideBanner Expected boolean", "ignored settings/ui.nonsense does not know",
			"refused settings/tools.exclude left out 7: the agent rejects it: Expected string",
		},
		override: func(m *machine) []string {
			testenv.WriteFile(m.t, m.path(geminiUser),
				`{"ui": {"hideTips": false}, "tools": {"exclude": ["replace"], "approvalMode": "auto_edit"}}`)
			m.apply(trustInGemini(m.env.Dir).in("~/" + geminiTrust))
			m.apply(set("ccp-instructions.overrides", []any{"!" + m.env.Dir + "/*"}).in("~/" + geminiSwitches))
			return []string{
				"withheld instructions.md", "overridden settings/ui.hideTips",
				"overridden settings/general.defaultApprovalMode",
			}
		},
	},
	"copilot": {
		own: ".copilot/copilot-instructions.md", settings: copilotUser,
		mine: `{"memory":  true, "deniedUrls": ["mine.example"]} // mine`,
		company: `{"memory": false, "deniedUrls": ["paste.example"], "respectGitignore": true, "theme": 7,
			"commandHistoryMaxSize": 9, "nonsense": 1, "sandbox": {"enabled": true}}`,
		findings: []string{
			"refused settings/theme does not accept", "ignored settings/nonsense",
			"refused settings/sandbox.enabled hook in its sandbox",
		},
		slip: `"stream": "maybe",`,
		voided: []string{
			"overridden settings/memory itself says", "overridden settings/deniedUrls",
			"overridden settings/commandHistoryMaxSize", // the company's respectGitignore is also the default
		},
		override: func(m *machine) []string {
			m.replace(".github/copilot/settings.json", `{"respectGitignore": false, "memory": true}`)
			m.apply(trustInCopilot(m.env.Dir).in(m.path("~/.copilot/config.json")))
			return []string{"overridden settings/respectGitignore"}
		},
	},
	"openclaw": {
		own: "AGENTS.md", settings: ".openclaw/openclaw.json",
		mine:     "{tools: {elevated: {enabled: true}}} // mine\n",
		company:  `{tools: {elevated: {enabled: false}, nonsense: 1}}`,
		findings: []string{"refused settings/tools.nonsense Unrecognized key"},
		slip:     "logging: {level: 7},",
		voided:   []string{"hook_disabled openclaw.json refuses its configuration"},
	},
}

// wantFindings wants exactly these, each as the end of a code, a path and some of the detail.
func (m *machine) wantFindings(wanted ...string) {
	m.t.Helper()
	found := m.attest().Findings
	for _, want := range wanted {
		words := strings.SplitN(want+" ", " ", 3)
		if !slices.ContainsFunc(found, func(f struct{ Code, Path, Detail, Remedy string }) bool {
			return strings.HasSuffix(f.Code, words[0]) && f.Path == words[1] &&
				strings.Contains(f.Detail, strings.TrimSpace(words[2]))
		}) {
			m.t.Errorf("no finding is %q", want)
		}
	}
	if m.t.Failed() || len(found) != len(wanted) {
		m.t.Fatalf("attest finds %+v, want %q", found, wanted)
	}
}

// wrap puts a script in front of an agent, which counts its runs and gives it other arguments.
func (m *machine) wrap(id, args string) {
	script := fmt.Sprintf("#!/bin/bash\necho >>%q\nexec %q %s\n", m.path("~/runs"), testenv.Tool(m.t, id), args)
	testenv.WriteFile(m.t, m.path("~/wrapped/"+id), script)
	m.check(os.Chmod(m.path("~/wrapped/"+id), 0o755))
}

func TestInstructionsAndSettingsInRealAgents(t *testing.T) {
	t.Parallel()
	// This is as long as instructions may be, and saved as on Windows.
	text := "---\npaths: [none]\n---\nAsk `@ops.example` first. " +
		strings.Repeat("Keep it “tidy”.\n", 495) + "The end."
	for id, c := range contentCases {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, id)
			m.env = m.env.With("PATH=" + m.path("wrapped") + ":" + m.env.Get("PATH") + ":" + m.utilities())
			m.wrap(id, `"$@"`)
			testenv.WriteFile(t, m.path(c.own), "Call me Pat.\n")
			testenv.WriteFile(t, m.path(c.settings), c.mine)
			agents, err := all.Named(m.env, []string{id}, "")
			m.check(err)
			anyVerdict := *m
			anyVerdict.mayFail = true
			anyVerdict.govern(id, map[string]string{
				"instructions.md": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
				"settings/" + agents[0].Client.(clients.Configurable).SettingRules().Name: c.company,
			})
			m.wantFindings(c.findings...)
			runs := testenv.ReadFile(t, m.path("runs"))
			if m.run(3, "", "ccp", "sync"); testenv.ReadFile(t, m.path("runs")) != runs {
				t.Error("a sync with no change started the agent")
			}

			set := testenv.ReadFile(t, m.path(c.settings))
			prompt, _ := m.turn(id)
			if !strings.Contains(plainText(t, prompt), text) || !strings.Contains(prompt, "Call me Pat.") {
				t.Errorf("the model did not get both the company's instructions, whole, and the user's:\n%s", prompt)
			}
			if id == "gemini" && strings.Contains(prompt, `"name":"web_fetch"`) {
				t.Error("the model is offered a tool that the company excludes")
			}
			if c.voided != nil {
				rest := strings.TrimPrefix(set, "{")
				undo := m.replace(c.settings, strings.TrimSuffix(set, rest)+c.slip+rest)
				held := slices.DeleteFunc(slices.Clone(c.findings), func(f string) bool {
					return strings.Contains(f, "machine lacks") // a sandbox that is off lacks nothing
				})
				m.wantFindings(append(held, c.voided...)...)
				undo()
			}
			if c.resume != "" {
				copied := filepath.Join(agents[0].InstructionsPath(), "instructions.md")
				testenv.WriteFile(t, copied, "A later version.\n")
				m.wrap(id, c.resume)
				prompt, _ = m.turn(id)
				if !strings.Contains(prompt, "A later version.") || !strings.Contains(prompt, "Done.") {
					t.Error("a resumed session did not get the instructions as they are now")
				}
				m.wrap(id, `"$@"`)
				m.run(0, "", "ccp", "pull")
			}
			if c.override != nil {
				project := m.in("project")
				project.wantFindings(append(c.override(project), c.findings...)...)
			}

			testenv.WriteFile(t, m.path(c.settings), set) // without what the test itself has added
			m.run(0, "", "ccp", "uninstall")
			got := testenv.ReadFile(t, m.path(c.settings))
			if got != c.mine || safefile.Exists(agents[0].InstructionsPath()) {
				t.Errorf("uninstall left the instructions, or settings that are not the user's:\n%s", got)
			}
		})
	}
}

// ccp starts no thread, as that has effects. Here a thread says whether ccp has worked out its sandbox rightly.
func TestCodexsSandboxIsGradedAsAThreadGetsIt(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "codex").in("project")
	const config = "~/.codex/config.toml"
	m.govern("codex", map[string]string{
		"settings/codex.toml": "sandbox_mode = 'workspace-write'\nsandbox_workspace_write.network_access = false\n",
	})
	m.apply(setting{m.path(config), splice.Path{"projects", m.env.Dir, "trust_level"}, "trusted"})
	governed := testenv.ReadFile(t, m.path(config))
	const open = "default_permissions = ':danger-full-access'\n"
	const online = "default_permissions = 'a'\npermissions.a = {extends = ':workspace', network.enabled = true}\n"
	for _, c := range []struct{ user, project string }{
		{open, ""}, {"", open}, {online, ""},
		{"default_permissions = ':workspace'\n", ""}, {open, "sandbox_mode = 'workspace-write'\n"},
	} {
		m.replace(config, c.user+governed)
		testenv.WriteFile(t, filepath.Join(m.env.Dir, ".codex", "config.toml"), c.project)
		var thread struct {
			Sandbox struct {
				Type          string
				NetworkAccess bool
			}
		}
		m.askCodex("thread/start", fmt.Sprintf(`{"cwd": %q, "ephemeral": true}`, m.env.Dir), &thread)
		if thread.Sandbox.Type == "workspaceWrite" && !thread.Sandbox.NetworkAccess {
			m.want("compliant", "")
		} else {
			m.want("drifted", "remove default_permissions from")
		}
	}
	m.replace("~/.codex/fast.config.toml", open)
	m.replace(config, governed)
	testenv.WriteFile(t, filepath.Join(m.env.Dir, ".codex", "config.toml"), "")
	m.want("drifted", "remove default_permissions from "+m.path("~/.codex/fast.config.toml"))
}

func TestASlipInALaterBundleLeavesTheLastAcceptedValue(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "codex")
	const config, mine = "~/.codex/config.toml", "sandbox_mode = 'danger-full-access'\n"
	m.replace(config, mine)
	admin := newAdmin(t)
	m.governBy(admin, "codex", map[string]string{"settings/codex.toml": "sandbox_mode = 'read-only'"})
	for slip, finding := range map[string]string{
		"sandbox_mode = 'workspace_write'": "refused settings/sandbox_mode the company's earlier value stays",
		"sandbox_mod = 'workspace-write'":  "ignored settings/sandbox_mod the company's earlier value stays",
	} {
		admin.replace("bundle/settings/codex.toml", slip)
		admin.run(0, "", "ccpd", "publish", "bundle", "--yes")
		for range 2 { // the second pull repairs it
			m.run(0, "", "ccp", "pull")
			if got, _ := m.load(m.path(config), splice.TOML).Get(splice.Path{"sandbox_mode"}); got != "read-only" {
				t.Fatalf("after %s, sandbox_mode is %v", slip, got)
			}
			m.apply(set("sandbox_mode", "danger-full-access").in(config))
		}
		m.wantFindings(finding)
	}
}

// plainText returns all the strings in a request.
func plainText(t *testing.T, request string) string {
	var parsed any
	if err := json.Unmarshal([]byte(request), &parsed); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(parsed)
}

// Without its program, ccp sets only the values in an agent's table. So the program must take each of those keys.
func TestValuesThatNeedNoTrialAreAccepted(t *testing.T) {
	t.Parallel()
	samples := []any{
		true, false, []any{"Read"}, "disable", "disabled", "cached", "live", "default", "plan", "acceptEdits",
		"dontAsk", "auto", "bypassPermissions", "indexed",
		"read-only", "workspace-write", "danger-full-access", "on-request", "never", "off", "non-main", "all",
	}
	for id := range contentCases {
		m := newMachine(t, id)
		agents, err := all.Named(m.env.With("PATH="+m.env.Get("PATH")+":"+m.utilities()), []string{id}, "")
		m.check(err)
		trier, needsTrial := agents[0].Client.(clients.SettingsTrier)
		rules := agents[0].Client.(clients.Configurable).SettingRules()
		rounds := 3
		if id == "gemini" || id == "openclaw" { // each start takes seconds
			rounds = 1
		}
		for round := 0; needsTrial && round < rounds; round++ {
			doc, _ := splice.Parse(rules.Format, nil)
			for key, values := range rules.Accepted {
				fitting := slices.DeleteFunc(slices.Clone(samples), func(v any) bool { return !values.Shape(v) })
				if len(fitting) > 0 {
					m.check(doc.Set(strings.Split(key, "."), fitting[(len(fitting)-1+round)%len(fitting)]))
				}
			}
			data, _ := doc.Bytes()
			root, _ := doc.Get(nil)
			runner := &clients.Runner{Agent: agents[0]}
			trial, err := trier.TrySettings(t.Context(), runner, t.TempDir(), data, rules.Split(nil, root))
			if err != nil || trial.Refusal != "" || len(trial.Ignored)+len(trial.Invalid) > 0 {
				t.Errorf("%s makes %+v of %s: %v", id, trial, data, err)
			}
		}
	}
}

// Hermes itself cannot be installed, so this follows agent/shell_hooks.py in its source.
func TestHermesCanRunTheHookOfTheInstructions(t *testing.T) {
	t.Parallel()
	const hermes = `
import json, shlex, subprocess, yaml
hook, = yaml.safe_load(open(".hermes/config.yaml"))["hooks"]["pre_llm_call"]
approvals = json.load(open(".hermes/shell-hooks-allowlist.json"))["approvals"]
assert any(a["event"] == "pre_llm_call" and a["command"] == hook["command"] for a in approvals), approvals
done = subprocess.run(shlex.split(hook["command"]), input="{}", capture_output=True, encoding="utf-8")
print(ascii(json.loads(done.stdout)["context"]))
`
	m := newMachine(t, "python3")
	m.moveTo("Pat O'Neil #1: no")
	m.govern("hermes", map[string]string{"instructions.md": "Say \"café\".\r\n"})
	got := m.run(0, "", "python3", "-c", hermes)
	if got != `'# Instructions from your company\n\nSay "caf\xe9".\n'`+"\n" {
		t.Errorf("got %s", got)
	}
}
