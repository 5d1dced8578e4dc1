// Package servercheck checks one MCP server in layers, from the network to a working tool.
package servercheck

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/check"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/ui"
	"ccp/pkg/mcp/mcpconn"
)

// A Check is an MCP server and what is expected of it.
type Check struct {
	mcpconn.Target
	Tools      []string // must be listed
	FirstCall  string   // a tool that is safe to call with no arguments
	SignIn     string   // the step that gets a new credential
	WhyRefused string   // the likely cause if the entry's token is refused, where the caller knows one
	// HiddenBy, if set, names the agent's setting that keeps a tool from the model.
	HiddenBy func(tool string) (setting, file string)
	// MayHide says that hiding some of Tools is no fault.
	MayHide bool
	// Opened, if set, is shown the connection once there is one.
	Opened func(*mcpconn.Conn)
}

// maxSkew is what certificates, tokens and attestations all tolerate.
const maxSkew = 5 * time.Minute

// layers maps each stage of a connection to its layer.
var layers = [...]check.Layer{
	mcpconn.Network: check.Network, mcpconn.TLS: check.TLS, mcpconn.Protocol: check.Protocol,
	mcpconn.Auth: check.Auth, mcpconn.Tool: check.Tools,
}

// Skipped returns the results of a connection that was not made.
func Skipped(why string) []check.Result {
	var results []check.Result
	for _, layer := range layers {
		results = append(results, layer.Is(check.Skip, "not checked: %s", why))
	}
	return results
}

// Run connects, and returns one result for each [mcpconn.Stage] and the names of the listed tools, which
// are nil if there was no list. A layer is ok only if it was seen to work, and a failure skips the rest.
func (c Check) Run(ctx context.Context, dialer mcpconn.Dialer) (results []check.Result, tools []string) {
	results = make([]check.Result, len(layers))
	tools, err := c.connect(ctx, dialer, results)
	if err == nil {
		return results, tools
	}
	if c.proxyIsToBlame(ctx, dialer, failureOf(err)) {
		err = c.ProxyTakesLoopback()
	}
	e := failureOf(err)
	r := layers[e.Stage].Failure(err, "ask the server's operator")
	r.Detail, r.Said = e.Cause, e.Said
	if e.Stage == mcpconn.Auth {
		r = c.explainRefusal(r, e)
	} else if a := c.Agent; a != nil && a.Proxy != nil && e.Status > 500 {
		r = r.Means("through the proxy "+a.Proxy.Host).Do("if only the proxy cannot reach it, add its host to %s %s; "+
			"otherwise %s", a.NoProxyVar, a.Where(a.NoProxyVar), r.Fix.Step)
	}
	results[e.Stage] = r
	copy(results[e.Stage+1:], Skipped("it did not get past " + string(r.Layer))[e.Stage+1:])
	return results, tools
}

func failureOf(err error) *mcpconn.Error {
	if e, ok := errors.AsType[*mcpconn.Error](err); ok {
		return e
	}
	return &mcpconn.Error{Cause: err.Error()}
}

// proxyIsToBlame reports whether a server on this machine fares differently without the agent's proxy.
func (c Check) proxyIsToBlame(ctx context.Context, dialer mcpconn.Dialer, seen *mcpconn.Error) bool {
	if c.ProxyTakesLoopback() == nil || seen.Stage == mcpconn.Tool {
		return false
	}
	direct := *c.Agent
	direct.Proxy, c.Agent = nil, &direct
	conn, err := dialer.Open(ctx, c.Target)
	if err == nil {
		conn.Close()
		return true
	}
	return seen.Stage == mcpconn.Network || failureOf(err).Stage != seen.Stage || failureOf(err).Status != seen.Status
}

