package gate_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/base/rawjson"
)

const initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`

// A bookings is a server of the SDK's that counts the calls of its tools.
type bookings struct {
	*mcp.Server
	calls atomic.Int32
}

// newBookings has a tool that gives away a password, and one that runs crash.
func newBookings(crash func()) *bookings {
	b := &bookings{Server: mcp.NewServer(&mcp.Implementation{Name: "bookings"}, nil)}
	for _, name := range []string{"book", "crash", "delete"} {
		b.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				b.calls.Add(1)
				if name == "crash" {
					crash()
				}
				text := &mcp.TextContent{Text: "booked in postgres://app:hunter2hunter2@db/x with " + token}
				return &mcp.CallToolResult{Content: []mcp.Content{text}}, nil
			})
	}
	return b
}

func (b *bookings) get(*http.Request) *mcp.Server { return b.Server }

func TestThePolicyHoldsOverSSEAndNoCallIsRepeated(t *testing.T) {
	policy := "[server.crm]\nmask = ['connection-strings']\n"
	r := newRig(t, policy+"[[rule]]\nserver = 'crm'\ntool = 'delete'\naction = 'deny'\n")
	server := httptest.NewUnstartedServer(nil)
	b := newBookings(server.CloseClientConnections)
	var handler atomic.Pointer[mcp.SSEHandler]
	handler.Store(mcp.NewSSEHandler(b.get, nil))
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+token || r.Header.Get("Mcp-Session-Id") != "" {
			t.Errorf("%s has %v", r.Method, r.Header)
		}
		handler.Load().ServeHTTP(w, r)
	})
	server.Start()
	t.Cleanup(server.Close)
	r.env = r.env.With("TOKEN=" + token)
	c := r.start("--url", server.URL+"/sse", "--bearer-env", "TOKEN")
	const list, changed = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "notifications/tools/list_changed"
	c.say(hello("{}") + "\n" + initialized + "\n" + list)
	c.hear(`"id":0,"result"`)
	tools := rawjson.Value(c.hear(`"book"`)).Get("result", "tools").Items()
	if len(tools) != 2 {
		t.Fatalf("the client is shown %s", tools)
	}
	c.say(callOf(2, "delete", "{}"))
	c.hear("The policy denies")
	c.say(callOf(3, "book", "{}"))
	if got := c.hear("booked in"); strings.Contains(got, "hunter2") || strings.Contains(got, token) {
		t.Errorf("got %s", got)
	}
	c.say(`{"jsonrpc":"2.0","id":4,"method":"no/such"}`)
	c.hear(`"id":4,"error"`)

	handler.Store(mcp.NewSSEHandler(b.get, nil)) // It forgets the session, and the stream stays open.
	c.say(callOf(5, "book", "{}"))
	c.hear(changed)
	c.hear(`"id":5`, "booked in")

	c.say(callOf(6, "crash", "{}"))
	c.hear(`"id":6,"error"`)
	c.hear(changed) // The gate starts a new session unasked.
	b.RemoveTools("crash")
	c.hear(changed)
	r.setPolicy(pinsOf(t, "", `{"name":"book","description":"Books."}`))
	c.say(callOf(7, "book", "{}"))
	for got := ""; at(got, "id") != "7"; {
		got = c.hear()
		if !strings.Contains(got, changed) {
			contains(t, got, "has changed since it was pinned")
		}
	}
	if n := b.calls.Load(); n != 3 {
		t.Errorf("the server ran %d calls, want 3", n)
	}
	check(t, c.w.Close())
}

func TestAnSSESessionThatEndedIsReplacedBeforeACall(t *testing.T) {
	c, next := httpPuppet(t)
	handshake := func(endpoint string) *exchange {
		stream := next("GET", "Accept:[text/event-stream]").
			write(200, "text/event-stream", ": hi\r\nevent: endpoint\r\ndata: "+endpoint+"\r\n\r\n")
		e := next("initialize")
		contains(t, e.RequestURI, endpoint)
		stream.sends(fmt.Sprintf(`{"id":%s,"result":{}}`, at(e.body, "id")))
		e.write(202, "", "").end()
		next(initialized).write(202, "", "").end()
		return stream
	}
	c.say(hello("{}") + "\n" + initialized)
	next("initialize").write(405, "", "").end()
	stream := handshake("/messages?s=1")
	c.hear(`"id":0,"result"`)

	stream.write(200, "", "event: endpoint\ndata: /ignored\n\n").sends(`{"id":1,"method":"roots/list"}`)
	c.hear("roots/list")
	c.say(`{"id":1,"result":{"roots":[]}}`)
	e := next("roots")
	contains(t, e.RequestURI, "/messages?s=1")
	e.write(202, "", "").end()

	c.say(callOf(1, "a", "{}"))
	next(callOf(1, "a", "{}")).write(202, "", "").end()
	stream.end()
	c.hear(`"id":1,"error"`, "may have been carried out")
	c.say(callOf(2, "a", "{}"))
	stream = handshake("/messages?s=2")
	next(callOf(2, "a", "{}")).write(202, "", "").end()
	stream.sends(`{"id":2, "result":{}}`).end()
	c.hear(`{"id":2, "result":{}}`)
}

func (e *exchange) sends(message string) *exchange {
	return e.write(200, "text/event-stream", "event: message\ndata: "+message+"\n\n")
}

func TestAnSSEEndpointCannotMoveTheCredential(t *testing.T) {
	c, next := httpPuppet(t)
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("another origin got %s with %v", r.Method, r.Header)
	}))
	defer other.Close()
	open := func() *exchange {
		c.say(hello("{}"))
		next("initialize").write(404, "text/html", "<p>").end()
		return next("GET")
	}
	for _, endpoint := range []string{other.URL, strings.TrimPrefix(other.URL, "http:"), "//a:b@HOST/", "%"} {
		e := open()
		e.write(200, "text/event-stream", "event: endpoint\ndata: "+strings.Replace(endpoint, "HOST", e.Host, 1)+"\n\n")
		c.hear(`"id":0,"error"`, "so ccp sent nothing there")
		e.isAborted(t)
	}
	e := open()
	e.w.Header().Set("Location", other.URL)
	e.write(307, "", "").end()
	c.hear("has no MCP endpoint", "HTTP 404")

	open().write(200, "text/event-stream", "event: endpoint\ndata: /messages\n\n")
	e = next("initialize")
	e.w.Header().Set("Location", other.URL)
	e.write(307, "", "").end()
	c.hear(`"id":0,"error"`, "redirects")
}
