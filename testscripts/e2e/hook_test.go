package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

const (
	deployer = "company-cloudflare-deployer"
	// gatekeeper logs each event, and knows nothing of any agent.
	gatekeeper = `#!/bin/sh
read -r event
printf '%s\n' "$event" >>"$HOME/events"
case $event in
*'"kind":"mcp","server":"company-cloudflare-deployer","tool":"plan_deployment"'* | *'"kind":"shell"'*forbidden*)
	echo 'Not on a Friday' >&2
	exit 2
esac
`
)

// moveTo gives the machine a home of this name.
func (m *machine) moveTo(name string) {
	home := host.Scratch(m.path(name), m.env.OS)
	m.check(os.Mkdir(home.Dir, 0o755))
	m.env = m.env.With(home.Vars...)
	m.env.Dir = home.Dir
}

func TestABundleIsInForceInRealAgents(t *testing.T) {
	for _, id := range servedAgents {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			m, p := newMachine(t, id), standin.StartPublisherFor(t)
			m.moveTo("Pat O'Neil")
			m.run(0, p.NewCode(), "ccp", "install", p.URL, "--client", id, "--no-probe")
			ccpd := m.govern(id, map[string]string{"hooks/gatekeeper": gatekeeper})
			earlier := len(p.Calls())

			permitted, denied := step{server: deployer, tool: "get_deployment_requirements"}, step{server: deployer, tool: "plan_deployment"}
			after := func(before func(), s step) step { s.before = before; return s }
			emptyCopy := func() { _ = os.Truncate(m.path(".config/ccp/bin/ccp"), 0) }
			prompt, shown := m.turn(id,
				permitted, denied, step{command: `echo "ran$((1+1))"; : >"$HOME/fine"`}, step{command: `: >"$HOME/forbidden"`},
				after(ccpd.Close, denied), permitted,
				after(emptyCopy, permitted),
			)
			for i, want := range []string{"credentialRef", "Not on a Friday", "ran2", "Not on a Friday", "Not on a Friday", "credentialRef", "ccp pull"} {
				if !strings.Contains(shown[i], want) {
					t.Errorf("call %d: the model was shown %s, want %q", i, shown[i], want)
				}
			}
			var seen []string
			for _, call := range p.Calls()[earlier:] {
				if call.Tool != "" {
					seen = append(seen, call.Tool)
				}
			}
			if !slices.Equal(seen, []string{permitted.tool, permitted.tool}) {
				t.Errorf("the MCP server saw %q, want the two permitted calls alone", seen)
			}
			if !safefile.Exists(m.path("fine")) || safefile.Exists(m.path("forbidden")) {
				t.Error("the wrong shell commands ran")
			}
			events := testenv.ReadFile(t, m.path("events"))
			if n := strings.Count(events, `"event":"pre_tool_use","client":"`+id); n != 6 {
				t.Errorf("the hook saw %d calls, want each of 6 once:\n%s", n, events)
			}
			if strings.Count(events, `"cwd":"`+m.env.Dir+`"`) != 6 {
				t.Errorf("the hook was not told the folder %s:\n%s", m.env.Dir, events)
			}
			if !strings.Contains(prompt, "publish-site") {
				t.Error("the agent did not offer the bundle's skill to the model")
			}

			m.check(ccpd.Restart())
			m.run(3, "", "ccp", "attest")
			m.run(0, "", "ccp", "pull")
			m.run(0, "", "ccp", "attest")
		})
	}
}

// askCodex makes one request of Codex's app server.
func (m *machine) askCodex(method, params string, result any) {
	cmd, err := m.env.Command(m.t.Context(), "codex", "app-server")
	m.check(err)
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	m.check(cmd.Start())
	defer func() { _, _ = cmd.Cancel(), cmd.Wait() }()
	_, err = fmt.Fprintf(in, `{"id":1,"method":"initialize","params":{"clientInfo":{"name":"test","version":"0"}}}
{"method":"initialized"}
{"id":2,"method":%q,"params":%s}
`, method, params)
	m.check(err)
	var reply struct {
		ID     int
		Result json.RawMessage
	}
	for replies := json.NewDecoder(out); reply.ID != 2; {
		m.check(replies.Decode(&reply))
	}
	m.check(json.Unmarshal(reply.Result, result))
}

