package e2e

import (
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"ccp/pkg/testkit/testenv"
)

// planted has one marker for each place where a credential may stand. They are plain words under
// plain names, so no pattern finds them.
const planted = "walrus badger ferret gibbon iguana jaguar lizard marmot ocelot parrot rabbit salmon toucan " +
	"turtle weasel wombat beaver coyote donkey falcon"

// plantedServers returns entries that all fail, with an agent's key for headers.
func plantedServers(origin, script, headers string) object {
	return object{
		"path": object{
			"type": "http", "url": origin + "/s/walrus/mcp?k=badger", headers: object{"X-Team": "ferret"},
		},
		"user":    object{"type": "http", "url": strings.Replace(origin, "//", "//bob:gibbon@", 1)},
		"line":    object{"command": "npx -y pg postgres://app:iguana@127.0.0.1/db"},
		"flag":    object{"command": "npx\t--id\tjaguar"},
		"assign":  object{"command": "K=lizard/x node"},
		"address": object{"command": "redis://app:marmot@127.0.0.1"},
		"echo": object{
			"command": script, "args": []string{"--id", "ocelot", "-u=bob:parrot"}, "env": object{"TEAM": "rabbit"},
		},
		"https://127.0.0.1/?k=falcon": object{"command": script},
	}
}

func plantedHooks(event string) object {
	return object{event: []object{{"hooks": []object{
		{"type": "command", "command": "curl -u bob:salmon http://127.0.0.1:9/toucan"},
		{"type": "command", "command": "K=turtle audit.sh --id weasel"},
		{"type": "http", "url": "http://127.0.0.1:9/wombat"},
	}}}}
}

// TestNoValueOfTheUsersIsQuoted has the servers and the agent repeat every marker.
func TestNoValueOfTheUsersIsQuoted(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "Cannot POST "+r.URL.String()+" "+r.Header.Get("X-Team"), http.StatusNotFound)
	}))
	t.Cleanup(server.Close)
	for _, c := range []struct{ agent, config, servers, headers, hookFile, event string }{
		{"codex", ".codex/config.toml", "mcp_servers", "http_headers", ".codex/hooks.json", "PreToolUse"},
		{"claude", ".claude.json", "mcpServers", "headers", ".claude/settings.json", "PreToolUse"},
		{"copilot", ".copilot/mcp-config.json", "mcpServers", "headers", ".copilot/hooks/own.json", "preToolUse"},
		{"gemini", ".gemini/settings.json", "mcpServers", "headers", "", "BeforeTool"},
		{"hermes", ".hermes/config.yaml", "mcp_servers", "headers", "", "post_tool_call"},
		{"openclaw", ".openclaw/openclaw.json", "mcp.servers", "headers", "", "internal"},
	} {
		t.Run(c.agent, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t)
			write := func(name string, config object) {
				marshal := json.Marshal
				if filepath.Ext(name) == ".toml" {
					marshal = toml.Marshal
				}
				data, err := marshal(config)
				m.check(err)
				testenv.WriteFile(t, m.path("~/"+name), string(data))
				m.check(os.Chmod(m.path("~/"+name), 0o600))
			}
			script := func(name, body string) string {
				path := m.path("~/bin/" + name)
				testenv.WriteFile(t, path, "#!/bin/sh\n"+body+" >&2\nexit 1\n")
				m.check(os.Chmod(path, 0o700))
				return path
			}
			echo := script("echo-all", `echo "server heard $* $TEAM $SQUAD"`)
			script(c.agent, "echo agent heard "+planted)
			m.env = m.env.With("PATH="+m.path("~/bin")+":"+m.env.Get("PATH"), "SQUAD=beaver",
				"HTTPS_PROXY=http://bob:coyote@127.0.0.1:9", "NO_PROXY=127.0.0.1")

			config := plantedServers(server.URL, echo, c.headers)
			outer, inner, nested := strings.Cut(c.servers, ".")
			if nested {
				config = object{inner: config}
			}
			config = object{outer: config}
			settings := object{"hooks": plantedHooks(c.event), "env": object{"CREW": "donkey"}}
			if c.hookFile == "" {
				maps.Copy(config, settings)
			} else {
				write(c.hookFile, settings)
			}
			write(c.config, config)
			testenv.WriteFile(t, m.path("~/.config/ccp/policy.toml"), `rule = [{command = "uname", action = "deny"}]`)

			m.mayFail = true
			ccp := func(args string) string { return m.run(0, "", "/bin/sh", "-c", "ccp "+args+" 2>&1") }
			doctor := "doctor --stdio --client " + c.agent
			shown := map[string]string{}
			for _, args := range []string{
				"policy enable --yes --client " + c.agent, "status",
				doctor + " --report ~/report.md", doctor + " --json",
			} {
				shown[args] = ccp(args)
			}
			report, err := os.ReadFile(m.path("~/report.md"))
			m.check(err)
			shown["the report"] = string(report)
			for _, want := range []string{"agent heard [redacted]", "server heard", "no MCP endpoint"} {
				if !strings.Contains(shown[doctor+" --json"], want) {
					t.Errorf("doctor does not say %q:\n%s", want, shown[doctor+" --json"])
				}
			}
			for where, text := range shown {
				for line := range strings.Lines(text) {
					for marker := range strings.FieldsSeq(planted) {
						if strings.Contains(line, marker) {
							t.Errorf("%s shows %s: %s", where, marker, line)
						}
					}
				}
			}
		})
	}
}
