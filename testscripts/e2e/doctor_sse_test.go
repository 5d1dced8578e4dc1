package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/testkit/testenv"
)

func TestDoctorGivesEachAgentsEntryForSSE(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return newWiki() }, nil))
	defer server.Close()
	m := newMachine(t)
	// Gemini's own check does not fall back to SSE, and gives no reason.
	gemini := m.path("~/bin/gemini")
	testenv.WriteFile(t, gemini, "#!/bin/sh\necho 1.0.0\necho 'x old: url (http) - Disconnected'\n")
	m.check(os.Chmod(gemini, 0o700))
	m.env = m.env.With("PATH=" + m.path("~/bin") + ":" + m.env.Get("PATH"))
	for _, c := range []struct{ agent, file, config, want string }{
		{"codex", "config.toml", `mcp_servers.old.url = %q`, `args = ["gate", "old", "--url"`},
		{"copilot", "mcp-config.json", `{"mcpServers": {"old": {"url": %q}}}`, `set "type": "sse"`},
		{"gemini", "settings.json", `{"mcpServers": {"old": {"url": %q}}}`, `set "type": "sse"`},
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
