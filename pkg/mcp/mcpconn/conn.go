// Package mcpconn is the only code that opens an MCP connection. It speaks the
// revisions from 2026-07-28 back, and its errors say how far a connection got.
package mcpconn

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/base/host"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/secret"
)

// Limits on what a server may send.
const (
	maxReply = 64 << 20
	maxTools = 10_000
)

// A Target is an MCP server: a URL for streamable HTTP, or a command for stdio.
type Target struct {
	URL     string
	Headers map[string]secret.Value
	Auth    Authorizer // nil if Headers hold all that the URL needs

	Command []string
	Env     map[string]secret.Value
	Dir     string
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
	watch   *watcher // nil for stdio
	cancel  context.CancelFunc
}

// Open connects to t. The connection ends when ctx does. Credentials go to t's
// URL alone: no redirect is followed.
func (d Dialer) Open(ctx context.Context, t Target) (*Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	c := &Conn{target: t, cancel: cancel}
	var transport mcp.Transport
	var err error
	if t.URL == "" {
		if transport, err = d.stdio(ctx, t); err != nil {
			cancel()
			return nil, err
		}
	} else {
		c.watch = d.newWatcher(ctx, t)
		transport = &mcp.StreamableClientTransport{
			Endpoint:             t.URL,
			HTTPClient:           httpx.New(httpx.Options{Transport: c.watch, Timeout: -1}),
			DisableStandaloneSSE: true,
			MaxRetries:           -1,
		}
	}
	if c.session, err = newClient(mcp.ClientOptions{}).Connect(ctx, transport, nil); err != nil {
		defer cancel()
		// A server of 2026-07-28 alone refuses the token, and then the older handshake.
		if err = c.explain(err, Protocol); c.watch != nil && c.watch.barred.Load() != nil && failedAt(err, Protocol) {
			err = c.watch.barred.Load()
		}
		return nil, err
	}
	return c, nil
}

func (d Dialer) stdio(ctx context.Context, t Target) (mcp.Transport, error) {
	cmd, err := d.command(ctx, t)
	return &mcp.CommandTransport{Command: cmd, TerminateDuration: time.Second}, err
}

// newClient offers a server only what options has handlers for.
func newClient(options mcp.ClientOptions) *mcp.Client {
	options.Capabilities = &mcp.ClientCapabilities{}
	return mcp.NewClient(&mcp.Implementation{Name: "ccp", Version: host.Version}, &options)
}

// Close ends the connection.
func (c *Conn) Close() {
	// Saying goodbye is a courtesy that a slow server does not get to prolong.
	defer time.AfterFunc(time.Second, c.cancel).Stop()
	_ = c.session.Close()
	c.cancel()
}

// Revision returns the MCP revision that both sides agreed on.
func (c *Conn) Revision() string { return c.session.InitializeResult().ProtocolVersion }

// Skew returns how far this machine's clock is ahead of the server's, or 0 if
// the server sent no time.
func (c *Conn) Skew() time.Duration {
	if c.watch == nil {
		return 0
	}
	return time.Duration(c.watch.skew.Load())
}

// Tools lists the server's tools, through every page.
func (c *Conn) Tools(ctx context.Context) ([]*mcp.Tool, error) {
	var tools []*mcp.Tool
	for tool, err := range c.session.Tools(ctx, nil) {
		if err == nil && len(tools) == maxTools {
			err = fmt.Errorf("it lists more than the limit of %d tools", maxTools)
		}
		if err != nil {
			return nil, c.explain(err, Tool)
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
	params := &mcp.CallToolParams{Name: name, Arguments: args}
	result, err := c.session.CallTool(ctx, params)
	for repeated := false; err == nil && result.IsError && result.Meta[challengeKey] != nil && c.watch != nil && c.target.Auth != nil; repeated = true {
		raw, _ := json.Marshal(result) // it came from JSON
		if err := c.target.afterRefusal(ctx, *c.watch.sent.Load(), challengeIn(raw), repeated, func() bool { return c.onlyReads(ctx, name) }); err != nil {
			return nil, err
		}
		result, err = c.session.CallTool(ctx, params)
	}
	switch {
	case err != nil:
		return nil, c.explain(err, Tool)
	case !result.IsError:
		return result, nil
	case result.Meta[challengeKey] != nil: // some servers refuse a sign-in with HTTP 200
		return result, c.target.fail(&Error{Stage: Auth, Said: Text(result)}, "the server asks for a sign-in")
	}
	return result, c.target.fail(&Error{Stage: Tool, Said: Text(result)}, "%s reports an error", name)
}

func (c *Conn) onlyReads(ctx context.Context, name string) bool {
	tools, _ := c.Tools(ctx)
	return slices.ContainsFunc(tools, func(t *mcp.Tool) bool { return t.Name == name && t.Annotations != nil && t.Annotations.ReadOnlyHint })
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
