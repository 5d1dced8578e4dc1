package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
)

// A Stage is a step of using a server. Each needs the ones before it.
type Stage int

// The stages, in order.
const (
	Network Stage = iota
	TLS
	Protocol
	Auth
	Tool
)

// An Error says at which stage a server failed. Its text holds no credential.
type Error struct {
	Stage     Stage
	Status    int      // of the HTTP response, if that is what failed
	Challenge []string // its WWW-Authenticate headers
	Cause     string   // in ccp's words
	Said      string   // in the server's
	Answered  bool     // the server answered with an MCP error
}

func (e *Error) Error() string { return strings.TrimSuffix(e.Cause+": "+e.Said, ": ") }

func failedAt(err error, stage Stage) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Stage == stage
}

const (
	maxQuote    = 400 // bytes of a server's own words in an error
	askOperator = "try again, then ask the server's operator"
)

// fail completes e with its cause, and gives it its exit code.
func (t Target) fail(e *Error, format string, args ...any) *fault.Error {
	e.Cause = fmt.Sprintf(format, args...)
	// Cut only after redacting, or half a token could survive.
	e.Said = t.Redact(e.Said)
	if len(e.Said) > maxQuote {
		e.Said = strings.ToValidUTF8(e.Said[:maxQuote], "") + "…"
	}
	if e.Stage <= TLS || e.Status >= 500 {
		return fault.Unreachable.Wrap(e)
	}
	return fault.Failed.Wrap(e)
}

func (t Target) notMCP(why error) *fault.Error {
	return t.fail(&Error{Stage: Protocol, Said: why.Error()}, "the server does not speak MCP as expected")
}

// gaveUp is the failure of a request whose context ended before the answer came.
func (t Target) gaveUp(ctx context.Context, stage Stage, said string) *fault.Error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return t.fail(&Error{Stage: min(stage, Protocol)}, "the request was cancelled")
	}
	return t.fail(&Error{Stage: stage, Said: said}, "the server did not answer in time").Hint(askOperator)
}

// unreachable is the failure of a request to u that got no response.
func (t Target) unreachable(u *url.URL, err error) *fault.Error {
	if failure, ok := errors.AsType[*fault.Error](err); ok && errors.As(failure, new(*Error)) {
		return failure // The server was reached, and refused the sign-in.
	}
	e := &Error{Stage: Network}
	err = httpx.Explain(u, err)
	if cause, ok := errors.AsType[*httpx.Error](err); ok && cause.TLS {
		e.Stage = TLS
	}
	err = t.Agent.explain(u, e.Stage, err)
	return t.fail(e, "%v", err).Fix(fault.Remedies(err)...)
}

// checkResponse returns what is wrong with a response from the named host, or nil
// if only its body can tell. It never quotes the body, where a server may repeat
// the token.
func (t Target) checkResponse(name string, resp *http.Response) *fault.Error {
	status := resp.StatusCode
	media, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	e := &Error{Stage: Protocol, Status: status, Challenge: resp.Header.Values("WWW-Authenticate")}
	fromFilter := media == "text/html" || resp.Header.Get("Cf-Mitigated") != ""
	switch {
	case status == http.StatusProxyAuthRequired:
		e.Stage = Network
		return t.fail(e, "the proxy for %s asks for a sign-in (HTTP 407)", name).
			Hint("add your credentials to HTTP_PROXY, or the host to NO_PROXY")
	case status == http.StatusForbidden && len(e.Challenge) == 0 && fromFilter:
		return t.fail(e, "an edge filter or firewall in front of %s blocks the request "+
			"(HTTP 403 with an HTML page), so the token was never checked", name).
			Hint("ask the server's operator to let MCP clients through, or connect to the company network")
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		e.Stage = Auth
		return t.fail(e, "%s refuses the request (HTTP %d)", name, status)
	case status/100 == 3:
		to := "another address"
		if u, err := resp.Location(); err == nil {
			to = httpx.Origin(u)
		}
		return t.fail(e, "%s redirects to %s (HTTP %d) instead of answering MCP", name, to, status).
			Hint("if that is a sign-in page, connect to the company network or VPN; otherwise correct the URL")
	case status >= 500 || status == http.StatusTooManyRequests:
		return t.fail(e, "%s is failing or overloaded (HTTP %d)", name, status).Hint(askOperator)
	case media == "text/html" && status == http.StatusOK:
		return t.fail(e, "%s answers with an HTML page, such as a sign-in page, in place of MCP", name).
			Hint("sign in to the network or VPN in a browser, and check the URL")
	case status >= 400 && media != "application/json":
		return t.fail(e, "%s has no MCP endpoint at this URL (HTTP %d)", name, status).
			Hint("check the URL's path")
	}
	return nil
}
