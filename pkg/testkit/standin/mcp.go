package standin

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"ccp/pkg/publisher/contract"
)

// A Call is one MCP request that a server accepted.
type Call struct {
	Role      string
	Method    string // such as "tools/list"
	Tool      string // for tools/call
	Arguments string // for tools/call, as JSON
	Token     string
	UserAgent string
	Revision  string // the MCP-Protocol-Version header, which initialize lacks
}

// A tool is one of those that the contract names.
type tool struct {
	role, name, description string
	readOnly                bool
	required                string // its arguments, separated by spaces
	run                     func(*Publisher, arguments) (any, error)
}

var tools = []tool{
	{
		contract.Validator, "get_site_requirements", "Say what a site must meet.",
		true, "", firstCall(`{"entryPoint":"index.html","maxFiles":1000}`),
	},
	{
		contract.Validator, "validate_site", "Check an upload and issue a receipt.",
		false, "projectName inputRef", (*Publisher).validateSite,
	},
	{
		contract.Deployer, "get_deployment_requirements", "Say what a deployment needs.",
		true, "", firstCall(`{"needs":["receipt","credentialRef","confirmation"]}`),
	},
	{
		contract.Deployer, "create_credential_input", "Open a page for the user's credentials.",
		false, "projectName", (*Publisher).createPage,
	},
	{
		contract.Deployer, "get_credential_input_status", "Say whether the credentials were entered.",
		true, "projectName credentialRef", (*Publisher).pageStatus,
	},
	{
		contract.Deployer, "check_deployment_readiness", "Say whether a project can be deployed.",
		true, "projectName receipt credentialRef", (*Publisher).readiness,
	},
	{
		contract.Deployer, "plan_deployment", "List what a deployment would change.",
		true, "projectName receipt credentialRef", (*Publisher).planDeployment,
	},
	{
		contract.Deployer, "deploy_proposal", "Carry out a confirmed plan.",
		false, "projectName receipt credentialRef confirmationId", (*Publisher).deploy,
	},
	{
		contract.Deployer, "get_deployment_status", "Report the state of a project.",
		true, "projectName", (*Publisher).status,
	},
	{
		contract.Deployer, "plan_rollback", "List the deployments that can be restored.",
		true, "projectName", (*Publisher).planRollback,
	},
	{
		contract.Deployer, "rollback_proposal", "Restore a confirmed earlier deployment.",
		false, "projectName rollbackTargetId confirmationId", (*Publisher).rollBack,
	},
}

func firstCall(answer string) func(*Publisher, arguments) (any, error) {
	return func(p *Publisher, _ arguments) (any, error) {
		if p.faults.FailFirstCall {
			return nil, errors.New("SERVICE_UNAVAILABLE")
		}
		return json.RawMessage(answer), nil
	}
}

// mcpHandler serves one role's MCP server to the holders of that role's tokens.
func (p *Publisher) mcpHandler(role string) http.Handler {
	// The server is stateless and made per request, so faults apply at once.
	server := mcp.NewStreamableHTTPHandler(
		func(r *http.Request) *mcp.Server { return p.newServer(role, r) },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case p.currentFaults().RejectTokens:
			unauthorized(w, "rejected: "+r.Header.Get("Authorization"))
		case !p.authorizes(role, bearer(r)):
			unauthorized(w, "this token is unknown, expired, revoked or for the other server")
		default:
			server.ServeHTTP(w, r)
		}
	}))
}

func bearer(r *http.Request) string {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return token
	}
	return ""
}

func unauthorized(w http.ResponseWriter, why string) {
	w.Header().Set("WWW-Authenticate", `Bearer error="invalid_token"`)
	http.Error(w, why, http.StatusUnauthorized)
}

func (p *Publisher) authorizes(role, bearer string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	t := p.tokens[bearer]
	return t.role == role && p.now().Before(t.expires)
}

func (p *Publisher) newServer(role string, r *http.Request) *mcp.Server {
	faults := p.currentFaults()
	revisions := faults.Revisions
	if len(revisions) == 0 {
		revisions = []string{"2026-07-28", "2025-11-25", "2025-06-18"}
	}
	server := mcp.NewServer(
		&mcp.Implementation{Name: "company-cloudflare-" + role, Version: contract.Release},
		&mcp.ServerOptions{
			SupportedProtocolVersions: revisions,
			Capabilities:              &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		})
	server.AddReceivingMiddleware(p.logCalls(Call{
		Role: role, Token: bearer(r), UserAgent: r.UserAgent(), Revision: r.Header.Get("MCP-Protocol-Version"),
	}))
	for _, t := range tools {
		if t.role != role || t.name == faults.MissingTool {
			continue
		}
		server.AddTool(&mcp.Tool{
			Name:        t.name,
			Description: t.description,
			InputSchema: t.schema(faults),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: t.readOnly},
		}, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			result := p.answer(t, call.Params.Arguments)
			if faults.LoseReply == t.name {
				r.Context().Value(connKey{}).(net.Conn).Close()
			}
			return result, nil
		})
	}
	return server
}

func (t tool) schema(faults Faults) *jsonschema.Schema {
	s := &jsonschema.Schema{
		Type:       "object",
		Required:   strings.Fields(t.required + " " + faults.Require[t.name]),
		Properties: map[string]*jsonschema.Schema{},
	}
	for _, name := range s.Required {
		s.Properties[name] = &jsonschema.Schema{Type: "string"}
	}
	if receipt := s.Properties["receipt"]; receipt != nil {
		receipt.Type = "object"
	}
	return s
}

func (p *Publisher) answer(t tool, input json.RawMessage) *mcp.CallToolResult {
	p.mu.Lock()
	defer p.mu.Unlock()
	text, canned := p.faults.Answers[t.name]
	text, failed := strings.CutPrefix(text, "error: ")
	if !canned {
		var args arguments
		var result any
		err := json.Unmarshal(input, &args)
		if err == nil || t.required == "" {
			result, err = t.run(p, args)
		}
		data, _ := json.Marshal(result) // it is plain data
		if text, failed = string(data), err != nil; failed {
			text = err.Error()
		}
	}
	result := &mcp.CallToolResult{IsError: failed, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	if !failed && !canned && t.required != "" {
		result.StructuredContent = json.RawMessage(text)
	}
	return result
}

// logCalls records each MCP message, with what from says about its sender.
func (p *Publisher) logCalls(from Call) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, req mcp.Request) (mcp.Result, error) {
			call := from
			call.Method = method
			if params, ok := req.GetParams().(*mcp.CallToolParamsRaw); ok && params != nil {
				call.Tool, call.Arguments = params.Name, string(params.Arguments)
			}
			p.mu.Lock()
			p.calls = append(p.calls, call)
			p.mu.Unlock()
			return next(ctx, method, req)
		}
	}
}
