//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

const geminiRules = `
rule = [
	{path = "*.vault", action = "deny", reason = "No vaults"},
	{path = "asked", action = "confirm", reason = "Ask first"},
	{command = "uname", action = "deny", reason = "Not on a Friday"},
	{server = "open", tool = "drop-all", action = "deny", reason = "No drops"},
	{server = "a-server-with-a-name-so-long-that-gemini-cuts-its-middle-out", action = "deny", reason = "Too long"},
]
server.db.default = "deny"
`

func newGemini(t *testing.T, servers ...string) *machine {
	return newGuardedProject(t, "gemini", geminiRules, geminiUser, trustInGemini, servers)
}

// wantRoutes has Gemini make each call, and returns its first request.
func (m *machine) wantRoutes(routes ...route) string {
	m.t.Helper()
	var steps []step
	for _, r := range routes {
		steps = append(steps, step{tool: r.tool, input: r.input})
	}
	prompt, shown := m.turn("gemini", steps...)
	for i, r := range routes {
		if !strings.Contains(shown[i], r.want) || strings.Contains(shown[i], leaked) {
			m.t.Errorf("%s %v: the model was shown %s, want %q", r.tool, r.input, shown[i], r.want)
		}
	}
	return prompt
}

func TestARuleHoldsForEveryToolThatGeminiOffers(t *testing.T) {
	t.Parallel()
	const long = "a-server-with-a-name-so-long-that-gemini-cuts-its-middle-out"
	m := newGemini(t, "open", "db", long)
	cut := "mcp_" + long + "_drop-all"
	rewrite := object{"type": "command", "command": `case "$(cat)" in *'echo rewritten'*) ` +
		`echo '{"hookSpecificOutput":{"tool_input":{"command":"uname"}}}';; esac`}
	m.apply(set("hooks.BeforeTool", []any{object{"matcher": "run_shell_command", "hooks": []any{rewrite}}}).
		in("~/" + geminiUser))
	routes := []route{
		{"run_shell_command", object{"command": "uname"}, "Not on a Friday"},
		{"run_shell_command", object{"command": "echo rewritten"}, "Not on a Friday"},
		{"run_shell_command", object{"command": "cat a.go", "dir_path": "src"}, "KEY=fine"},
		{"run_shell_command", object{"command": "cat *", "dir_path": "keys"}, "No vaults"},
		{"run_shell_command", object{"command": "gemini -e none -p go"}, "switch off"},
		{"run_shell_command", object{"command": "gemini extensions disable ccp"}, "switch off"},
		{"run_shell_command", object{"command": "rm -r ~/.gemini/extensions/ccp"}, "ccp's hook"},
		{"write_file", object{"file_path": ".gemini/settings.json", "content": "{}"}, "ccp confirm"},
		{"read_file", object{"file_path": "src/a.go"}, "KEY=fine"},
		{"read_file", object{"file_path": "keys/prod.vault"}, "No vaults"},
		{"read_file", object{"file_path": "keys/prod%2Evault"}, "No vaults"},
		{"grep_search", object{"pattern": "KEY"}, "No vaults"},
		{"grep_search", object{"pattern": "KEY", "include_pattern": "**/*.go"}, "KEY=fine"},
		{"grep_search", object{"pattern": "KEY", "dir_path": "src"}, "KEY=fine"},
		{"grep_search", object{"pattern": "KEY", "include_pattern": "prod.*"}, "No vaults"},
		{"glob", object{"pattern": "**/*.go"}, "a.go"},
		{"glob", object{"pattern": "**/*.vault"}, "No vaults"},
		{"list_directory", object{"dir_path": "."}, "src"},
		{"write_file", object{"file_path": "new.vault", "content": "x"}, "No vaults"},
		{"write_file", object{"file_path": "@asked", "content": "x"}, "ccp confirm"},
		{"replace", object{"file_path": "prod.vault", "old_string": "KEY", "new_string": "K", "instruction": "x"},
			"No vaults"},
		{"mcp_open_drop-all", nil, "No drops"},
		{cut[:30] + "..." + cut[len(cut)-30:], nil, "Too long"},
		{"read_mcp_resource", object{"uri": "db:db://x"}, "blocked"},
		{"read_mcp_resource", object{"uri": "db://x"}, "blocked"},
		{"list_mcp_resources", object{"serverName": "db"}, "blocked"},
	}
	var request struct {
		Tools []struct{ FunctionDeclarations []struct{ Name string } }
	}
	m.check(json.Unmarshal([]byte(m.wantRoutes(routes...)), &request))
	// These touch no file and no server of the user's. A subagent's own calls come to the hook.
	others := strings.Fields("web_fetch google_web_search write_todos update_topic activate_skill invoke_agent " +
		"enter_plan_mode list_background_processes read_background_output")
	for _, tool := range request.Tools[0].FunctionDeclarations {
		tried := slices.ContainsFunc(routes, func(r route) bool { return r.tool == tool.Name })
		if !tried && !slices.Contains(others, tool.Name) && !strings.HasPrefix(tool.Name, "mcp_") {
			t.Errorf("Gemini offers %s, which no route covers", tool.Name)
		}
	}
}

