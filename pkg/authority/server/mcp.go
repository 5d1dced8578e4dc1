package server

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/base/host"
	"ccp/pkg/base/httpx"
	"ccp/pkg/frost"
)

// mcpRevisions starts with the preferred one.
var mcpRevisions = []string{"2026-07-28", "2025-11-25", "2025-06-18"}

// mcpEndpoint is the SDK's stateless handler, behind the checks that it lacks.
func (h *rest) mcpEndpoint() endpoint {
	server := mcp.NewServer(&mcp.Implementation{Name: "ccpd", Version: host.Version}, &mcp.ServerOptions{
		SupportedProtocolVersions: mcpRevisions,
		// The SDK answers requests for prompts and resources even when there are none, so both are declared.
		Capabilities: &mcp.ServerCapabilities{
			Tools: &mcp.ToolCapabilities{}, Prompts: &mcp.PromptCapabilities{}, Resources: &mcp.ResourceCapabilities{},
		},
	})
	for _, t := range h.tools() {
		server.AddTool(t.describe(), h.toolHandler(t))
	}
	sdk := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
		Stateless: true, JSONResponse: true, MaxRequestBodyBytes: frost.MaxMCPRequestBytes,
		PropagateRequestCancellation: true,
		DisableLocalhostProtection:   true, // it refuses a proxy on this host; ownOrigin stops DNS rebinding
	})
	return func(w *reply, r *http.Request) error {
		if !h.ownOrigin(r) {
			return w.rpcError(http.StatusForbidden, jsonrpc.ID{}, jsonrpc.CodeInvalidRequest,
				"pages of another origin may not call this server")
		}
		body, err := w.receive(r, min(h.limits.requestBytes(), frost.MaxMCPRequestBytes))
		state := &mcpRequest{usage: &w.usage}
		if err == nil {
			body, state.arguments, err = splitArguments(body)
		}
		if refused, ok := errors.AsType[*frost.Error](err); ok {
			return w.rpcError(refused.Code.Status(), jsonrpc.ID{}, jsonrpc.CodeInvalidRequest, refused.Message)
		}
		if !json.Valid(body) {
			return w.rpcError(http.StatusBadRequest, jsonrpc.ID{}, jsonrpc.CodeParseError, "the body is not JSON")
		}
		message, _ := jsonrpc.DecodeMessage(body)
		call, ok := message.(*jsonrpc.Request)
		if !ok {
			return w.rpcError(http.StatusBadRequest, jsonrpc.ID{}, jsonrpc.CodeInvalidRequest,
				"the body is not one JSON-RPC request")
		}
		if err := checkHeaders(r.Header, call); err != nil {
			return w.rpcError(http.StatusBadRequest, call.ID, mcp.CodeHeaderMismatch, err.Error())
		}
		if call.Method == "subscriptions/listen" {
			return w.rpcError(http.StatusNotFound, call.ID, jsonrpc.CodeMethodNotFound,
				"this server opens no streams, and its tools never change")
		}
		r = r.Clone(context.WithValue(r.Context(), mcpRequestKey{}, state))
		r.Body = io.NopCloser(bytes.NewReader(body))
		r.Header.Set("Accept", "application/json, text/event-stream") // the SDK wants both, and only JSON is sent
		sdk.ServeHTTP(buffered{w}, r)
		return nil
	}
}

// maxEnvelopeBytes bounds what the SDK parses. It does so several times, at a cost that grows with the nesting.
const maxEnvelopeBytes = 16 << 10

// An mcpRequest is what a tool gets from its request's context, past the SDK.
type mcpRequest struct {
	*usage
	arguments []byte // nil if they were left in the message
}

type mcpRequestKey struct{}

// splitArguments takes a tool's arguments out of a message that is too large for the SDK.
func splitArguments(body []byte) (envelope, arguments []byte, err error) {
	if len(body) <= maxEnvelopeBytes {
		return body, nil, nil
	}
	var message struct {
		Params struct {
			Arguments json.RawMessage `json:"arguments"`
		} `json:"params"`
	}
	if err := unmarshal(body, &message); err != nil {
		return nil, nil, err
	}
	arguments = message.Params.Arguments
	if len(arguments) == 0 || len(body)-len(arguments) > maxEnvelopeBytes {
		return nil, nil, frost.CodeTooLarge.Errorf("apart from a tool's arguments, a request is at most %d KiB",
			maxEnvelopeBytes>>10)
	}
	at := bytes.Index(body, arguments)
	return slices.Concat(body[:at], []byte("{}"), body[at+len(arguments):]), body[at : at+len(arguments)], nil
}

// ownOrigin reports whether r is from no web page, or from one of this server's.
// After DNS rebinding, Origin and Host agree, so their agreement counts only on loopback.
func (h *rest) ownOrigin(r *http.Request) bool {
	header := r.Header.Get("Origin")
	if header == "" {
		return true
	}
	origin, err := url.Parse(header)
	return err == nil && (httpx.Origin(origin) == httpx.Origin(h.base) || httpx.IsLoopback(origin) &&
		origin.Host == r.Host)
}

// checkHeaders checks that the headers match the body, since a proxy may apply limits
// by them. Only the newest must send Mcp-Method and Mcp-Name, which the SDK checks.
func checkHeaders(header http.Header, call *jsonrpc.Request) error {
	// A client of an older revision learns the version from initialize.
	if header.Get("Mcp-Protocol-Version") == "" && call.Method != "initialize" {
		return errors.New("the MCP-Protocol-Version header is required")
	}
	for _, method := range header.Values("Mcp-Method") {
		if method != call.Method {
			return fmt.Errorf("the Mcp-Method header is %.80q and the body's method is %.80q", method, call.Method)
		}
	}
	names := header.Values("Mcp-Name")
	if call.Method != "tools/call" || len(names) == 0 {
		return nil
	}
	var params map[string]json.RawMessage // a struct would also match "Name", which the SDK does not
	var tool string
	if json.Unmarshal(call.Params, &params) != nil || json.Unmarshal(params["name"], &tool) != nil {
		return errors.New("there is an Mcp-Name header and the body names no tool")
	}
	for _, name := range names {
		if name != tool && name != "=?base64?"+base64.StdEncoding.EncodeToString([]byte(tool))+"?=" {
			return fmt.Errorf("the Mcp-Name header is %.80q and the body's tool is %.80q", name, tool)
		}
	}
	return nil
}

func (w *reply) rpcError(status int, id jsonrpc.ID, code int64, message string) error {
	return w.json(status, struct {
		Version string        `json:"jsonrpc"`
		ID      any           `json:"id"`
		Error   jsonrpc.Error `json:"error"`
	}{"2.0", id.Raw(), jsonrpc.Error{Code: code, Message: message}})
}
