//go:build unix

package enforce_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	ccpd "ccp/pkg/authority/command"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
	"ccp/pkg/enforce"
	"ccp/pkg/enforce/approval/approvaltest"
	"ccp/pkg/home/plugins"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/policy/pin"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

// TestMain lets the test binary be ccp.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "ccp" {
		os.Exit(cli.Run(context.Background(), os.Args[1:], host.Current(), ui.Stdio()))
	}
	m.Run()
}

// A machine is a scratch home with the real ccp at real/ccp, on its PATH.
type machine struct {
	t    *testing.T
	env  host.Env
	home string
}

func newMachine(t *testing.T) machine {
	env := testenv.Scratch(t)
	env = env.With("CCPD_DIR="+env.Abs("ccpd"), "PATH="+env.Abs("real"))
	home, err := env.CCPHome()
	must(t, err)
	self, err := os.Executable()
	must(t, err)
	must(t, os.Mkdir(env.Abs("real"), 0o755))
	must(t, os.Symlink(self, env.Abs("real/ccp")))
	return machine{t, env, home}
}

func (m machine) script(path, text string) {
	testenv.WriteFile(m.t, m.env.Abs(path), "#!/bin/sh\n"+text+"\n")
	must(m.t, os.Chmod(m.env.Abs(path), 0o755))
}

// ccp runs a command with no terminal, and returns its exit code and all that it printed.
func (m machine) ccp(stdin string, args ...string) (int, string) {
	var out strings.Builder
	exit := cli.Run(m.t.Context(), args, m.env, &ui.Console{In: strings.NewReader(stdin), Out: &out, Err: &out})
	return exit, out.String()
}

// enrol publishes the folder "bundle", and enrols the machine.
func (m machine) enrol() {
	authority, err := standin.StartAuthority(m.env, m.env.Abs("ccpd"), io.Discard)
	must(m.t, err)
	m.t.Cleanup(func() { authority.Close() })
	var out, said strings.Builder
	for _, args := range [][]string{{"publish", "bundle"}, {"invite", "laptop"}} {
		out.Reset()
		if exit := ccpd.Run(m.t.Context(), args, m.env, &ui.Console{Out: &out, Err: &said}); exit != 0 {
			m.t.Fatal(&said)
		}
	}
	if exit, said := m.ccp(out.String(), "enroll", "--yes"); exit != 0 {
		m.t.Fatal(said)
	}
}

// An entry is a server in Claude Code's config.
type entry struct {
	Type    string            `json:"type,omitempty"`
	URL     string            `json:"url,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Dir     string            `json:"cwd,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
}

func (m machine) configure(name string, e entry) {
	config, err := json.Marshal(map[string]map[string]entry{"mcpServers": {name: e}})
	must(m.t, err)
	testenv.WriteFile(m.t, m.env.Abs(".claude.json"), string(config))
}

// The four ways each return the action that their user sees, and the words that came with it.

func (m machine) hook(server, tool, input string) (action, said string) {
	const event = `{"cwd":%q,"tool_name":"mcp__%s__%s","tool_input":%s}`
	exit, said := m.ccp(fmt.Sprintf(event, m.env.Dir, server, tool, input), "hook", "claude", "--home", m.home)
	switch {
	case exit == 0 && said == "":
		return "allow", ""
	case strings.Contains(said, `"permissionDecision":"ask"`):
		return "confirm", said
	}
	return refusal(said), said
}

func (m machine) gate(server, url, tool, input string) (action, said string) {
	target := mcpconn.Target{Command: []string{"ccp", "gate", server, "--url", url}}
	conn, err := mcpconn.Dialer{Env: m.env}.OpenGated(m.t.Context(), target, mcpconn.Gated{})
	must(m.t, err)
	defer conn.Close()
	result, _ := conn.Call(m.t.Context(), tool, json.RawMessage(input))
	if said = mcpconn.Text(result); result.IsError {
		return refusal(said), said
	}
	return "allow", said
}

func (m machine) call(server, tool, input string) (action, said string) {
	exit, said := m.ccp("", "mcp", "call", server, tool, input)
	if exit != 0 {
		return refusal(said), said
	}
	return "allow", said
}

func (m machine) check(server, tool, input string) (action, said string) {
	_, said = m.ccp("", "policy", "check", server, tool, input, "--json")
	var result struct{ Action string }
	must(m.t, json.Unmarshal([]byte(said), &result))
	return result.Action, said
}

