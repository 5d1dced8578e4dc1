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

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/base/check"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/ui"
	"ccp/pkg/mcp/mcpconn"
)

// A Server is an MCP server and what is expected of it.
type Server struct {
	mcpconn.Target
	Tools     []string // must be listed
	FirstCall string   // a tool that is safe to call with no arguments
	SignIn    string   // the step that gets a new credential
	// Hidden, if set, names the agent's setting that keeps a tool from the model.
	Hidden func(tool string) (setting, file string)
	// Listed, if set, is given the names of the tools that the server lists.
	Listed func(tools []string)
}

// TokenRefused ends the detail of a refused token, for callers who know more.
const TokenRefused = "the token is expired, revoked or not meant for this server"

// maxSkew is what certificates, tokens and attestations all tolerate.
const maxSkew = 5 * time.Minute

// SkipConnection returns the layers of a connection that was not made.
func SkipConnection(why string) []check.Result {
	var results []check.Result
	for _, layer := range stages {
		results = append(results, layer.Is(check.Skip, "not checked: %s", why))
	}
	return results
}

// stages maps each stage of a connection to its layer.
var stages = [...]check.Layer{mcpconn.Network: check.Network, mcpconn.TLS: check.TLS, mcpconn.Protocol: check.Protocol, mcpconn.Auth: check.Auth, mcpconn.Tool: check.Tools}

// Run connects to s and returns one result for each layer from network to tools.
// A layer is ok only if it was seen to work, and those after a failure are skipped.
func (s Server) Run(ctx context.Context, dialer mcpconn.Dialer) []check.Result {
	var results [len(stages)]check.Result
	if err := s.climb(ctx, dialer, &results); err != nil {
		e, ok := errors.AsType[*mcpconn.Error](err)
		if !ok {
			e = &mcpconn.Error{Cause: err.Error()}
		}
		r := stages[e.Stage].Failure(err, "ask the server's operator")
		if r.Detail, r.Said = e.Cause, e.Said; e.Stage == mcpconn.Auth {
			r = s.refused(r, e)
		}
		results[e.Stage] = r
		copy(results[e.Stage+1:], SkipConnection("it did not get past " + string(r.Layer))[e.Stage+1:])
	}
	return results[:]
}

// climb fills in each layer as it is passed.
func (s Server) climb(ctx context.Context, dialer mcpconn.Dialer, results *[len(stages)]check.Result) error {
	results[mcpconn.Network], results[mcpconn.TLS] = s.channel()
	results[mcpconn.Protocol] = check.Protocol.Is(check.Skip, "not checked, because the server wants a valid sign-in first")
	conn, err := dialer.Open(ctx, s.Target)
	if err != nil {
		return err
	}
	defer conn.Close()
	if r, off := Clock(conn.Skew()); off {
		results[mcpconn.Network] = r
	}
	results[mcpconn.Protocol] = check.Protocol.Is(check.OK, "speaks MCP %s", conn.Revision())
	results[mcpconn.Auth] = check.Auth.Is(check.OK, "the connection was not refused")
	tools, err := conn.Tools(ctx)
	if err != nil {
		return err
	}
	if s.Listed != nil {
		names := make([]string, len(tools))
		for i, t := range tools {
			names[i] = t.Name
		}
		s.Listed(names)
	}
	missing := slices.DeleteFunc(slices.Clone(s.Tools), func(name string) bool {
		return slices.ContainsFunc(tools, func(t *mcp.Tool) bool { return t.Name == name })
	})
	listed := ui.Count(len(tools), "tool")
	switch {
	case len(missing) > 0:
		results[mcpconn.Tool] = check.Tools.Is(check.Fail, "the server does not list %s", strings.Join(missing, ", ")).
			Do("ask the server's operator to restore the missing tools")
	case len(tools) == 0:
		results[mcpconn.Tool] = check.Tools.Is(check.Warn, "the server lists no tools").Do("ask the server's operator whether this account should see any")
	case s.FirstCall == "":
		results[mcpconn.Tool] = check.Tools.Is(check.OK, "%s listed; none was called", listed)
	default:
		if _, err := conn.Call(ctx, s.FirstCall, nil); err != nil {
			return err
		}
		results[mcpconn.Auth] = check.Auth.Is(check.OK, "the token is accepted")
		results[mcpconn.Tool] = check.Tools.Is(check.OK, "%s listed, and %s works", listed, s.FirstCall)
	}
	if r, some := s.hidden(tools); some && !results[mcpconn.Tool].Failed() {
		results[mcpconn.Tool] = r
	}
	return nil
}

// hidden reports tools that work but that the model cannot see. Hiding some of a
// server's tools is a choice, and hiding expected ones, or all, is a fault.
func (s Server) hidden(tools []*mcp.Tool) (r check.Result, some bool) {
	var names []string
	var setting, file string
	status := check.Warn
	for _, t := range tools {
		if s.Hidden == nil {
			break
		}
		if by, in := s.Hidden(t.Name); by != "" {
			names, setting, file = append(names, t.Name), by, in
			if slices.Contains(s.Tools, t.Name) || len(names) == len(tools) {
				status = check.Fail
			}
		}
	}
	return check.Tools.Is(status, "the server works, but %s hides %s from the model", setting, ui.Some(names, 5)).Do("change %s in %s", setting, file), len(names) > 0
}

// Clock returns a warning, and true, if this machine's clock is too far ahead of or
// behind a server's.
func Clock(skew time.Duration) (check.Result, bool) {
	direction := "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	return check.Network.Is(check.Warn, "this machine's clock is %v %s the server's", skew.Abs().Round(time.Minute), direction).
		Do("set the clock, or turn on time synchronisation"), skew.Abs() > maxSkew
}

// channel returns what any answer from the server proves.
func (s Server) channel() (network, tls check.Result) {
	u, err := url.Parse(s.URL)
	if s.URL == "" || err != nil {
		return check.Network.Is(check.OK, "the server's program starts"), check.TLS.Is(check.Skip, "a local program needs no TLS")
	}
	network = check.Network.Is(check.OK, "%s answers", u.Host)
	switch {
	case u.Scheme == "https":
		return network, check.TLS.Is(check.OK, "the certificate is trusted")
	case httpx.IsLoopback(u):
		return network, check.TLS.Is(check.Skip, "plain http on this machine")
	}
	return network, check.TLS.Is(check.Warn, "plain http: anyone on the network can read the traffic and its credentials").Do("use the server's https URL")
}

func (s Server) refused(r check.Result, e *mcpconn.Error) check.Result {
	switch {
	case s.Auth != nil: // a stored sign-in gives its own cause and fix
		return r
	case len(s.Headers) > 0:
		r.Detail += ": " + TokenRefused
		return r.Do("%s", cmp.Or(s.SignIn, "get a new token from the server's operator"))
	case s.SignIn == "" && strings.Contains(strings.Join(e.Challenge, ""), "resource_metadata"):
		return check.Auth.Is(check.Warn, "the server wants an OAuth sign-in, which the agent keeps where ccp cannot check it").Do("if its tools are missing, sign in through the agent")
	}
	r.Detail += ", and the entry has no credential"
	return r.Do("%s", cmp.Or(s.SignIn, "sign in through the agent, or add the server's token to the entry"))
}