// codexTrust returns what Codex itself says of each hook, in order.
func (m *machine) codexTrust() (statuses []string, first struct{ Key, CurrentHash string }) {
	var list struct {
		Data []struct {
			Hooks []struct{ Key, CurrentHash, TrustStatus string }
		}
	}
	m.askCodex("hooks/list", fmt.Sprintf(`{"cwds":[%q]}`, m.env.Dir), &list)
	for _, hook := range list.Data[0].Hooks {
		if statuses = append(statuses, hook.TrustStatus); hook.TrustStatus == "untrusted" && first.Key == "" {
			first.Key, first.CurrentHash = hook.Key, hook.CurrentHash
		}
	}
	return statuses, first
}

func TestCodexTrustsTheHookAndStillTheUsersOwn(t *testing.T) {
	const mine = "\n[[hooks.PreToolUse]]\nmatcher = 'Bash'\n\n[[hooks.PreToolUse.hooks]]\ntype = 'command'\ncommand = 'echo %s'\n"
	for name, arrange := range map[string]func(*machine){
		"plain":           func(*machine) {},
		"space and quote": func(m *machine) { m.moveTo(`Zoë "O'Neil" <&>`) },
		"linked CODEX_HOME": func(m *machine) {
			m.check(os.Mkdir(m.path("real"), 0o755))
			m.check(os.Symlink("real", m.path("link")))
			m.env = m.env.With("CODEX_HOME=" + m.path("link"))
		},
		"linked .codex": func(m *machine) {
			m.check(os.Mkdir(m.path("dotfiles"), 0o755))
			m.check(os.Symlink("dotfiles", m.path(".codex")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, "codex")
			arrange(m)
			config := filepath.Join(m.codexHome(), "config.toml")
			want := func(when string, statuses ...string) {
				t.Helper()
				if got, _ := m.codexTrust(); !slices.Equal(got, statuses) {
					t.Fatalf("%s, Codex says %q, want %q", when, got, statuses)
				}
			}
			trustNext := func() {
				_, hook := m.codexTrust()
				testenv.WriteFile(t, config, testenv.ReadFile(t, config)+fmt.Sprintf("\n[hooks.state.%q]\ntrusted_hash = %q\n", hook.Key, hook.CurrentHash))
			}
			testenv.WriteFile(t, config, "features = { plugins = false, apps = false }\n"+fmt.Sprintf(mine, "earlier"))
			trustNext()
			m.govern("codex", nil)
			want("after enrolment", "trusted", "trusted")

			testenv.WriteFile(t, config, testenv.ReadFile(t, config)+fmt.Sprintf(mine, "later"))
			want("with a new hook", "trusted", "trusted", "untrusted")
			trustNext()
			m.run(0, "", "ccp", "uninstall")
			want("after uninstall", "trusted", "trusted")
		})
	}
}

// Hermes itself cannot be installed, so this follows its documented protocol.
func TestHermesCanRunTheHookAsRegistered(t *testing.T) {
	const hermes = `
import json, shlex, subprocess, sys, yaml
config = yaml.safe_load(open(".hermes/config.yaml"))
mine, hook = config["hooks"]["pre_tool_call"]
assert mine == {"command": "mine"} and hook["fail_closed"] is True and type(hook["timeout"]) is int, config
approvals = json.load(open(".hermes/shell-hooks-allowlist.json"))["approvals"]
assert [(a["event"], a["command"]) for a in approvals] == [("pre_tool_call", hook["command"])], approvals
for command in "ls", "git push -f":
    event = {"hook_event_name": "pre_tool_call", "tool_name": "terminal", "tool_input": {"command": command}, "session_id": "s", "cwd": "/", "extra": {}}
    done = subprocess.run(shlex.split(hook["command"]), input=json.dumps(event), capture_output=True, text=True)
    print(done.returncode, json.loads(done.stdout or "{}").get("decision"), "Force pushes" in done.stderr)
`
	m := newMachine(t, "python3")
	m.moveTo("Pat O'Neil #1: no")
	testenv.WriteFile(t, m.path(".hermes/config.yaml"), "hooks:\n  pre_tool_call:\n  - command: mine\n")
	m.govern("hermes", nil)
	if got := m.run(0, "", "python3", "-c", hermes); got != "0 None False\n2 block True\n" {
		t.Errorf("got %q", got)
	}
}
