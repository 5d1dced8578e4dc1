package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

func TestDoctorGivesEachAgentsEntryForSSE(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return newWiki() }, nil))
	defer server.Close()
	m := newMachine(t)
	for _, c := range []struct{ agent, file, config, want string }{
		{"codex", "config.toml", `mcp_servers.old.url = %q`, `args = ["gate", "old", "--url"`},
		{"copilot", "mcp-config.json", `{"mcpServers": {"old": {"url": %q}}}`, `set "type": "sse"`},
		{"gemini", "settings.json", `{"mcpServers": {"old": {"url": %q, "type": "http"}}}`, `set "type": "sse"`},
		{"gemini", "settings.json", `{"mcpServers": {"old": {"httpUrl": %q}}}`, "rename httpUrl to url"},
		{"hermes", "config.yaml", `mcp_servers: {old: {url: %q}}`, "set transport: sse"},
		{"openclaw", "openclaw.json", `{mcp: {servers: {old: {url: %q, transport: "streamable-http"}}}}`,
			`set transport: "sse"`},
	} {
		testenv.WriteFile(t, m.path("~/."+c.agent+"/"+c.file), fmt.Sprintf(c.config, server.URL))
		summary, _, _ := strings.Cut(m.run(3, "", "ccp", "doctor", "--client", c.agent), "\n\n")
		if !strings.Contains(summary, "speaks only legacy SSE") || !strings.Contains(summary, c.want) {
			t.Errorf("%s: want %s in:\n%s", c.agent, c.want, summary)
		}
	}
}

// 'gemini mcp list' calls this server disconnected.
func TestDoctorPassesAnSSEServerThatGeminisSessionsReach(t *testing.T) {
	t.Parallel()
	crm := standin.NewCRM()
	server := httptest.NewServer(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return crm }, nil))
	defer server.Close()
	m := newGemini(t)
	m.apply(set("mcpServers.old.url", server.URL).in("~/" + geminiUser))
	m.wantRoutes(route{"mcp_old_list_records", object{}, "Sample Bakery"})
	got := m.run(0, "", "ccp", "doctor", "--client", "gemini", "--json")
	if !strings.Contains(got, "though its sessions do") {
		t.Errorf("doctor printed %s", got)
	}
}
