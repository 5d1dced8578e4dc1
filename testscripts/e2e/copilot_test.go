//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"ccp/clients"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

const (
	cutByCopilot = "a-server-whose-name-is-so-long-that-copilot-cuts-it-before-the-tool"
	copilotRules = `
rule = [
	{path = "*.vault", action = "deny", reason = "No vaults"},
	{path = "asked", action = "confirm", reason = "Ask first"},
	{command = "uname", action = "deny", reason = "Not on a Friday"},
	{server = ["open", "` + cutByCopilot + `"], tool = "drop-all", action = "deny", reason = "No drops"},
]
server.db.default = "deny"
`
)

// newGuardedProject returns an agent's trusted project in which a secret is kept, under a local policy.
// The servers go into serversFile.
func newGuardedProject(
	t *testing.T, id, rules, serversFile string, trust func(dir string) setting, servers []string,
) *machine {
	m := newMachine(t, id, "python3")
	m.moveTo("Pat O'Neil")
	for name, text := range map[string]string{
		".config/ccp/policy.toml": rules, "server.py": leakyServer, "work/src/a.go": "KEY=fine",
		"work/keys/prod.vault": "KEY=" + leaked,
	} {
		testenv.WriteFile(t, m.path(name), text)
	}
	for _, name := range servers {
		entry := object{"command": "python3", "args": []any{m.path("server.py")}}
		m.apply(set("mcpServers."+name, entry).in(serversFile))
	}
	m.apply(trust(m.path("work")))
	m.run(0, "", "ccp", "policy", "enable", "--yes", "--client", id)
	m.env.Dir = m.path("work")
	return m
}

func newCopilot(t *testing.T, servers ...string) *machine {
	m := newGuardedProject(t, "copilot", copilotRules, copilotServers, trustInCopilot, servers)
	return m.with("PATH="+m.env.Get("PATH")+":"+m.utilities(), "SHELL=/bin/bash")
}

func bash(command string) object { return object{"command": command, "description": "run"} }

func TestARuleHoldsForEveryToolThatCopilotOffers(t *testing.T) {
	t.Parallel()
	m := newCopilot(t, "open", "open-drop", "db", cutByCopilot)
	m.replace("~/.copilot/lsp-config.json", `{"lspServers": {"x": {"command": "true", "fileExtensions": {".x": "x"}}}}`)
	vault := m.path("keys/prod.vault")
	routes := []route{
		{"bash", bash("uname"), "Not on a Friday"},
		{"bash", bash("cd keys"), "exit code 0"},
		{"bash", bash("cat src/a.go"), "KEY=fine"}, // so no cd lasts
		{"bash", bash(": >asked"), "unable to ask user"},
		{"bash", bash("rm -r ~/.copilot/hooks"), "ccp's hook"},
		{"bash", bash("copilot config --repo disableAllHooks on"), "switch off"},
		{"view", object{"path": m.path("src/a.go")}, "KEY=fine"},
		{"view", object{"path": vault}, "No vaults"},
		{"grep", object{"pattern": "KEY"}, "No vaults"},
		{"grep", object{"pattern": "KEY", "paths": []any{"src", "keys"}}, "No vaults"},
		{"grep", object{"pattern": "KEY", "paths": "src"}, "a.go"},
		{"grep", object{"pattern": "KEY", "glob": "*.go"}, "a.go"},
		{"glob", object{"pattern": "**/*.go"}, "a.go"},
		{"glob", object{"pattern": "*.vault", "paths": []any{"src", "keys"}}, "No vaults"},
		{"create", object{"path": m.path("new.vault"), "file_text": "x"}, "No vaults"},
		{"create", object{"path": m.path(".github/copilot/settings.json"), "file_text": "{}"}, "settings of Copilot"},
		{"create", object{"path": m.path("~/.copilot/hooks/mine.json"), "file_text": "{}"}, "settings of Copilot"},
		{"edit", object{"path": vault, "old_str": "KEY", "new_str": "K"}, "No vaults"},
		{"lsp", object{"operation": "documentSymbol", "file": vault}, "No vaults"},
		{"open-drop-all", object{}, "No drops"}, // which could also be all, of open-drop
		{"db-drop_all", object{}, "(default)"},
		{cutByCopilot[:64], object{}, "No drops"},
	}
	var request struct{ Tools []struct{ Name string } }
	m.check(json.Unmarshal([]byte(m.try(runCopilot, routes...)), &request))
	// These touch no file and no server of the user's. A subagent's own calls come to the hook.
	others := strings.Fields("read_bash stop_bash list_bash fetch_copilot_cli_documentation skill sql " +
		"session_store_sql task read_agent list_agents write_agent")
	for _, tool := range request.Tools {
		tried := slices.ContainsFunc(routes, func(r route) bool { return r.tool == tool.Name })
		if !tried && !slices.Contains(others, tool.Name) && !strings.Contains(tool.Name, "-") {
			t.Errorf("Copilot offers %s, which no route covers", tool.Name)
		}
	}
}

