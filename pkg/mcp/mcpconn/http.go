package mcpconn

import (
	"context"
	"errors"
	"mime"
	"net/http"
	"sync/atomic"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/secret"
)

// A watcher adds a target's headers to requests and remembers how the last one
// failed. The SDK falls back to an older revision on any failure, so its own
// errors make an outage or a bad token look like an old server.
type watcher struct {
	life   context.Context // ends every request, those that the SDK detaches too
	target Target
	next   http.RoundTripper
	last   atomic.Pointer[fault.Error]
	sent   atomic.Pointer[secret.Value] // the last token that Auth gave
	barred atomic.Pointer[fault.Error]  // the last failure of the Auth stage
	skew   atomic.Int64
}

func (d Dialer) newWatcher(life context.Context, t Target) *watcher {
	w := &watcher{life: life, target: t, next: d.Transport}
	if w.next == nil {
		transport := httpx.NewTransport()
		context.AfterFunc(life, transport.CloseIdleConnections)
		w.next = transport
	}
	if t.Auth != nil {
		w.next = authorized{t, w.next}
	}
	return w
}

func (w *watcher) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	context.AfterFunc(w.life, func() { cancel(w.life.Err()) })
	req = req.Clone(ctx)
	for name, value := range w.target.Headers {
		req.Header.Set(name, value.Reveal())
	}
	defer func() {
		if last := w.last.Load(); last != nil && failedAt(last, Auth) {
			w.barred.Store(last)
		}
	}()
	resp, err := w.next.RoundTrip(req)
	if err != nil {
		if req.Method == http.MethodPost {
			w.last.CompareAndSwap(nil, w.unreachable(req, err))
		}
		return nil, err
	}
	if w.target.Auth != nil {
		w.sent.Store(new(sentToken(resp.Request)))
	}
	if sent, err := http.ParseTime(resp.Header.Get("Date")); err == nil {
		w.skew.Store(int64(time.Since(sent)))
	}
	if req.Method == http.MethodPost {
		w.last.Store(w.judge(req, resp))
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, maxReply)
	return resp, nil
}

func (w *watcher) unreachable(req *http.Request, err error) *fault.Error {
	if failure, ok := errors.AsType[*fault.Error](err); ok && errors.As(failure, new(*Error)) {
		return failure // reached, and refused
	}
	err = httpx.Explain(req.URL, err)
	e := &Error{Stage: Network}
	if cause, ok := errors.AsType[*httpx.Error](err); ok && cause.TLS {
		e.Stage = TLS
	}
	failure := w.target.fail(e, "%v", err)
	for _, hint := range fault.Hints(err) {
		failure = failure.Hint("%s", hint)
	}
	return failure
}

// judge returns what is wrong with a response, or nil if only its body can tell.
// It never quotes the body, where a server may repeat the token.
func (w *watcher) judge(req *http.Request, resp *http.Response) *fault.Error {
	status, name := resp.StatusCode, req.URL.Host
	media, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	e := &Error{Stage: Protocol, Status: status, Challenge: resp.Header.Values("WWW-Authenticate")}
	switch {
	case status == http.StatusProxyAuthRequired:
		e.Stage = Network
		return w.target.fail(e, "the proxy for %s asks for a sign-in (HTTP 407)", name).
			Hint("add your credentials to HTTP_PROXY, or the host to NO_PROXY")
	case status == http.StatusForbidden && len(e.Challenge) == 0 && (media == "text/html" || resp.Header.Get("Cf-Mitigated") != ""):
		return w.target.fail(e, "an edge filter or firewall in front of %s blocks the request (HTTP 403 with an HTML page), so the token was never judged", name).
			Hint("ask the server's operator to let MCP clients through, or connect to the company network")
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		e.Stage = Auth
		return w.target.fail(e, "%s refuses the request (HTTP %d)", name, status)
	case status/100 == 3:
		to := "another address"
		if u, err := resp.Location(); err == nil {
			to = httpx.Origin(u)
		}
		return w.target.fail(e, "%s redirects to %s (HTTP %d) instead of answering MCP", name, to, status).
			Hint("if that is a sign-in page, connect to the company network or VPN; otherwise correct the URL")
	case status >= 500 || status == http.StatusTooManyRequests:
		return w.target.fail(e, "%s is failing or overloaded (HTTP %d)", name, status).Hint("try again, then ask the server's operator")
	case media == "text/html" && status == http.StatusOK:
		return w.target.fail(e, "%s answers with an HTML page, such as a sign-in page, in place of MCP", name).
			Hint("sign in to the network or VPN in a browser, and check the URL")
	case status >= 400 && media != "application/json":
		return w.target.fail(e, "%s has no streamable HTTP MCP endpoint at this URL (HTTP %d)", name, status).Hint("check the URL's path")
	}
	return nil
}