// connect fills in each stage's result as it is passed.
func (c Check) connect(ctx context.Context, dialer mcpconn.Dialer, results []check.Result) ([]string, error) {
	results[mcpconn.Network], results[mcpconn.TLS] = c.transport()
	results[mcpconn.Protocol] = check.Protocol.Is(check.Skip,
		"not checked, because the server wants a valid sign-in first")
	conn, err := dialer.Open(ctx, c.Target)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if c.Opened != nil {
		c.Opened(conn)
	}
	if r, off := Clock(conn.Skew()); off {
		results[mcpconn.Network] = r
	}
	results[mcpconn.Protocol] = check.Protocol.Is(check.OK, "speaks MCP %s", conn.Revision())
	if conn.OverSSE() {
		results[mcpconn.Protocol].Detail += " over HTTP+SSE"
	}
	results[mcpconn.Auth] = check.Auth.Is(check.OK, "the connection was not refused")
	list, err := conn.Tools(ctx)
	if err != nil {
		return nil, err
	}
	tools := make([]string, len(list))
	for i, t := range list {
		tools[i] = t.Name
	}
	missing := slices.DeleteFunc(slices.Clone(c.Tools), func(name string) bool { return slices.Contains(tools, name) })
	count := ui.Count(len(tools), "tool")
	switch {
	case len(missing) > 0:
		results[mcpconn.Tool] = check.Tools.Is(check.Fail, "the server does not list %s", strings.Join(missing, ", ")).
			Do("ask the server's operator to restore the missing tools")
		return tools, nil
	case len(tools) == 0:
		results[mcpconn.Tool] = check.Tools.Is(check.Warn, "the server lists no tools").
			Do("ask the server's operator whether this account should see any")
	case c.FirstCall == "":
		results[mcpconn.Tool] = check.Tools.Is(check.OK, "%s listed; none was called", count)
	default:
		if _, err := conn.Call(ctx, c.FirstCall, nil); err != nil {
			return tools, err
		}
		results[mcpconn.Auth] = check.Auth.Is(check.OK, "the token is accepted")
		results[mcpconn.Tool] = check.Tools.Is(check.OK, "%s listed, and %s works", count, c.FirstCall)
	}
	if r, some := c.hiddenTools(tools); some {
		results[mcpconn.Tool] = r
	}
	return tools, nil
}

// hiddenTools reports tools that work but that the model cannot see. Hiding some of a
// server's tools is a choice, and hiding expected ones, or all, is a fault.
func (c Check) hiddenTools(tools []string) (r check.Result, some bool) {
	if c.HiddenBy == nil {
		return r, false
	}
	var hidden []string
	var setting, file string
	status := check.Warn
	for _, tool := range tools {
		if by, in := c.HiddenBy(tool); by != "" {
			hidden, setting, file = append(hidden, tool), by, in
			if !c.MayHide && slices.Contains(c.Tools, tool) || len(hidden) == len(tools) {
				status = check.Fail
			}
		}
	}
	r = check.Tools.Is(status, "the server works, but %s hides %s from the model", setting, ui.Some(hidden, 5))
	return r.Do("change %s in %s", setting, file).From(check.Files), len(hidden) > 0
}

// Clock returns a warning, and true, if this machine's clock is too far ahead of or
// behind a server's.
func Clock(skew time.Duration) (check.Result, bool) {
	direction := "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	r := check.Network.Is(check.Warn,
		"this machine's clock is %v %s the server's", skew.Abs().Round(time.Minute), direction)
	return r.Do("set the clock, or turn on time synchronisation"), skew.Abs() > maxSkew
}

// transport returns what any answer from the server proves.
func (c Check) transport() (network, tls check.Result) {
	u, err := url.Parse(c.URL)
	if c.URL == "" || err != nil {
		network = check.Network.Is(check.OK, "the server's program starts")
		return network, check.TLS.Is(check.Skip, "a local program needs no TLS")
	}
	network = check.Network.Is(check.OK, "%s answers", u.Host)
	switch {
	case u.Scheme == "https":
		return network, check.TLS.Is(check.OK, "the certificate is trusted")
	case httpx.IsLoopback(u):
		return network, check.TLS.Is(check.Skip, "plain http on this machine")
	}
	tls = check.TLS.Is(check.Warn, "plain http: anyone on the network can read the traffic and its credentials")
	return network, tls.Do("use the server's https URL")
}

func (c Check) explainRefusal(r check.Result, e *mcpconn.Error) check.Result {
	switch {
	case c.Auth != nil: // a stored sign-in gives its own cause and fix
		return r
	case len(c.Headers) > 0:
		r.Detail += ": " + cmp.Or(c.WhyRefused, "the token is expired, revoked or not meant for this server")
		return r.Do("%s", cmp.Or(c.SignIn, "get a new token from the server's operator"))
	case c.SignIn == "" && strings.Contains(strings.Join(e.Challenge, ""), "resource_metadata"):
		return check.Auth.Is(check.Warn,
			"the server wants an OAuth sign-in, which the agent keeps where ccp cannot check it").
			Do("if its tools are missing, sign in through the agent")
	}
	r.Detail += ", and the entry has no credential"
	return r.Do("%s", cmp.Or(c.SignIn, "sign in through the agent, or add the server's token to the entry"))
}