// For a hook in Claude Code's settings, Copilot renames its tools and keeps their arguments.
func TestCopilotsPatchesAreReadInItsOwnEntryAndInClaudeCodes(t *testing.T) {
	t.Parallel()
	m := newCopilot(t)
	withGPT := func(m *machine, url string) {
		m.with(copilotModelVars(url+"/v1")...).
			with("COPILOT_PROVIDER_TYPE=openai", "COPILOT_PROVIDER_WIRE_API=responses", "COPILOT_MODEL=gpt-5.4").
			run(0, "", copilotTurn...)
	}
	check := func(name string) {
		t.Helper()
		patch := func(file string) standin.ToolCall {
			text := "*** Begin Patch\n*** Add File: " + file + "\n+x\n*** End Patch\n"
			return standin.ToolCall{Name: "apply_patch", Input: text}
		}
		model := standin.StartModel(patch(name), patch("new.vault"),
			standin.ToolCall{Name: "rg", Input: object{"pattern": "KEY", "paths": []any{"keys"}}})
		defer model.Close()
		withGPT(m, model.URL)
		if shown := fmt.Sprint(model.Results()); !m.has(name) || strings.Count(shown, "No vaults") != 2 {
			t.Errorf("%s: the model was shown %s", name, shown)
		}
	}
	check("own.txt")
	m.run(0, "", "ccp", "policy", "enable", "--yes", "--client", "claude")
	m.replace(".claude/settings.json", testenv.ReadFile(t, m.path("~/.claude/skills/ccp/hooks/hooks.json")))
	m.check(os.RemoveAll(m.path("~/.copilot/hooks")))
	check("claude.txt")
}

func TestARuleHoldsInCopilotsSubagent(t *testing.T) {
	t.Parallel()
	input := object{"agent_type": "general-purpose", "name": "a", "description": "a", "prompt": "go"}
	newCopilot(t).wantRuleInSubagent("copilot", step{tool: "task", input: input}, harmless)
}

