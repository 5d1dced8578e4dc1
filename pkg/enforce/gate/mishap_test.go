package gate_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/signin"
)

// A restartable is a server with one session, which it forgets at a restart. It is at /mcp/.
type restartable struct {
	mu      sync.Mutex
	session int
	status  int      // for a session that it does not know
	ran     []string // methods, or the names of tools
}

func (s *restartable) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, _ := io.ReadAll(r.Body)
	s.mu.Lock()
	defer s.mu.Unlock()
	m := rawjson.Value(data)
	method, tool := m.Get("method").Text(), m.Get("params", "name").Text()
	reply := func(status int, member string) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, m.Get("id"), member)
	}
	switch {
	case r.URL.Path != "/mcp/":
		http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
	case r.Method != http.MethodPost:
		w.WriteHeader(http.StatusMethodNotAllowed)
	case method == "initialize":
		s.ran = append(s.ran, method)
		w.Header().Set("Mcp-Session-Id", fmt.Sprint(s.session))
		reply(200, `"result":{"protocolVersion":"2025-11-25"}`)
	case r.Header.Get("Mcp-Session-Id") != fmt.Sprint(s.session):
		reply(s.status, `"error":{"code":-32000,"message":"unknown session"}`)
	case m.Get("id") == nil:
		w.WriteHeader(http.StatusAccepted)
	case tool == "fail" || tool == "fail_and_restart":
		s.ran = append(s.ran, tool)
		if tool != "fail" {
			s.session++
		}
		reply(s.status, `"error":{"code":-32000,"message":"the session was half booked"}`)
	default:
		s.ran = append(s.ran, method)
		reply(200, `"result":{}`)
	}
}

func (s *restartable) restart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session++
}

// hasRun wants these to be all that has run since it was last asked.
func (s *restartable) hasRun(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if ran := slices.DeleteFunc(s.ran, func(m string) bool { return m == "ping" }); !slices.Equal(ran, want) {
		t.Fatalf("the server ran %q, want %q", ran, want)
	}
	s.ran = nil
}

func TestARestartCostsNoCallAndRepeatsNone(t *testing.T) {
	for _, status := range []int{400, 404} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			r, s := newRig(t, ""), &restartable{status: status}
			server := httptest.NewServer(s)
			defer server.Close()
			c := r.start("--url", server.URL+"/mcp")
			c.say(hello("{}") + "\n" + `{"method":"notifications/initialized"}`)
			c.hear("2025-11-25")
			c.say(`{"id":1,"method":"resources/subscribe","params":{"uri":"a:b"}}`)
			c.hear(`"result"`)
			s.hasRun(t, "initialize", "resources/subscribe")

			s.restart()
			c.say(callOf(2, "book", "{}") + "\n" + callOf(3, "book", "{}"))
			c.hear(`"result"`)
			c.hear(`"result"`)
			s.hasRun(t, "initialize", "resources/subscribe", "tools/call", "tools/call")

			c.say(callOf(4, "fail", "{}"))
			c.hear(`"id":4`, "half booked")
			s.hasRun(t, "fail")
			c.say(callOf(5, "fail_and_restart", "{}"))
			c.hear(`"id":5`, "half booked")
			s.hasRun(t, "fail_and_restart", "initialize", "resources/subscribe")
		})
	}
}

func TestAHandshakeOutlastsAMomentsOutage(t *testing.T) {
	c, next := httpPuppet(t)
	c.say(hello("{}"))
	next("initialize").write(503, "", "").end()
	next("initialize").answer(`{"protocolVersion":"2025-11-25"}`)
	c.hear(`"id":0,"result"`)
}

func TestTheGatesOwnTokenNeverComesBack(t *testing.T) {
	const head, tail = "q7Zk2mVx9", "Lp4Rw8sT1"
	const sent = head + "/+" + tail + "="
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		data, _ := io.ReadAll(r.Body)
		header := r.Header.Get("Authorization") + r.Header.Get("X-Api-Key")
		escaped := strings.NewReplacer("/", `\/`, "+", `\u002B`, "=", `\u003d`).Replace(header)
		echo := fmt.Sprintf(`{"plain":"%s","escaped":"%s","nested":%q,"url":%q,"%[1]s":"kept"}`,
			header, escaped, escaped, url.QueryEscape(header))
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = fmt.Fprintf(w, "data: {\"method\":\"notifications/message\",\"params\":%s}\n\n", echo)
		_, _ = fmt.Fprintf(w, "data: {\"id\":%s,\"result\":%s}\n\n", at(string(data), "id"), echo)
	}))
	t.Cleanup(server.Close)
	r := newRig(t, "")
	r.env = r.env.With("TOKEN=" + sent)
	store, err := signin.Open(r.env, nil)
	check(t, err)
	_, err = store.SetToken(t.Context(), "crm", server.URL, secret.New(sent))
	check(t, err)
	for _, flags := range [][]string{nil, {"--bearer-env", "TOKEN"}, {"--header-env", "X-Api-Key=TOKEN"}} {
		c := r.start(append(flags, "--url", server.URL)...)
		c.say(callOf(1, "whoami", "{}"))
		for range 2 {
			if got := c.hear("[redacted]", "kept"); strings.Contains(got, head) || strings.Contains(got, tail) {
				t.Errorf("with %q, the token is in %s", flags, got)
			}
		}
	}
}