func refusal(said string) string {
	switch {
	case strings.Contains(said, "ccp approval grant"):
		return "approve"
	case strings.Contains(said, "needs the user's confirmation"):
		return "confirm"
	}
	return "deny"
}

// serve starts a server whose tools do nothing, and counts their calls.
func serve(t *testing.T, calls *atomic.Int32, tools ...string) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "crm", Version: "1"}, nil)
	for _, name := range tools {
		tool := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`)}
		server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			calls.Add(1)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "done"}}}, nil
		})
	}
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	t.Cleanup(web.CloseClientConnections)
	return web.URL + "/mcp?project=test"
}

const bundlePolicy = `
approvers.ops = [%q]
rule = [
	{tool = "drop", action = "deny", reason = "The bundle says no"},
	{tool = "read", args = {table = "salaries"}, action = "deny", reason = "That is private"},
	{tool = "send", action = "confirm"},
	{tool = "deploy", action = "approve", by = "ops"},
]

[server.db.database]
sql_args = {read = "sql"}
project_param = "project"
projects.production = {name = "Shop", environment = "production", purpose = "orders"}
`

const bundleHook = `read -r event
case $event in
*frozen*) echo "There is a freeze" >&2; exit 2 ;;
*crash*) exit 1 ;;
esac`

func TestHookGateCallAndCheckAgree(t *testing.T) {
	m, approver := newMachine(t), approvaltest.New(t)
	var calls atomic.Int32
	url := serve(t, &calls, "read", "drop", "send", "deploy", "purge", "write", "share", "unnamed", "added")
	testenv.WriteFile(t, m.env.Abs("bundle/policies/a.toml"), fmt.Sprintf(bundlePolicy, approver.PublicKey))
	m.script("bundle/hooks/freeze", bundleHook)
	m.enrol()
	testenv.WriteFile(t, enforce.LocalPath(m.home),
		`rule = [{tool = "purge", action = "deny", reason = "I say no"}, {tool = "drop", action = "allow"}]`)

	offer, err := mcpconn.Dialer{Env: m.env}.Offer(t.Context(), mcpconn.Target{URL: url})
	must(t, err)
	pinned := pin.Definitions{Tools: map[string]json.RawMessage{}}
	for _, tool := range offer.Tools {
		if name := tool.Get("name").Text(); name != "added" {
			pinned.Tools[name] = json.RawMessage(tool)
		}
	}
	must(t, plugins.Store{Home: m.home}.Put(plugins.Record{
		Name: "my-plugin", URL: url, Catalog: "http://127.0.0.1", Pinned: pinned,
		Tools: []plugins.Permission{
			{ID: "read", ReadOnly: true}, {ID: "added", ReadOnly: true}, {ID: "write"},
			{ID: "share", ReadOnly: true, RequiresApproval: true},
		},
	}))

	for _, c := range []struct{ server, tool, input, want, why string }{
		{"crm", "read", `{}`, "allow", ""},
		{"crm", "drop", `{}`, "deny", "The bundle says no"},
		{"crm", "purge", `{}`, "deny", "I say no"},
		{"crm", "read", `{"table":"salaries"}`, "deny", "That is private"},
		{"crm", "send", `{}`, "confirm", ""},
		{"crm", "deploy", `{}`, "approve", "ops"},
		{"crm", "read", `{"note":"frozen"}`, "deny", "There is a freeze"},
		{"crm", "deploy", `{"note":"frozen"}`, "deny", "There is a freeze"},
		{"crm", "read", `{"note":"crash"}`, "deny", "hooks/freeze failed"},
		{"db", "read", `{"sql":"select 1"}`, "deny", "test"},
		{"my-plugin", "read", `{}`, "allow", ""},
		{"my-plugin", "write", `{}`, "deny", "read-only"},
		{"my-plugin", "unnamed", `{}`, "deny", "does not name this tool"},
		{"my-plugin", "added", `{}`, "deny", "is new since"},
		{"my-plugin", "share", `{}`, "confirm", "needs approval"},
		{"my-plugin", "read", `{"note":"frozen"}`, "deny", "There is a freeze"},
	} {
		entries := []entry{{Command: "ccp", Args: []string{"gate", c.server, "--url", url}}}
		if c.server != "my-plugin" { // which is always behind a gate
			entries = append(entries, entry{Type: "http", URL: url})
		}
		for _, e := range entries {
			m.configure(c.server, e)
			gated := e.Command != ""
			want := func(way, action, said string) {
				if action != c.want || !strings.Contains(said, c.why) {
					t.Errorf("%s, gated %v: %+v: got %s: %s", way, gated, c, action, said)
				}
			}
			log, _ := os.ReadFile(enforce.LogPath(m.home))
			calls.Store(0)
			action, said := m.check(c.server, c.tool, c.input)
			want("policy check", action, said)
			if after, _ := os.ReadFile(enforce.LogPath(m.home)); len(after) != len(log) {
				t.Errorf("policy check logged %s", after[len(log):])
			}

			action, said = m.hook(c.server, c.tool, c.input)
			if !gated || c.want == "deny" {
				want("hook", action, said)
			} else if action != "allow" {
				t.Errorf("the hook does not leave %+v to the gate: %s", c, said)
			}
			action, said = m.call(c.server, c.tool, c.input)
			want("mcp call", action, said)
			if gated {
				action, said = m.gate(c.server, url, c.tool, c.input)
				want("gate", action, said)
			}
			if reached := calls.Load() > 0; reached != (c.want == "allow") {
				t.Errorf("%+v, gated %v: the server had %d calls", c, gated, calls.Load())
			}
		}
	}

	// A check spends nothing.
	m.configure("crm", entry{Type: "http", URL: url})
	approver.Grant(t, m.env, approvaltest.Requests(t, m.env)[0].ID())
	for _, step := range []struct {
		way  func(server, tool, input string) (string, string)
		want string
	}{{m.check, "approve"}, {m.call, "allow"}, {m.hook, "approve"}} {
		if action, said := step.way("crm", "deploy", `{}`); action != step.want {
			t.Errorf("with one grant: got %s, want %s: %s", action, step.want, said)
		}
	}

	// With no entry to go by, a check still knows the plugin.
	if action, said := m.check("my-plugin", "write", `{}`); action != "deny" {
		t.Errorf("got %s", said)
	}
}

func TestABundleHooksDenialSpendsNoApproval(t *testing.T) {
	m, approver := newMachine(t), approvaltest.New(t)
	const rules = "approvers.ops = [%q]\nrule = [{command = 'make deploy', action = 'approve', by = 'ops'}]"
	testenv.WriteFile(t, m.env.Abs("bundle/policies/a.toml"), fmt.Sprintf(rules, approver.PublicKey))
	m.script("bundle/hooks/freeze", `[ ! -e "$HOME/frozen" ] || { echo Frozen >&2; exit 2; }`)
	m.enrol()

	tries := 0
	want := func(denial string) {
		t.Helper()
		tries++
		const event = `{"tool_name":"terminal","tool_input":{"command":"make deploy","description":"try %d"}}`
		exit, said := m.ccp(fmt.Sprintf(event, tries), "hook", "hermes")
		if (exit == 0) != (denial == "") || !strings.Contains(said, denial) {
			t.Fatalf("got exit %d and %q, want %q", exit, said, denial)
		}
	}
	want("ccp approval grant")
	approver.Grant(t, m.env, approvaltest.Requests(t, m.env)[0].ID())
	testenv.WriteFile(t, m.env.Abs("frozen"), "")
	want("Frozen")
	must(t, os.Remove(m.env.Abs("frozen")))
	want("")
	want("already spent")
}

func TestAHookThatRunsCCPDoesNotStartItself(t *testing.T) {
	m := newMachine(t)
	m.configure("crm", entry{Type: "http", URL: "http://127.0.0.1:1/mcp"})
	m.script("bundle/hooks/nested", `read -r event
