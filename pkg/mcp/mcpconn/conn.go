// Package mcpconn is the only code that opens an MCP connection. It speaks the
// revisions from 2026-07-28 back, and its errors say how far a connection got.
//
// There is one transport, the [Pipe]. It owns a server's process or its HTTP
// client, the session, the sign-in retries and the errors. The gate uses it as it
// is, because it must pass on another client's bytes, ids and handshake, which the
// SDK's transports would decode and rewrite. A [Conn], for ccp's own requests, is
// the SDK's session running over a Pipe.
package mcpconn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/secret"
)

const (
	// ClientName is how ccp introduces itself to a server.
	ClientName = "ccp"
	// maxTools is the most tools that a server may list.
	maxTools = 10_000
	// initializeRevision is the last revision whose handshake is initialize.
	initializeRevision = "2025-11-25"
	// discoverRevision is the first that has discovery in its place.
	discoverRevision = "2026-07-28"
)

// A Target is an MCP server: a URL for streamable HTTP or HTTP+SSE, or a command for stdio.
type Target struct {
	URL     string
	Headers map[string]secret.Value
	Auth    Authorizer // nil if Headers hold all that the URL needs
	// SSEFirst tries HTTP+SSE before streamable HTTP, for a server that is said to speak it.
	SSEFirst bool

	Command []string
	Env     map[string]secret.Value
	Dir     string

	Agent *AgentSettings // nil to connect in ccp's own way
}

// A Dialer opens connections.
type Dialer struct {
	Env       host.Env          // for stdio servers
	Transport http.RoundTripper // nil for the real network
}

// A Conn is an open connection. Its methods fail with an [*Error] inside.
type Conn struct {
	target  Target
	session *mcp.ClientSession
	link    *link // nil for a gate in this process
	life    context.Context
	cancel  context.CancelFunc
}

// Open connects to t. The connection ends when ctx does. Credentials go to t's
// origin alone.
func (d Dialer) Open(ctx context.Context, t Target) (*Conn, error) {
	if t.URL != "" && !t.SSEFirst {
		return d.open(ctx, t, mcp.ClientOptions{}, "")
	}
	// HTTP+SSE starts with initialize, and many programs end or stay silent at a request that comes before it.
	conn, err := d.open(ctx, t, mcp.ClientOptions{}, initializeRevision)
	if e, ok := errors.AsType[*Error](err); ok && e.Answered {
		return d.open(ctx, t, mcp.ClientOptions{}, "")
	}
	return conn, err
}

// open offers the given revision, or else the newest.
func (d Dialer) open(ctx context.Context, t Target, options mcp.ClientOptions, revision string) (*Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	l, err := d.link(ctx, t)
	if err != nil {
		cancel()
		return nil, err
	}
	c := &Conn{target: t, link: l, life: ctx, cancel: cancel}
	return c.handshake(ctx, l, options, revision)
}

// handshake offers the server only what options has handlers for. It closes c if it fails.
func (c *Conn) handshake(
	ctx context.Context, over mcp.Transport, options mcp.ClientOptions, revision string,
) (_ *Conn, err error) {
	options.Capabilities = &mcp.ClientCapabilities{}
	client := mcp.NewClient(&mcp.Implementation{Name: ClientName, Version: host.Version}, &options)
	c.session, err = client.Connect(ctx, over, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		defer c.cancel()
		return nil, c.explain(ctx, err, Protocol)
	}
	return c, nil
}

// Close ends the connection. A slow server gets one second to notice.
func (c *Conn) Close() {
	defer time.AfterFunc(time.Second, c.cancel).Stop()
	_ = c.session.Close()
	c.cancel()
}

// Revision returns the MCP revision that both sides agreed on.
func (c *Conn) Revision() string { return c.session.InitializeResult().ProtocolVersion }

// Skew returns how far this machine's clock is ahead of the server's, or 0 if
// the server sent no time.
func (c *Conn) Skew() time.Duration {
	if p := c.overHTTP(); p != nil {
		return time.Duration(p.skew.Load())
	}
	return 0
}

// OverSSE reports whether the server turned out to speak HTTP+SSE, and not streamable HTTP.
func (c *Conn) OverSSE() bool {
	p := c.overHTTP()
	return p != nil && p.currentSSE() != nil
}

// overHTTP returns c's pipe, or nil if the server is a program.
func (c *Conn) overHTTP() *httpPipe {
	if c.link == nil {
		return nil
	}
	p, _ := c.link.pipe.(*httpPipe)
	return p
}

// Tools lists the server's tools, through every page.
func (c *Conn) Tools(ctx context.Context) ([]*mcp.Tool, error) {
	var tools []*mcp.Tool
	for tool, err := range c.session.Tools(ctx, nil) {
		if err == nil && len(tools) == maxTools {
			err = fmt.Errorf("it lists more than the limit of %d tools", maxTools)
		}
		if err != nil {
			return nil, c.explain(ctx, err, Tool)
		}
		tools = append(tools, tool)
	}
	return tools, nil
}

// Call calls a tool with a JSON object of arguments, or none. A result that the
// tool marks as an error is returned together with an error.
func (c *Conn) Call(ctx context.Context, name string, args json.RawMessage) (*mcp.CallToolResult, error) {
	if len(args) == 0 {
		args = json.RawMessage("{}")
	}
	result, err := c.session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: args})
	switch {
	case err != nil:
		return nil, c.explain(ctx, err, Tool)
	case !result.IsError:
		return result, nil
	case result.Meta[challengeKey] != nil: // Some servers refuse a sign-in with HTTP 200.
		return result, c.target.fail(&Error{Stage: Auth, Said: Text(result)}, "the server asks for a sign-in")
	}
	return result, c.target.fail(&Error{Stage: Tool, Said: Text(result)}, "%s reports an error", name)
}

// explain names the cause of an error from the SDK. An error that the server
// answered with belongs to the given stage.
func (c *Conn) explain(ctx context.Context, err error, stage Stage) error {
	if ctx.Err() == nil && c.life.Err() != nil {
		ctx = c.life
	}
	if ctx.Err() != nil {
		if p := c.overHTTP(); p != nil && !p.responded.Load() {
			return c.target.unreachable(p.url, ctx.Err())
		}
		return c.target.gaveUp(ctx, stage, c.link.lastWords())
	}
	if errors.Is(err, mcp.ErrConnectionClosed) && c.link != nil && c.link.life.Err() != nil {
		err = context.Cause(c.link.life)
	}
	if failure, ok := errors.AsType[*fault.Error](err); ok {
		return failure
	}
	if answer, ok := errors.AsType[*jsonrpc.Error](err); ok {
		e := &Error{Stage: stage, Said: answer.Message, Answered: true}
		return c.target.fail(e, "the server answers with error %d", answer.Code)
	}
	return c.target.notMCP(err)
}

// Text joins the text of a result. It is not redacted.
func Text(result *mcp.CallToolResult) string {
	var parts []string
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			parts = append(parts, text.Text)
		}
	}
	return strings.Join(parts, "\n")
}
