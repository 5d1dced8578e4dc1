package mcpconn_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"ccp/pkg/base/rawjson"
	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/mcpconn"
	"ccp/pkg/mcp/wire"
)

// A recorder is a server that notes the method of each request.
type recorder struct {
	url     string
	mu      sync.Mutex
	methods []string
}

// serve answers with what result returns, unless that is nil.
func serve(t *testing.T, result func(http.ResponseWriter, *http.Request, *wire.Message) rawjson.Value) *recorder {
	rec := &recorder{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m := wire.New(body)
		rec.mu.Lock()
		rec.methods = append(rec.methods, strings.TrimPrefix(r.Method+m.Method, http.MethodPost))
		rec.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		if v := result(w, r, m); v != nil {
			_, _ = w.Write(wire.Answer(m.ID, v).Raw)
		}
	}))
	t.Cleanup(server.Close)
	rec.url = server.URL
	return rec
}

func (r *recorder) wants(t *testing.T, methods ...string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Equal(r.methods, methods) {
		t.Errorf("the server got %q, want %q", r.methods, methods)
	}
}

func open(t *testing.T, url string) *mcpconn.Conn {
	t.Helper()
	conn, err := mcpconn.Dialer{}.Open(t.Context(), mcpconn.Target{URL: url})
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func failsAt(t *testing.T, err error, stage mcpconn.Stage, text string) {
	t.Helper()
	if e, ok := errors.AsType[*mcpconn.Error](err); !ok || e.Stage != stage || !strings.Contains(e.Error(), text) {
		t.Errorf("got %v (%+v), want stage %d and %q", err, e, stage, text)
	}
}

const discovered = `{"supportedVersions":["2026-07-28"],"capabilities":{}}`

func TestAConnMakesNoRequestThatItWasNotAskedFor(t *testing.T) {
	server := serve(t, func(_ http.ResponseWriter, _ *http.Request, m *wire.Message) rawjson.Value {
		if m.Method == wire.Discover {
			return rawjson.Value(discovered)
		}
		return rawjson.Obj("content", rawjson.Array())
	})
	conn := open(t, server.url)
	if _, err := conn.Call(t.Context(), "a", nil); err != nil {
		t.Error(err)
	}
	conn.Close()
	server.wants(t, wire.Discover, wire.ToolsCall)
}

func TestAConnStartsANewSessionAndRepeatsNoCall(t *testing.T) {
	sessions := make(chan string, 2)
	sessions <- "old"
	sessions <- "new"
	server := serve(t, func(w http.ResponseWriter, r *http.Request, m *wire.Message) rawjson.Value {
		switch {
		case m.Method == wire.Initialize:
			w.Header().Set("Mcp-Session-Id", <-sessions)
			return rawjson.Obj("protocolVersion", "2025-11-25", "capabilities", rawjson.Obj())
		case !m.IsRequest():
			w.WriteHeader(http.StatusAccepted)
		case r.Header.Get("Mcp-Session-Id") == "new":
			return rawjson.Obj("content", rawjson.Array())
		default:
			w.WriteHeader(http.StatusNotFound)
		}
		return nil
	})
	conn := open(t, server.url)
	_, err := conn.Call(t.Context(), "a", nil)
	failsAt(t, err, mcpconn.Protocol, "has ended the session")
	if _, err := conn.Call(t.Context(), "a", nil); err != nil {
		t.Error(err)
	}
	conn.Close()
	session := []string{wire.Initialize, "notifications/initialized", wire.ToolsCall}
	server.wants(t,
		slices.Concat([]string{wire.Discover}, session, []string{"ping"}, session, []string{http.MethodDelete})...)
}

func TestARefusedTokenIsNotHiddenByTheOlderHandshake(t *testing.T) {
	server := serve(t, func(w http.ResponseWriter, _ *http.Request, m *wire.Message) rawjson.Value {
		if m.Method == wire.Discover {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = w.Write(wire.Failure(m.ID, wire.InvalidRequest, "unsupported revision").Raw)
		}
		return nil
	})
	_, err := mcpconn.Dialer{}.Open(t.Context(), mcpconn.Target{URL: server.url})
	failsAt(t, err, mcpconn.Auth, "HTTP 401")
}

func TestACallEndsWithItsConnection(t *testing.T) {
	life, end := context.WithCancel(t.Context())
	defer end()
	server := serve(t, func(_ http.ResponseWriter, r *http.Request, m *wire.Message) rawjson.Value {
		if m.Method == wire.Discover {
			return rawjson.Value(discovered)
		}
		end()
		<-r.Context().Done()
		return nil
	})
	conn, err := mcpconn.Dialer{}.Open(life, mcpconn.Target{URL: server.url})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, err = conn.Call(t.Context(), "a", nil)
	failsAt(t, err, mcpconn.Network, "cancel")
}

func TestAProgramThatEndsIsReportedWithItsExit(t *testing.T) {
	sh, err := exec.LookPath("sh")
	if err != nil {
		t.Skip("there is no sh to play the server")
	}
	for _, script := range []string{"exit 3", "read line; echo starting; exit 3"} {
		target := mcpconn.Target{Command: []string{sh, "-c", script}}
		_, err := mcpconn.Dialer{}.Open(t.Context(), target)
		failsAt(t, err, mcpconn.Protocol, "the server's program ended: exit status 3")
		_, err = mcpconn.Dialer{}.Offer(t.Context(), target)
		failsAt(t, err, mcpconn.Protocol, "the server's program ended: exit status 3")
	}
}

func TestSSEIsNotTriedWithAPublishersTokenOrAModernServer(t *testing.T) {
	publishers := secret.New("Bearer " + secret.ValidatorPrefix + strings.Repeat("a", secret.TokenDigits))
	for code, headers := range map[int]map[string]secret.Value{-32022: nil, -32600: {"Authorization": publishers}} {
		server := serve(t, func(w http.ResponseWriter, _ *http.Request, m *wire.Message) rawjson.Value {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = w.Write(wire.Failure(m.ID, code, "not this way").Raw)
			return nil
		})
		_, err := mcpconn.Dialer{}.Open(t.Context(), mcpconn.Target{URL: server.url, Headers: headers})
		failsAt(t, err, mcpconn.Protocol, "not this way")
		server.wants(t, wire.Discover, wire.Initialize)
	}
}
