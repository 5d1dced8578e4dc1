package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"

	"ccp/clients"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/testkit/testenv"
)

const everything = "mcp-server-everything"

const everythingPolicy = `
[server.everything]
mask = ["connection-strings"]

[[rule]]
server = "everything"
tool = "get-env"
action = "deny"

[[rule]]
server = "everything"
args = { message = "forbidden*" }
action = "deny"
reason = "Not that word."

[[rule]]
server = "everything"
tool = "get-sum"
action = "confirm"
`

// serveEverything starts the reference server over HTTP, and returns its URL.
func (m *machine) serveEverything() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	m.check(err)
	address := l.Addr().(*net.TCPAddr)
	m.check(l.Close())
	cmd, err := m.env.With(fmt.Sprint("PORT=", address.Port)).Command(m.t.Context(), everything, "streamableHttp")
	m.check(err)
	m.check(cmd.Start())
	m.t.Cleanup(func() { _ = cmd.Wait() })
	testenv.WaitForListener(m.t, address.String())
	return "http://" + address.String() + "/mcp"
}

func TestRealAgentsWorkThroughTheGate(t *testing.T) {
	configs := map[string][2]string{
		"codex":  {".codex/config.toml", "[mcp_servers.everything]\ncommand = %q\nargs = %s\nstartup_timeout_sec = 60\n"},
		"claude": {".claude.json", `{"mcpServers": {"everything": {"command": %q, "args": %s}}}`},

		"openclaw": {".openclaw/openclaw.json", `{"mcp": {"servers": {"everything": {"command": %q, "args": %s}}}}`},
	}
	for id, config := range configs {
		for _, transport := range []string{"stdio", "http"} {
			if id == "openclaw" && transport == "http" {
				continue // it is slow to start, and sees no difference
			}
			t.Run(id+"/"+transport, func(t *testing.T) {
				t.Parallel()
				m := newMachine(t, id, everything)
				gate := clients.GateArgs{Name: "everything", Home: m.path("ccp"), Upstream: mcpconn.Target{Command: []string{everything}}}
				if transport == "http" {
					gate.Upstream = mcpconn.Target{URL: m.serveEverything()}
				}
				argv := gate.Server(filepath.Join(binDir, "ccp")).Command
				args, err := json.Marshal(argv[1:])
				m.check(err)
				testenv.WriteFile(t, m.path(config[0]), fmt.Sprintf(config[1], argv[0], args))
				testenv.WriteFile(t, m.path("ccp/policy.toml"), everythingPolicy)

				use := func(tool string, input map[string]any) step {
					if id == "codex" {
						tool = strings.ReplaceAll(tool, "-", "_")
					}
					return step{server: "everything", tool: tool, input: input}
				}
				steps := []step{
					use("echo", map[string]any{"message": "hello postgres://app:hunter2hunter2@db.example/x"}),
					use("echo", map[string]any{"message": "forbidden"}),
					use("trigger-long-running-operation", map[string]any{"duration": 0.2, "steps": 2}),
					use("get-sum", map[string]any{"a": 20, "b": 22}),
				}
				if id == "openclaw" { // whose model is offered a search in place of the tools
					steps = append(steps, use("get-env", nil))
				}
				prompt, shown := m.turn(id, steps...)
				for i, want := range []string{"Echo: hello", "Not that word.", "completed", "ccp mcp call everything get-sum"} {
					if !strings.Contains(shown[i], want) || strings.Contains(shown[i], "hunter2") || strings.Contains(shown[i], "is 42") {
						t.Errorf("call %d: the model was shown %s, want %q", i, shown[i], want)
					}
				}
				if id == "openclaw" {
					if !strings.Contains(shown[4], "Unknown tool") {
						t.Errorf("a hidden tool gave %s", shown[4])
					}
				} else if names := strings.ReplaceAll(prompt, "-", "_"); strings.Contains(names, "get_env") || !strings.Contains(names, "get_sum") {
					t.Error("the model was not offered exactly the permitted tools")
				}
			})
		}
	}
}
