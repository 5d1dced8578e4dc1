package gate_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

const token = "s3cret-of-the-crm"

// An exchange is an HTTP request that waits for the test to answer it.
type exchange struct {
	*http.Request
	body string
	w    http.ResponseWriter
	done chan struct{}
}

func (e *exchange) write(status int, media, body string) *exchange {
	e.w.Header().Set("Content-Type", media)
	e.w.WriteHeader(status)
	_, _ = io.WriteString(e.w, body)
	_ = http.NewResponseController(e.w).Flush()
	return e
}

func (e *exchange) end() { close(e.done) }

func (e *exchange) answer(result string) {
	e.write(200, "application/json", fmt.Sprintf("{\r\n \"id\": %s,\n \"result\": %s\n}\n",
		at(e.body, "id"), result)).end()
}

// httpPuppet starts a gate in front of a server that the test speaks for. Its
// next request must show each of wants.
func httpPuppet(t *testing.T) (c *client, next func(wants ...string) *exchange) {
	r, exchanges := newRig(t, ""), make(chan *exchange, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		e := &exchange{req, string(body), w, make(chan struct{})}
		exchanges <- e
		select {
		case <-e.done:
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	r.env = r.env.With("TOKEN="+token, "TEAM=blue")
	started := r.start("--url", server.URL, "--bearer-env", "TOKEN", "--header-env", "x-team=TEAM")
	return started, func(wants ...string) *exchange {
		t.Helper()
		select {
		case e := <-exchanges:
			contains(t, fmt.Sprint(e.Method, " ", e.Header, " ", e.body),
				append(wants, "Bearer "+token, "X-Team:[blue]", "User-Agent:[ccp/")...)
			return e
		case <-time.After(patience):
			t.Fatalf("no request came; want %q", wants)
			return nil
		}
	}
}

func (e *exchange) isAborted(t *testing.T) {
	t.Helper()
	select {
	case <-e.Context().Done():
	case <-time.After(patience):
		t.Fatal("the request is still open")
	}
}

func TestAnHTTPSession(t *testing.T) {
	c, next := httpPuppet(t)
	const sse, notice = "text/event-stream", `{"method":"notifications/tools/list_changed"}`
	handshake := func(session string) {
		e := next("initialize")
		if e.Header.Get("Mcp-Protocol-Version")+e.Header.Get("Mcp-Session-Id") != "" {
			t.Errorf("initialize has %v", e.Header)
		}
		e.w.Header().Set("Mcp-Session-Id", session)
		e.answer(`{"protocolVersion":"2025-11-25"}`)
		next("notifications/initialized", "Mcp-Session-Id:["+session, "Mcp-Protocol-Version:[2025-11-25]").
			write(202, "", "").end()
	}
	c.say(hello("{}") + "\n" + `{"method":"notifications/initialized"}`)
	handshake("one")
	c.hear(`{"id":0,"result":{"protocolVersion":"2025-11-25"}}`)
	next("GET", "[one]").write(200, sse, ": hi\r\nevent: other\r\ndata: x\r\n\r\ndata: "+notice+"\r\r")
	c.hear(notice)

	c.say(callOf(1, "a", "{}"))
	next(callOf(1, "a", "{}")).write(200, sse,
		"id: 7\nretry: 1\ndata: {\"id\":1,\ndata: \"method\":\"roots/list\"}\n\n").end()
	c.hear(`{"id":1,"method":"roots/list"}`)
	resumed := next("GET", "Last-Event-Id:[7]")
	c.say(`{"id":1,"result":{"roots":[]}}`)
	next("roots").write(202, "", "").end()
	resumed.write(200, sse, "data: {\"id\":1, \"result\":{}}\n\n").end()
	c.hear(`{"id":1, "result":{}}`)

	c.say(callOf(2, "a", "{}"))
	slow := next(`"id":2`)
	c.say(`{"method":"notifications/cancelled","params":{"requestId":2}}`)
	next("notifications/cancelled").write(202, "", "").end()
	slow.isAborted(t)

	c.say(callOf(3, "a", "{}"))
	next(`"id":3`).write(404, "", "").end()
	next(`"ping"`, "[one]").write(404, "", "").end()
	handshake("two")
	for range 2 { // The stream and the repeated call come in either order.
		if e := next("[two]"); e.Method == http.MethodGet {
			e.write(405, "", "").end()
		} else {
			e.answer("{}")
		}
	}
	c.hear(`"id":3,"result"`)
	check(t, c.w.Close())
	next("DELETE", "[two]").end()
	c.exits(0)
}

func TestModernHeadersAndCancellation(t *testing.T) {
	c, next := httpPuppet(t)
	call := callOf(1, "é", `{"to":{"region":" eu"},"n":7,"dry":false}`, modern)
	c.say(call)
	next("Mcp-Method:[tools/list]").answer(`{"tools":[],"nextCursor":"2"}`)
	next(`"cursor":"2"`).answer(`{"tools":[{"name":"é","inputSchema":{"properties":{` +
		`"to":{"properties":{"region":{"x-mcp-header":"Region"}}},` +
		`"n":{"x-mcp-header":"N"},"dry":{"x-mcp-header":"Dry"}}}}]}`)
	e := next(call, "Mcp-Protocol-Version:[2026-07-28]", "Mcp-Method:[tools/call]", "Mcp-Name:[=?base64?w6k=?=]",
		"Mcp-Param-Region:[=?base64?IGV1?=]", "Mcp-Param-N:[7]", "Mcp-Param-Dry:[false]")
	c.say(`{"method":"notifications/cancelled","params":{"requestId":1}}`)
	e.isAborted(t)
	c.say(`{"id":2,"method":"resources/read","params":{"uri":"a:b"` + modern + `}}`)
	next("Mcp-Name:[a:b]").write(400, "application/json",
		`{"id":null,"error":{"code":-32022,"message":"bad `+token+`"}}`).end()
	if got := c.hear(`"id":2`, "-32022"); strings.Contains(got, token) {
		t.Errorf("the token is in %s", got)
	}
}

func TestAnHTTPFailureAnswersTheCallAndNeverRepeatsIt(t *testing.T) {
	c, next := httpPuppet(t)
	for id, failure := range []struct {
		status            int
		media, body, want string
	}{
		{401, "text/plain", token, "HTTP 401"},
		{307, "", "", "redirects"},
		{503, "", "", "overloaded"},
		{200, "text/html", "<p>", "HTML page"},
		{200, "application/json", "{", "did not arrive"},
		{200, "text/event-stream", ": bye\n\n", "did not arrive"},
		{202, "", "", "did not arrive"},
		{0, "", "", "127.0.0.1"},
	} {
		c.say(callOf(id, "a", "{}"))
		e := next(callOf(id, "a", "{}"))
		if e.w.Header().Set("Location", "http://127.0.0.1:1/elsewhere"); failure.status == 0 {
			conn, _, err := http.NewResponseController(e.w).Hijack()
			check(t, err)
			check(t, conn.Close())
		} else {
			e.write(failure.status, failure.media, failure.body)
		}
		e.end()
		if got := c.hear(fmt.Sprintf(`"id":%d,"error"`, id), failure.want); strings.Contains(got, token) {
			t.Errorf("the token is in %s", got)
		}
	}
	c.say(ping)
	next(ping).answer("{}")
	c.hear(`"id":"ping"`)
}

func TestBadUpstreamsAreRefusedAtTheStart(t *testing.T) {
	r := newRig(t, "")
	r.env = r.env.With("TOKEN=" + token)
	// Nothing is sent before a client speaks, and none does.
	contains(t, r.start("--url", "http://crm.invalid/mcp", "--bearer-env", "TOKEN").exits(7), "unencrypted")
	contains(t, r.start("--url", "http://a:b@127.0.0.1/mcp").exits(2), "password")
	contains(t, r.start().exits(2), "either --url")
	if said := r.start("--url", "http://127.0.0.1/mcp", "--bearer-env", token).exits(2); strings.Contains(said, token) {
		t.Errorf("the token is in %s", said)
	}
}