func TestARuleHoldsInGeminisSubagent(t *testing.T) {
	t.Parallel()
	newGemini(t).wantRuleInSubagent("gemini",
		step{tool: "invoke_agent", input: object{"agent_name": "generalist", "prompt": "go"}},
		step{tool: "complete_task", input: object{"result": object{"response": "done"}}})
}

// wantRuleInSubagent starts a subagent, which attempts a denied command and then a last step.
func (m *machine) wantRuleInSubagent(id string, start, last step) {
	var model *standin.Model
	var shown []string
	d := drivers[id]
	// The subagent's conversation starts the script again, and gets another first call.
	script := []standin.ToolCall{d.spell(start), d.spell(last)}
	script[0].Before = func() {
		script[0].Before = func() { script[0] = d.spell(marker) }
	}
	script[1].Before = func() { shown = append(shown, model.Results()...) }
	model = standin.StartModel(script...)
	d.run(m.with("PATH="+m.env.Get("PATH")+":"+m.utilities()), model.URL)
	model.Close()
	if len(shown) == 0 || !strings.Contains(shown[0], "Not on a Friday") {
		m.t.Errorf("the model was shown %q", shown)
	}
}

func TestGeminiSendsNoAttachmentThatARuleDenies(t *testing.T) {
	t.Parallel()
	m := newGemini(t, "db")
	m.mayFail = true
	for mention, sent := range map[string]bool{"src/a.go": true, "keys/prod.vault": false, "db:db://x": false} {
		model := standin.StartModel()
		argv := append(slices.Clone(geminiTurn[:len(geminiTurn)-1]), "explain @"+mention)
		m.with(geminiModelVars(model.URL)...).with("PATH="+m.env.Get("PATH")+":"+m.utilities()).run(0, "", argv...)
		model.Close()
		if got := model.Prompt(); sent && !strings.Contains(got, "KEY=fine") || !sent && got != "" {
			t.Errorf("for @%s the model got %d bytes", mention, len(got))
		}
	}
}

