package gate_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/signin"
	"ccp/pkg/mcp/wire"
)

// onlyModern has a server reject the handshake of the revisions before 2026-07-28.
func onlyModern(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if m := wire.New(body); m.Revision() == "" {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			_, _ = w.Write(wire.Failure(m.ID, -32022, "unsupported revision").Raw)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		next.ServeHTTP(w, r)
	})
}

func TestAClientThatStartsSignedOutGetsEverythingAfterTheLogin(t *testing.T) {
	for name, serve := range map[string]func(*bookings) http.Handler{
		"streamable": func(b *bookings) http.Handler { return mcp.NewStreamableHTTPHandler(b.get, nil) },
		"sse":        func(b *bookings) http.Handler { return mcp.NewSSEHandler(b.get, nil) },
		"2026-07-28": func(b *bookings) http.Handler {
			return onlyModern(mcp.NewStreamableHTTPHandler(b.get, &mcp.StreamableHTTPOptions{Stateless: true}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, b := newRig(t, ""), newBookings(nil)
			b.AddPrompt(&mcp.Prompt{Name: "greet"},
				func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
					return &mcp.GetPromptResult{Description: "Hello."}, nil
				})
			handler := serve(b)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case name == "sse" && r.Method == http.MethodPost && r.URL.RawQuery == "": // Only its GET asks.
					w.WriteHeader(http.StatusMethodNotAllowed)
				case r.Header.Get("Authorization") != "Bearer "+token:
					w.WriteHeader(http.StatusUnauthorized)
				default:
					handler.ServeHTTP(w, r)
				}
			}))
			t.Cleanup(server.Close)
			c := r.start("--url", server.URL)
			ask := func(method, want string) {
				t.Helper()
				c.say(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":{"name":"greet"}}`, method))
				c.hear(want)
			}
			c.say(hello("{}") + "\n" + initialized)
			c.hear(`"prompts":{"listChanged":true}`, `"resources":{"listChanged":true}`, "ccp mcp login crm")
			ask("prompts/list", `"prompts":[]`)
			ask("resources/list", `"resources":[]`)
			ask("prompts/get", "ccp mcp login crm")

			store, err := signin.Open(r.env, nil)
			check(t, err)
			_, err = store.SetToken(t.Context(), "crm", server.URL, secret.New(token))
			check(t, err)
			c.hear("notifications/tools/list_changed")
			c.hear("notifications/prompts/list_changed")
			ask("prompts/list", `"greet"`)
			ask("prompts/get", "Hello.")
			ask("resources/templates/list", `"result":{"resourceTemplates":[]}`)
			ask("ping", `"result"`)
			c.say(callOf(2, "book", "{}"))
			c.hear("booked in")
		})
	}
}
