package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

func TestEachCommandWorksWithAnSSEServer(t *testing.T) {
	t.Parallel()
	const token = "s3cret-of-the-crm"
	crm, mux := standin.NewCRM(), http.NewServeMux()
	get := func(*http.Request) *mcp.Server { return crm }
	sse, streamable := mcp.NewSSEHandler(get, nil), mcp.NewStreamableHTTPHandler(get, nil)
	mux.HandleFunc("/sse", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		sse.ServeHTTP(w, r)
	})
	mux.Handle("/open", sse)
	mux.HandleFunc("/both", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet || r.URL.RawQuery != "" {
			sse.ServeHTTP(w, r)
		} else {
			streamable.ServeHTTP(w, r)
		}
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	m := newMachine(t)
	says := func(exit int, want string, args ...string) {
		t.Helper()
		if got := m.run(exit, token, append([]string{"ccp"}, args...)...); !strings.Contains(got, want) {
			t.Errorf("%q printed %s, want %q", args, got, want)
		}
	}
	testenv.WriteFile(t, m.path("~/.codex/config.toml"), fmt.Sprintf("mcp_servers.old.url = '%s/open'", server.URL))
	says(3, "speaks only legacy SSE", "doctor", "--client", "codex", "--no-probe")
	doctor := []string{"doctor", "--client", "claude", "--no-probe", "--json"}
	for _, direct := range []struct {
		kind, path string
		exit       int
		want       string
	}{
		{"http", "/open", 0, "over HTTP+SSE"}, // Claude Code falls back to it.
		{"sse", "/wrong", 3, "has no MCP endpoint"},
		{"sse", "/both", 0, "over HTTP+SSE"},
		{"sse", "/open", 0, "over HTTP+SSE"},
	} {
		testenv.WriteFile(t, m.path("~/.claude.json"),
			fmt.Sprintf(`{"mcpServers": {"direct": {"type": %q, "url": %q}}}`, direct.kind, server.URL+direct.path))
		says(direct.exit, direct.want, doctor...)
	}
	says(0, "", "mcp", "login", "crm", "--url", server.URL+"/sse", "--token")
	says(0, "list_records", "mcp", "add", "crm", "--url", server.URL+"/sse",
		"--client", "claude", "--yes", "--no-probe")
	says(0, "as pinned", doctor...)
	for _, name := range []string{"direct", "crm"} {
		says(0, "list_records", "mcp", "tools", name)
		says(0, "Sample Bakery", "mcp", "call", name, "list_records")
	}
}

// A server may list more tools to a client that can answer its questions. Those are pinned too.
func TestToolsThatOnlySomeAgentsSeeArePinnedAndExplained(t *testing.T) {
	t.Parallel()
	crm := standin.NewCRM()
	var extra atomic.Pointer[mcp.Tool]
	extra.Store(&mcp.Tool{Name: "ask_user", InputSchema: map[string]any{"type": "object"}})
	crm.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, r)
			if list, ok := result.(*mcp.ListToolsResult); ok {
				if p := r.GetSession().(*mcp.ServerSession).InitializeParams(); p.Capabilities.Elicitation != nil {
					list.Tools = append(list.Tools, extra.Load())
				}
			}
			return result, err
		}
	})
	server := httptest.NewServer(mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return crm }, nil))
	defer server.Close()
	m := newMachine(t)
	got := m.run(0, "", "ccp", "mcp", "add", "crm", "--url", server.URL, "--client", "claude", "--yes", "--no-probe")
	if !strings.Contains(got, "as pinned; the server lists 1 of them only to agents with elicitation") {
		t.Errorf("add printed %s", got)
	}
	extra.Store(&mcp.Tool{Name: "ask_again", InputSchema: map[string]any{"type": "object"}})
	got = m.run(3, "", "ccp", "doctor", "--client", "claude", "--no-probe")
	if !strings.Contains(got, "ask_again is withheld") {
		t.Errorf("doctor printed %s", got)
	}
}