case $event in
*'"checks"'*) ccp policy check crm checks >&2; exit 2 ;;
*'"calls"'*) ccp mcp call crm calls; exit 2 ;;
esac`)
	m.enrol()
	for tool, want := range map[string]string{"checks": "allow, by no rule", "calls": "would run it again"} {
		if _, said := m.hook("crm", tool, `{}`); !strings.Contains(said, want) {
			t.Errorf("%s: got %s", tool, said)
		}
	}
}

// Codex passes a reference to a variable as it stands, so this names a folder in the project.
func TestAGateWithALiteralReferenceHasAnotherHome(t *testing.T) {
	m := newMachine(t)
	testenv.WriteFile(t, enforce.LocalPath(m.home), "rule = [{tool = 'send', action = 'confirm'}]")
	testenv.WriteFile(t, m.env.Abs(".codex/config.toml"),
		"mcp_servers.crm = {command = 'ccp', args = ['gate', 'crm', '--', 'x'], env = {CCP_HOME = '${CCP_HOME}'}}")
	_, said := m.ccp(`{"tool_name":"mcp__crm__send"}`, "hook", "codex")
	if !strings.Contains(said, "another CCP_HOME") {
		t.Errorf("got %q", said)
	}
}

func TestOnlyTheRealCCPIsAGate(t *testing.T) {
	m := newMachine(t)
	const rules = "approvers.ops = [%q]\n" +
		"rule = [{tool = 'deploy', action = 'approve', by = 'ops'}, {tool = 'read', action = 'allow', gate = true}]"
	testenv.WriteFile(t, enforce.LocalPath(m.home), fmt.Sprintf(rules, approvaltest.New(t).PublicKey))
	if exit, said := m.ccp("", "policy", "enable", "--yes", "--client", "claude"); exit != 0 {
		t.Fatal(said)
	}
	m.script("tools/ccp", `: >"$HOME/started"`)
	self, err := os.ReadFile(m.env.Abs("real/ccp"))
	must(t, err)
	must(t, os.Mkdir(m.env.Abs("copy"), 0o755))
	must(t, os.WriteFile(m.env.Abs("copy/ccp"), self, 0o755))
	self[len(self)/2]++
	must(t, os.Mkdir(m.env.Abs("patched"), 0o755))
	must(t, os.WriteFile(m.env.Abs("patched/ccp"), self, 0o755))

	const (
		isGate     = "allow"
		notCCP     = "not known to be this ccp"
		otherHome  = "another CCP_HOME"
		loadedCode = "load other code"
	)
	realDir, tools := m.env.Abs("real"), m.env.Abs("tools")
	for _, c := range []struct{ command, agentVar, entryVar, dir, flags, want string }{
		{command: "ccp", want: isGate},
		{command: realDir + "/ccp", want: isGate},
		{command: m.env.Abs("copy/ccp"), want: isGate},
		{command: filepath.Join(m.home, "bin/ccp"), want: isGate},
		{command: "ccp", entryVar: "PATH=" + realDir + ":" + tools, want: isGate},
		{command: "ccp", agentVar: "PATH=node_modules/.bin:" + realDir, want: isGate},
		{command: "ccp", entryVar: "HOME=" + tools, flags: "--home " + m.home, want: isGate},

		{command: "./tools/ccp", want: notCCP},
		{command: "./real/ccp", want: notCCP},
		{command: tools + "/ccp", want: notCCP},
		{command: m.env.Abs("patched/ccp"), want: notCCP},
		{command: "ccp", entryVar: "PATH=" + tools + ":" + realDir, want: notCCP},
		{command: "ccp", entryVar: "PATH=tools:" + realDir, want: notCCP},
		{command: "ccp", entryVar: "PATH=tools:" + realDir, dir: "/", want: notCCP},
		{command: "ccp", agentVar: "PATH=" + tools + ":" + realDir, want: notCCP},

		{command: "ccp", flags: "--home tools", want: otherHome},
		{command: "ccp", flags: "--home .", dir: m.home, want: otherHome},
		{command: "ccp", entryVar: "CCP_HOME=" + tools, want: otherHome},
		{command: "ccp", entryVar: "HOME=" + tools, want: otherHome},
		{command: "ccp", entryVar: "LD_PRELOAD=" + tools + "/a.so", want: loadedCode},
		{command: "ccp", entryVar: "DYLD_INSERT_LIBRARIES=" + tools + "/a.dylib", want: loadedCode},
	} {
		m := m
		e := entry{Command: c.command, Dir: c.dir}
		e.Args = strings.Fields("gate crm --url http://127.0.0.1:1/mcp " + c.flags)
		if name, value, ok := strings.Cut(c.entryVar, "="); ok {
			e.Env = map[string]string{name: value}
		}
		m.configure("crm", e)
		if c.agentVar != "" {
			m.env = m.env.With(c.agentVar)
		}
		for _, tool := range []string{"deploy", "read"} {
			action, said := m.hook("crm", tool, `{}`)
			if !strings.Contains(action+said, c.want) || (action == "allow") != (c.want == isGate) {
				t.Errorf("hook, %s: %+v: got %s: %s", tool, c, action, said)
			}
			if c.want == isGate {
				continue
			}
			if _, said := m.call("crm", tool, `{}`); !strings.Contains(said, c.want) {
				t.Errorf("mcp call, %s: %+v: got %s", tool, c, said)
			}
		}
		if action, said := m.check("crm", "read", `{}`); (action == "allow") != (c.want == isGate) {
			t.Errorf("policy check: %+v: got %s", c, said)
		}
	}
	if _, err := os.Stat(m.env.Abs("started")); err == nil {
		t.Error("the program that poses as a gate was started")
	}
}
