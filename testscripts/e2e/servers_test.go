package e2e

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

// serveWiki starts a server that wants a token and two more headers.
func serveWiki(t *testing.T, token string) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "wiki"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "read"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "the front page"}}}, nil, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token || r.Header.Get("X-Team") != "core" || r.Header.Get("X-Region") != "eu" {
			http.Error(w, "who are you?", http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(s.Close)
	return s.URL + "/mcp"
}

// wantHeader returns a server's entry with a header, and fails the test unless an agent sends that as it is.
func wantHeader(t *testing.T, text string) string {
	var sent atomic.Value
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && !strings.HasPrefix(r.UserAgent(), "ccp/") {
			sent.Store(r.Header.Get("X-Note"))
		}
		mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server {
			return mcp.NewServer(&mcp.Implementation{Name: "noted"}, nil)
		}, &mcp.StreamableHTTPOptions{Stateless: true}).ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		s.Close()
		if sent.Load() != text {
			t.Errorf("the agent sent the header %v, want %s", sent.Load(), text)
		}
	})
	return fmt.Sprintf("[server.noted]\nurl = '%s/mcp'\nheaders.X-Note = '%s'\n", s.URL, text)
}

func TestRealAgentsUseTheBundlesServersWithoutCcpd(t *testing.T) {
	for _, id := range realAgents {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			const token = "wiki-token-of-this-user"
			m, admin := newMachine(t, id), newMachine(t)
			// A launcher then finds the gate only if HOME, or the variable that moves the agent's folder, reaches a server.
			m = m.with("CCP_HOME="+m.path("~/state"), "CODEX_HOME="+m.path("~/codex"), "CLAUDE_CONFIG_DIR="+m.path("~"))
			m.check(os.Mkdir(m.path("~/codex"), 0o700))
			admin = admin.with("CCPD_DIR=" + admin.path("ccpd"))
			authority, err := standin.StartAuthority(admin.env, admin.path("ccpd"), io.Discard)
			m.check(err)
			t.Cleanup(authority.Close)
			entry := fmt.Sprintf("url = %q\nbearer_env = 'WIKI_TOKEN'\nheader_env.X-Team = 'WIKI_TEAM'\nheaders.X-Region = 'eu'\ntimeout_sec = 90\nstartup_timeout_sec = 60\n", serveWiki(t, token))
			testenv.WriteFile(t, admin.path("bundle/servers.toml"), "[server.direct]\n"+entry+"[server.gated]\ngate = true\n"+entry)
			admin.run(0, "", "ccpd", "publish", "bundle")
			// These two share their folder with a container, so they run the launcher. The others run ccp directly.
			shared := map[string][2]string{
				"codex":  {"~/codex/ccp-hook", "~/codex/config.toml"},
				"claude": {"~/skills/ccp", "~/.claude.json"},
			}
			m.run(0, admin.run(0, "", "ccpd", "invite", "laptop"), "ccp", "install", "--yes", "--client", id)
			if paths, ok := shared[id]; ok {
				testenv.WriteFile(t, m.path(paths[0]+"/homes/other"), "/home/dev\ncontainer\n/home/dev/state\n")
				m.run(0, "", "ccp", "pull")
				if !strings.Contains(testenv.ReadFile(t, m.path(paths[1])), "--needs") {
					t.Fatal("the gated entry has no launcher")
				}
			}

			// The agent's own command rewrites the config, and that is not drift.
			m.run(0, "", map[string][]string{
				"codex":    {"codex", "mcp", "add", "mine", "--", "mine"},
				"claude":   {"claude", "mcp", "add", "--scope", "user", "mine", "--", "mine"},
				"copilot":  {"copilot", "mcp", "add", "mine", "--", "mine"},
				"gemini":   {"gemini", "mcp", "add", "--scope", "user", "mine", "mine"},
				"openclaw": {"openclaw", "mcp", "set", "mine", `{"command":"mine","enabled":false}`},
			}[id]...)
			if id == "codex" { // the turn requires every server
				m.run(0, "", "codex", "mcp", "remove", "mine")
			}
			m.run(0, "", "ccp", "attest")
			if id != "codex" && id != "openclaw" { // which have no server of their own that is on
				list := admin.path("bundle/servers.toml")
				testenv.WriteFile(t, list, "report_unlisted = true\n"+testenv.ReadFile(t, list))
				admin.run(0, "", "ccpd", "publish", "bundle")
				m.run(0, "", "ccp", "pull")
				found := m.attest("--no-probe").Findings
				if len(found) != 1 || found[0].Code != "x.ccp.server_unlisted" ||
					!strings.HasSuffix(found[0].Path, "mine") {
					t.Errorf("with report_unlisted, attest finds %+v", found)
				}
			}

			authority.Close()
			m.run(5, "", "ccp", "pull")
			_, shown := m.with("WIKI_TOKEN="+token, "WIKI_TEAM=core").turn(id, step{server: "direct", tool: "read"}, step{server: "gated", tool: "read"})
			for i, result := range shown {
				if !strings.Contains(result, "the front page") {
					t.Errorf("call %d: the model was shown %s", i, result)
				}
			}
		})
	}
}