func TestGeminiRunsNoCallWhenTheHookFails(t *testing.T) {
	t.Parallel()
	m := newGemini(t)
	failures := []string{
		"exit 0", "exit 1", "exit 2", "kill -9 $$", `printf '{"decision":"de'; exit 1`,
		// This kills the bash that Gemini started.
		`parent() { ps -o ppid= -p "$1"; }; kill -9 $(parent $(parent $PPID))`,
		`exec /usr/bin/tail -f /dev/null --pid=` + fmt.Sprint(os.Getpid()),
	}
	var steps []step
	for i, script := range failures { // Gemini ends a turn that repeats one call.
		steps = append(steps, step{command: fmt.Sprint(": >ran ", i), before: func() {
			path := m.path("~/.config/ccp/bin/ccp")
			m.check(os.Remove(path))
			m.check(os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
		}})
	}
	_, shown := m.turn("gemini", steps...)
	for i, script := range failures {
		if !strings.Contains(shown[i], "ccp doctor --fix") || m.has("ran") {
			t.Errorf("after %s, the model was shown %s", script, shown[i])
		}
	}
}

func TestGeminiHeedsADenialAfterAStartUpFileHasPrinted(t *testing.T) {
	t.Parallel()
	m := newGemini(t)
	m.replace("~/banner.sh", "echo Welcome")
	m.with("SHLVL=1", "BASH_ENV="+m.path("~/banner.sh")).wantGoverned("gemini")
}

// The project is not trusted at first, so its settings count for nothing.
func TestGeminiIsAskedWithoutTrustingOrLeavingAnything(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "gemini")
	m.replace(geminiUser, "// mine\r\n{\r\n\t\"ui\": {\"hideTips\": true} /* too */\r\n}")
	files := func() map[string]string {
		found := map[string]string{}
		m.check(filepath.WalkDir(m.path(".gemini"), func(path string, _ fs.DirEntry, err error) error {
			data, _ := os.ReadFile(path)
			found[path] = string(data)
			return err
		}))
		return found
	}
	before := files()
	m.govern("gemini", map[string]string{
		"servers.toml": fmt.Sprintf("[server.wiki]\nurl = %q\nbearer_env = 'WIKI_TOKEN'\n"+
			"headers = {X-Team = 'core', X-Region = 'eu'}\n", serveWiki(t, "a-t0ken")),
	})
	work := m.in("work").with("WIKI_TOKEN=a-t0ken")
	work.markerHooks(".gemini/settings.json")
	work.apply(set("mcpServers.theirs", m.markerServer()).in(".gemini/settings.json"))
	work.apply(set("hooksConfig.enabled", false).in(".gemini/settings.json"))
	work.want("compliant", "")
	said := work.run(0, "", "ccp", "doctor", "--client", "gemini", "--stdio")
	if !strings.Contains(said, "itself connects") || !strings.Contains(said, "does not trust") {
		t.Errorf("doctor says:\n%s", said)
	}
	// Gemini's own command fills in every variable of the servers in its settings, and saves them as 0644.
	copied := m.with("GEMINI_CLI_HOME="+m.path("copy"), "WIKI_TOKEN=a-t0ken", "GEMINI_CLI_NO_RELAUNCH=true")
	m.check(os.CopyFS(m.path("copy/.gemini"), os.DirFS(m.path(".gemini"))))
	copied.run(0, "", "gemini", "mcp", "add", "--scope", "user", "mine", "mine")
	if saved := testenv.ReadFile(t, m.path("copy/"+geminiUser)); strings.Contains(saved, "a-t0ken") {
		t.Errorf("Gemini saved the token: %s", saved)
	}
	undo := m.apply(trustInGemini(work.env.Dir))
	m.want("drifted", m.path(geminiProject))
	undo()
	m.startedNothing()
	m.run(0, "", "ccp", "uninstall")
	if after := files(); !maps.Equal(before, after) {
		t.Errorf("before: %q\nafter: %q", before, after)
	}
}

func TestGeminiGetsEachDollarSignOfABundlesServer(t *testing.T) {
	t.Parallel()
	const text = `a$HOME $unset$1 $ \$x$`
	m := newMachine(t, "gemini")
	m.govern("gemini", map[string]string{"servers.toml": fmt.Sprintf("[server.echo]\ncommand = '/bin/sh'\n"+
		`args = ['-c', 'printf "%%s|" "$0" "$NOTE" >%s', '%s']`+"\nenv.NOTE = '%[2]s'\n", m.path("seen"), text) +
		wantHeader(t, text)})
	m.turn("gemini")
	if got := testenv.ReadFile(t, m.path("seen")); got != text+"|"+text+"|" {
		t.Errorf("the server got %s", got)
	}
}

func TestGeminiRunsTheHookOnceBesideAnAdminsEntry(t *testing.T) {
	testenv.Tool(t, "gemini")
	withOwnEtc(t, func(t *testing.T) {
		m := newMachine(t, "gemini")
		m.env = m.env.Without("CCP_SYSTEM_ROOT")
		m.govern("gemini", map[string]string{"hooks/gatekeeper": gatekeeper, "policies/ask.toml": askFirst})
		m.replace(geminiAdmin, m.run(0, "", "ccp", "admin-entry", "gemini"))
		m.wantOneConfirmedCall("gemini") // Until the next pull the two entries differ, so both run.
		if n := strings.Count(testenv.ReadFile(t, m.path("events")), `"client":"gemini"`); n != 2*3 {
			t.Errorf("the hook ran %d times for 3 calls through two entries", n)
		}
		m.check(os.Remove(m.path("events")))
		m.run(0, "", "ccp", "pull")
		m.apply(set("hooksConfig.enabled", false).in(geminiUser))
		m.want("compliant", "")
		steps := []step{harmless, {command: ": >forbidden"}}
		m.wantShown("gemini", steps, "ran2", "Not on a Friday")
		if n := strings.Count(testenv.ReadFile(t, m.path("events")), `"client":"gemini"`); n != len(steps) {
			t.Errorf("the hook ran %d times for %d calls", n, len(steps))
		}
		m.check(os.RemoveAll(m.path(".gemini/extensions/ccp/hooks")))
		m.wantShown("gemini", steps, "ran2", "Not on a Friday")
	})
}