func TestCopilotRunsNoCallWhenTheHookFails(t *testing.T) {
	t.Parallel()
	m := newCopilot(t)
	failures := []string{
		"exit 0", "exit 1", "kill -9 $$", `printf '{"permissionDecision":"de'; exit 72`, "kill -9 $PPID",
	}
	var steps []step
	for _, script := range failures {
		steps = append(steps, step{command: ": >ran", before: func() {
			path := m.path("~/.config/ccp/bin/ccp")
			m.check(os.Remove(path))
			m.check(os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
		}})
	}
	_, shown := m.turn("copilot", steps...)
	if m.has("ran") || strings.Count(fmt.Sprint(shown[:3]), "ccp doctor --fix") != 3 {
		t.Errorf("the model was shown %q", shown)
	}
}

// The project is not trusted at first, so its settings count for nothing.
func TestCopilotIsAskedWithoutStartingAnythingAndLeftAsItWas(t *testing.T) {
	t.Parallel()
	const mine = "\ufeff// mine\r\n{\r\n\t\"mcpServers\": {\"a\": {\"command\": \"a\", \"disabled\": true},},\r\n}"
	const dollars = `a$HOME $unset $ b$`
	m := newMachine(t, "copilot")
	m.replace(copilotServers, mine)
	m.govern("copilot", map[string]string{"servers.toml": fmt.Sprintf(
		"[server.wiki]\nurl = %q\nbearer_env = 'WIKI_TOKEN'\nheaders = {X-Team = 'core', X-Region = 'eu'}\n"+
			"[server.echo]\ncommand = '/bin/sh'\n"+`args = ['-c', 'printf "%%s|" "$0" "$NOTE" >%s', '%s']`+
			"\nenv.NOTE = '%[3]s'\n", serveWiki(t, "a-t0ken"), m.path("seen"), dollars) + wantHeader(t, dollars)})
	m.markerHooks(copilotUser)
	work := m.in("work").with("WIKI_TOKEN=a-t0ken")
	work.apply(set("mcpServers.wiki", m.markerServer()).in(".mcp.json"))
	m.apply(set("disableAllHooks", true).in(copilotProject))
	work.want("compliant", "")
	work.mayFail = true // echo is no server
	said := work.run(0, "", "ccp", "doctor", "--client", "copilot", "--stdio")
	if !strings.Contains(said, "itself connects") || len(clients.Subfolders(m.path(".copilot/session-state"))) > 1 {
		t.Errorf("doctor left a session, or says:\n%s", said)
	}
	m.startedNothing()
	if got := testenv.ReadFile(t, m.path("seen")); got != dollars+"|"+dollars+"|" {
		t.Errorf("the server got %s", got)
	}
	undo := m.apply(trustInCopilot(work.env.Dir))
	m.want("drifted", m.path(copilotProject))
	undo()

	type hook struct{ HookType, DisableKey string }
	var list struct{ Hooks []hook }
	m.askCopilot("hooks.discover", &list)
	i := slices.IndexFunc(list.Hooks, func(h hook) bool { return h.HookType == "preToolUse" })
	m.replace(copilotUser, fmt.Sprintf(`{"disabledHooks": [%q]}`, list.Hooks[i].DisableKey))
	m.want("drifted", "remove "+list.Hooks[i].DisableKey+" from disabledHooks")
	m.replace(copilotUser, `{"sandbox": {"enabled": true}}`)
	m.want("compliant", "") // With no bwrap, Copilot works without a sandbox.
	m.replace("sandbox/bwrap", "#!/bin/sh\necho bubblewrap 0.9.0\n")
	m.check(os.Chmod(m.path("sandbox/bwrap"), 0o755))
	m.with("PATH="+m.path("sandbox")+":"+m.env.Get("PATH")).want("drifted", "hook in its sandbox")

	m.run(0, "", "ccp", "uninstall")
	got := testenv.ReadFile(t, m.path(copilotServers))
	if got != mine || m.has(".copilot/hooks") || m.has(".copilot/skills") {
		t.Errorf("uninstall left a folder, or %q", got)
	}
}

func TestAnAdminsEntryTakesThePlaceOfTheUsersInCopilot(t *testing.T) {
	testenv.Tool(t, "copilot")
	withOwnEtc(t, func(t *testing.T) {
		m := newMachine(t, "copilot")
		m.env = m.env.Without("CCP_SYSTEM_ROOT")
		m.govern("copilot", map[string]string{"hooks/gatekeeper": gatekeeper, "policies/ask.toml": askFirst})
		m.replace(copilotEntry, m.run(0, "", "ccp", "admin-entry", "copilot"))
		m.wantOneConfirmedCall("copilot") // Both entries run until the next pull.
		m.check(os.Remove(m.path("events")))
		m.run(0, "", "ccp", "pull")
		m.want("compliant", "")
		if m.has(".copilot/hooks/ccp/hooks.json") {
			t.Error("the user's entry is still there")
		}
		steps := []step{harmless, {command: ": >forbidden"}}
		m.wantShown("copilot", steps, "ran2", "Not on a Friday")
		if n := strings.Count(testenv.ReadFile(t, m.path("events")), `"client":"copilot"`); n != len(steps) {
			t.Errorf("the hook ran %d times for %d calls", n, len(steps))
		}
		// Copilot skips a policy that others may write to.
		m.check(os.Chmod(copilotEntry, 0o666))
		m.want("drifted", "hook_unregistered")
		m.run(0, "", "ccp", "pull")
		m.wantShown("copilot", steps, "ran2", "Not on a Friday")
	})
}
