package check

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/httpx"
	"ccp/pkg/mcpconn"
	"ccp/pkg/ui"
)

// A Server is an MCP server and what is expected of it.
type Server struct {
	Name string
	mcpconn.Target
	Tools     []string // must be listed
	FirstCall string   // a tool that is safe to call with no arguments
	SignIn    string   // the step that gets a new credential
}

// stages maps each stage of a connection to its layer.
var stages = [...]Layer{mcpconn.Network: Network, mcpconn.TLS: TLS, mcpconn.Protocol: Protocol, mcpconn.Auth: Auth, mcpconn.Tool: Tools}

// Run connects to s and returns one result for each layer from network to tools.
// A layer is ok only if it was seen to work, and those after a failure are skipped.
func (s Server) Run(ctx context.Context, dialer mcpconn.Dialer) []Result {
	var results [len(stages)]Result
	if err := s.climb(ctx, dialer, &results); err != nil {
		stage := mcpconn.Network
		if e, ok := errors.AsType[*mcpconn.Error](err); ok {
			stage = e.Stage
		}
		results[stage] = stages[stage].Failure(err, "ask the server's operator")
		if stage == mcpconn.Auth {
			results[stage] = s.refused(err)
		}
		for later := stage + 1; int(later) < len(stages); later++ {
			results[later] = stages[later].Is(Skip, "not checked, because the %s check failed", stages[stage])
		}
	}
	for i := range results {
		results[i].Server = s.Name
	}
	return results[:]
}

// climb fills in each layer as it is passed.
func (s Server) climb(ctx context.Context, dialer mcpconn.Dialer, results *[len(stages)]Result) error {
	results[mcpconn.Network], results[mcpconn.TLS] = s.channel()
	results[mcpconn.Protocol] = Protocol.Is(Skip, "not checked, because the server wants a valid sign-in first")
	conn, err := dialer.Open(ctx, s.Target)
	if err != nil {
		return err
	}
	defer conn.Close()
	results[mcpconn.Protocol] = Protocol.Is(OK, "speaks MCP %s", conn.Revision())
	results[mcpconn.Auth] = Auth.Is(OK, "the connection was not refused")
	tools, err := conn.Tools(ctx)
	if err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(s.Tools), func(name string) bool {
		return slices.ContainsFunc(tools, func(t *mcp.Tool) bool { return t.Name == name })
	})
	listed := ui.Count(len(tools), "tool")
	switch {
	case len(missing) > 0:
		results[mcpconn.Tool] = Tools.Is(Fail, "the server does not list %s", strings.Join(missing, ", ")).
			Do("ask the server's operator to restore the missing tools")
	case len(tools) == 0:
		results[mcpconn.Tool] = Tools.Is(Warn, "the server lists no tools").Do("ask the server's operator whether this account should see any")
	case s.FirstCall == "":
		results[mcpconn.Tool] = Tools.Is(OK, "%s listed; none was called", listed)
	default:
		if _, err := conn.Call(ctx, s.FirstCall, nil); err != nil {
			return err
		}
		results[mcpconn.Auth] = Auth.Is(OK, "the token is accepted")
		results[mcpconn.Tool] = Tools.Is(OK, "%s listed, and %s works", listed, s.FirstCall)
	}
	return nil
}

// channel returns what any answer from the server proves.
func (s Server) channel() (network, tls Result) {
	u, err := url.Parse(s.URL)
	if s.URL == "" || err != nil {
		return Network.Is(OK, "the server's program starts"), TLS.Is(Skip, "a local program needs no TLS")
	}
	network = Network.Is(OK, "%s answers", u.Host)
	switch {
	case u.Scheme == "https":
		return network, TLS.Is(OK, "the certificate is trusted")
	case httpx.IsLoopback(u):
		return network, TLS.Is(Skip, "plain http on this machine")
	}
	return network, TLS.Is(Warn, "plain http: anyone on the network can read the traffic and its credentials").Do("use the server's https URL")
}

func (s Server) refused(err error) Result {
	if len(s.Headers) == 0 {
		return Auth.Is(Fail, "%v, and the entry has no credential", err).Do("%s", cmp.Or(s.SignIn, "sign in through the agent, or add the server's token to the entry"))
	}
	return Auth.Is(Fail, "%v: the token is expired, revoked or not meant for this server", err).
		Do("%s", cmp.Or(s.SignIn, "get a new token from the server's operator"))
}
