package servercheck

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/base/check"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/secret"
	"ccp/pkg/mcp/mcpconn"
)

const token = "s3cret-t0ken"

func healthy() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{PageSize: 1})
	for _, name := range []string{"a", "b", "echo_token"} {
		mcp.AddTool(server, &mcp.Tool{Name: name},
			func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
				return &mcp.CallToolResult{IsError: name == "echo_token",
					Content: []mcp.Content{&mcp.TextContent{Text: "bad " + token}}}, nil, nil
			})
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

func answering(status int, headers ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < len(headers); i += 2 {
			w.Header().Set(headers[i], headers[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, r.Header.Get("Authorization"))
	})
}

func TestEachFaultIsNamedInItsLayer(t *testing.T) {
	start := func(h http.Handler, secure bool) *httptest.Server {
		s := httptest.NewUnstartedServer(h)
		s.Config.ErrorLog = log.New(io.Discard, "", 0)
		if t.Cleanup(s.Close); secure {
			s.StartTLS()
		} else {
			s.Start()
		}
		return s
	}
	serve := func(h http.Handler) string { return start(h, false).URL }
	secure, closed := start(healthy(), true), start(healthy(), false)
	trusting := func(now time.Time) func(*http.Transport) {
		return func(tr *http.Transport) {
			tr.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool(), Time: func() time.Time { return now }}
			tr.TLSClientConfig.RootCAs.AddCert(secure.Certificate())
		}
	}
	working := healthy()
	elsewhere := serve(http.HandlerFunc(func(http.ResponseWriter,
		*http.Request) {
		t.Error("a redirect was followed")
	}))
	for _, tt := range []struct {
		name, url string
		transport func(*http.Transport)
		server    Check
		layer     check.Layer
		status    check.Status
		want      string
	}{
		{"healthy", secure.URL, trusting(time.Now()), Check{Tools: []string{"b"}, FirstCall: "a"}, check.Tools,
			check.OK, "3 tools listed, and a works"},
		{"refused", closed.URL, nil, Check{}, check.Network, check.Fail, "cannot connect"},
		{"DNS", "https://mcp.corp.invalid", func(tr *http.Transport) {
			tr.DialContext = func(context.Context, string, string) (net.Conn, error) {
				return nil, &net.OpError{Op: "dial", Err: &net.DNSError{Err: "no such host"}}
			}
		}, Check{}, check.Network, check.Fail, "DNS cannot resolve mcp.corp.invalid"},
		{"proxy down", secure.URL, func(tr *http.Transport) {
			tr.Proxy = func(*http.Request) (*url.URL, error) { return url.Parse(closed.URL) }
		}, Check{}, check.Network, check.Fail, "the proxy"},
		{"proxy sign-in", serve(answering(407)), nil, Check{}, check.Network, check.Fail, "proxy"},
		{"silence", serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		})), nil, Check{}, check.Network, check.Fail, "did not answer in time"},
		{"clock", serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Date", time.Now().Add(time.Hour).UTC().Format(http.TimeFormat))
			working.ServeHTTP(w, r)
		})), nil, Check{}, check.Network, check.Warn, "clock is 1h0m0s behind"},
		{"private CA", secure.URL, nil, Check{}, check.TLS, check.Fail, "certificate authority"},
		{"expired certificate", secure.URL, trusting(secure.Certificate().NotAfter.Add(time.Hour)), Check{}, check.TLS,
			check.Fail, "expired on"},
		{"no TLS", strings.Replace(serve(healthy()), "http", "https", 1), nil, Check{}, check.TLS, check.Fail,
			"does not speak TLS"},
		{"sign-in page", serve(answering(200, "Content-Type", "text/html")), nil, Check{}, check.Protocol, check.Fail,
			"HTML page"},
		{"edge", serve(answering(403, "Content-Type", "text/html")), nil, Check{}, check.Protocol, check.Fail,
			"edge filter"},
		{"redirect", serve(answering(307, "Location", elsewhere)), nil, Check{}, check.Protocol, check.Fail,
			"redirects"},
		{"outage", serve(answering(503)), nil, Check{}, check.Protocol, check.Fail, "HTTP 503"},
		{"wrong path", serve(answering(404)), nil, Check{}, check.Protocol, check.Fail, "HTTP 404"},
		{"other JSON", serve(answering(200, "Content-Type", "application/json")), nil, Check{}, check.Protocol,
			check.Fail, "does not speak MCP"},
		{"401", serve(answering(401)), nil, Check{}, check.Auth, check.Fail, "HTTP 401"},
		{"403", serve(answering(403, "Content-Type", "application/json")), nil, Check{}, check.Auth, check.Fail,
			"HTTP 403"},
		{"missing tool", serve(healthy()), nil, Check{Tools: []string{"a", "z"}}, check.Tools, check.Fail,
			"does not list z"},
		{"failing tool", serve(healthy()), nil, Check{FirstCall: "echo_token"}, check.Tools, check.Fail,
			"reports an error"},
	} {
		closed.Close() // Any sooner, one of the table's servers could be given its port.
		t.Run(tt.name, func(t *testing.T) {
			transport := httpx.NewTransport()
			defer transport.CloseIdleConnections()
			if transport.Proxy = nil; tt.transport != nil {
				tt.transport(transport)
			}
			timeout := time.Minute
			if tt.name == "silence" {
				timeout = 200 * time.Millisecond
			}
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			tt.server.URL = tt.url
			tt.server.Headers = map[string]secret.Value{"Authorization": secret.New("Bearer " + token)}
			results, _ := tt.server.Run(ctx, mcpconn.Dialer{Transport: transport})
			failed := false
			for _, r := range results {
				switch {
				case r.Layer == tt.layer:
					if failed = r.Failed(); r.Status != tt.status || !strings.Contains(r.Detail, tt.want) ||
						r.Status != check.OK && r.Fix.Step == "" {
						t.Errorf("got %+v", r)
					}
				case failed && r.Status != check.Skip, r.Failed():
					t.Errorf("also got %+v", r)
				}
			}
			if all := fmt.Sprint(results); strings.Contains(all, token) {
				t.Errorf("the token shows in %s", all)
			}
		})
	}
}
