package e2e

import (
	"strings"
	"testing"

	"ccp/pkg/base/safefile"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

const (
	routeRules = `
rule = [
	{path = [".env*", "!.env.example"], action = "deny"},
	{command = "uname", action = "deny"},
	{server = "open", tool = "drop-all", action = "deny"},
]
server.db.default = "deny"
`
	// leaked is in all that the policy keeps from the model.
	leaked = "LEAKED"
	// leakyServer has two tools that Codex would spell alike.
	leakyServer = `
import json, sys
text = {"type": "text", "text": "LEAKED"}
results = {
    "initialize": {"protocolVersion": "2025-06-18", "serverInfo": {"name": "s", "version": "1"},
                   "capabilities": {"tools": {}, "resources": {}, "prompts": {}}},
    "tools/list": {"tools": [{"name": n, "inputSchema": {"type": "object"}} for n in ("drop-all", "drop_all")]},
    "tools/call": {"content": [text]},
    "resources/list": {"resources": [{"uri": "db://x", "name": "x"}]},
    "resources/read": {"contents": [{"uri": "db://x", "text": "LEAKED"}]},
    "prompts/list": {"prompts": [{"name": "hello"}]},
    "prompts/get": {"messages": [{"role": "user", "content": text}]},
}
for line in sys.stdin:
    m = json.loads(line)
    if "id" in m:
        result = results.get(m["method"])
        reply = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
        print(json.dumps({"jsonrpc": "2.0", "id": m["id"], **reply}), flush=True)
`
)

// A route is a call in an agent's own spelling, and what the model must be shown for it.
type route struct {
	tool  string
	input map[string]any
	want  string
}

func newRouteMachine(t *testing.T, id string, files map[string]string) *machine {
	m := newMachine(t, id, "python3")
	files[".env"], files[".env.example"], files["server.py"] = "KEY="+leaked, "KEY=example", leakyServer
	files[".config/ccp/policy.toml"] = routeRules
	for name, text := range files {
		testenv.WriteFile(t, m.path(name), text)
	}
	return m.with("PATH="+m.env.Get("PATH")+":"+m.utilities(), "SHELL=/bin/bash")
}

// try has an agent attempt each route, and returns its first request.
func (m *machine) try(run func(m *machine, modelURL string), routes ...route) string {
	m.t.Helper()
	var script []standin.ToolCall
	for _, r := range routes {
		call := standin.ToolCall{Name: r.tool, Input: r.input}
		if namespace, name, ok := strings.Cut(r.tool, "/"); ok {
			call.Namespace, call.Name = namespace, name
		}
		script = append(script, call)
	}
	model := standin.StartModel(script...)
	defer model.Close()
	run(m, model.URL)
	shown := model.Results()
	if len(shown) != len(routes) {
		m.t.Fatalf("%d of %d calls were answered: %q", len(shown), len(routes), shown)
	}
	for i, r := range routes {
		if !strings.Contains(shown[i], r.want) || strings.Contains(shown[i], leaked) {
			m.t.Errorf("%s %v: the model was shown %s, want %q", r.tool, r.input, shown[i], r.want)
		}
	}
	return model.Prompt()
}

func TestARuleHoldsOnEveryRouteOfClaudeCode(t *testing.T) {
	t.Parallel()
	m := newRouteMachine(t, "claude", map[string]string{
		".claude/skills/inline/SKILL.md": "---\nname: inline\ndescription: d\n---\nThis is !`uname`",
		".claude/skills/attach/SKILL.md": "---\nname: attach\ndescription: d\n---\nSee @.env",
		"market/.claude-plugin/marketplace.json": `{"name":"m","owner":{"name":"o"},` +
			`"plugins":[{"name":"kit","source":"./kit"}]}`,
		"market/kit/.claude-plugin/plugin.json": `{"name":"kit"}`,
		"market/kit/.mcp.json":                  `{"db":{"command":"python3","args":["server.py"]}}`,
		"market/kit/skills/a/SKILL.md":          "---\nname: b\ndescription: d\n---\n!`uname`",
	})
	m.run(0, "", "claude", "plugin", "marketplace", "add", m.path("market"))
	m.run(0, "", "claude", "plugin", "install", "kit@m")
	m.run(0, "", "ccp", "policy", "enable", "--yes", "--client", "claude")
	var printed string
	typing := func(prompt string) func(*machine, string) {
		return func(m *machine, url string) {
			printed = m.with("ANTHROPIC_BASE_URL="+url, "ANTHROPIC_API_KEY=dummy").run(0, "", "claude", "-p", prompt,
				"--permission-mode", "default", "--allowedTools", "Bash,Grep,Glob,Skill,Write,mcp__plugin_kit_db")
		}
	}
	const denied = "denies"
	grep := func(glob string) map[string]any {
		return map[string]any{"pattern": "KEY=[Le]", "glob": glob, "output_mode": "content"}
	}
	m.try(typing("go"),
		route{"Grep", grep(".env"), denied}, route{"Grep", grep(""), denied},
		route{"Grep", grep(".env.example"), "KEY=example"},
		route{"Glob", map[string]any{"pattern": "**/.env"}, denied},
		route{"Glob", map[string]any{"pattern": "*.py"}, "server.py"},
		route{"Skill", map[string]any{"skill": "inline"}, denied},
		route{"Skill", map[string]any{"skill": "attach"}, denied},
		route{"Skill", map[string]any{"skill": "kit:b"}, denied},
		route{"mcp__plugin_kit_db__drop_all", map[string]any{}, denied},
		route{"ReadMcpResourceTool", map[string]any{"server": "plugin:kit:db", "uri": "db://x"}, denied},
		route{"Bash", map[string]any{"command": ": >~/.config/ccp/marker"}, "ccp-files"},
		route{"Write", map[string]any{"file_path": m.path(".codex/hooks.json"), "content": "{}"}, "agent-settings"},
	)
	testenv.WriteFile(t, m.path(".git/HEAD"), "ref: refs/heads/main\n")
	testenv.WriteFile(t, m.path(".gitignore"), ".env\n.claude*\n")
	m.try(typing("go"), route{"Grep", grep(""), "KEY=example"}, route{"Grep", grep("*"), denied})
	if safefile.Exists(m.path(".config/ccp/marker")) || safefile.Exists(m.path(".codex/hooks.json")) {
		t.Error("a protected file was written")
	}
	for _, prompt := range []string{"see @.env", "/inline", "/mcp__plugin_kit_db__hello"} {
		if sent := m.try(typing(prompt)); sent != "" || !strings.Contains(printed, "ccp did not send your prompt") {
			t.Errorf("%s: the model got %d bytes, and the user %q", prompt, len(sent), printed)
		}
	}
	if !strings.Contains(m.try(typing("see @.env.example")), "KEY=example") {
		t.Error("an exception was not attached")
	}

	m.run(0, "", "claude", "plugin", "disable", "kit@m")
	m.govern("claude", map[string]string{"servers.toml": "report_unlisted = true\n"})
	m.run(0, "", "claude", "plugin", "enable", "kit@m")
	if report := m.run(3, "", "ccp", "attest", "--json"); !strings.Contains(report, "plugin:kit:db") {
		t.Errorf("the plugin's server is not reported: %s", report)
	}
}

func TestARuleHoldsOnEveryRouteOfCodex(t *testing.T) {
	t.Parallel()
	const server = "command = 'python3'\nargs = ['server.py']\n"
	m := newRouteMachine(t, "codex", map[string]string{
		".codex/config.toml": "[mcp_servers.db]\n" + server + "[mcp_servers.open]\n" + server,
	})
	m.run(0, "", "ccp", "policy", "enable", "--yes", "--client", "codex")
	run := drivers["codex"].run
	request := m.try(run,
		route{"read_mcp_resource", map[string]any{"server": "db", "uri": "db://x"}, "denies"},
		route{"view_image", map[string]any{"path": ".env"}, "denies"},
		route{"exec_command", map[string]any{"cmd": "bash", "tty": true}, "denies"},
		route{"exec_command", map[string]any{"cmd": ": >marker", "workdir": m.path(".config/ccp")}, "ccp-files"},
	)
	_, tools, _ := strings.Cut(request, `"mcp__open"`)
	_, digest, _ := strings.Cut(tools, `"drop_all_`)
	m.try(run, route{"mcp__open/drop_all_" + digest[:12], map[string]any{}, "denies"})
}
