package standin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A PluginTool is one tool of a plugin.
type PluginTool struct {
	Name, Description string
	Scopes            []string
	ReadOnly          bool
	Schema            string // JSON; empty for any object
}

// A Plugin is served at /mcp/PATH.
type Plugin struct {
	Key, Path, Title string
	Tools            []PluginTool
}

func harborPlugins() []Plugin {
	return []Plugin{
		{"harbor-berths", "berths", "Harbor Berths", []PluginTool{
			{Name: "berths.list", Description: "List berths", Scopes: []string{"berths:read"}, ReadOnly: true},
			{
				Name: "berths.booking.quote", Description: "Price a stay",
				Scopes: []string{"berths:read"}, ReadOnly: true,
			},
			{Name: "berths.booking.save", Description: "Record a booking", Scopes: []string{"berths:booking:write"}},
		}},
		{"harbor-tides", "tides", "Harbor Tides", []PluginTool{
			{Name: "tides.get_table", Description: "Get a tide table", Scopes: []string{"tides:read"}, ReadOnly: true},
		}},
	}
}

// PluginFaults are the ways in which a PluginHost departs from its default: tools
// are listed to anyone, and a call without a good token fails with HTTP 200.
type PluginFaults struct {
	Strict       bool // refuse every request that lacks a good token with HTTP 401, and a missing scope with 403
	NoAuth       bool // want no token, and publish no OAuth metadata
	RejectTokens bool // take no token, and echo it
	// StaticToken is the one token to take, as Strict does, with no OAuth metadata.
	StaticToken string
	// RunThenRefuse runs a call, and then answers that its token is invalid.
	RunThenRefuse bool
	// Edit rewrites the JSON of the catalog, the resource metadata and the issuer's metadata.
	Edit func([]byte) []byte

	Deny       bool   // the user says no
	Iss        string // the issuer to name in the redirect
	Audience   string // of access tokens, in place of the resource
	ExtraScope string // granted without being asked for
	Lifetime   int    // of access tokens, in seconds; 0 for an hour
	TokenDown  bool   // the token endpoint answers 503
}

// A PluginHost is a catalog, the MCP servers of its plugins, and their OAuth
// issuer, on one origin. Its methods are safe for concurrent use.
type PluginHost struct {
	URL string

	server *httptest.Server
	mu     sync.Mutex
	faults PluginFaults
	live   []Plugin // as served; the catalog keeps to harborPlugins
	issuer issuerState
	log    PluginLog
}

// A PluginLog is what a PluginHost has seen.
type PluginLog struct {
	Calls         []string // the tools that ran
	Scopes        []string // the scope parameter of each authorization request
	Tokens        []string // every access and refresh token issued
	Registrations int
	Refreshes     int
	Reuses        int // of a spent refresh token, which ends its sign-in
	Revocations   int // of a sign-in that was still good
}

// StartPluginHost serves harbor-berths at /mcp/berths and harbor-tides at /mcp/tides.
func StartPluginHost() *PluginHost {
	h, err := StartPluginHostAt(anyPort)
	if err != nil {
		panic(err) // as httptest does when loopback has no free port
	}
	return h
}

// StartPluginHostAt is [StartPluginHost] on a given address.
func StartPluginHostAt(address string) (*PluginHost, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	h := &PluginHost{URL: "http://" + listener.Addr().String(), live: harborPlugins(), issuer: newIssuerState()}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /catalog/plugins", h.catalog)
	mux.HandleFunc("/mcp/{plugin}", h.mcp)
	h.issuerRoutes(mux)
	h.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: mux}}
	h.server.Start()
	return h, nil
}

// Close stops the host.
func (h *PluginHost) Close() {
	h.server.CloseClientConnections()
	h.server.Close()
}

// SetFaults replaces the faults.
func (h *PluginHost) SetFaults(f PluginFaults) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.faults = f
}

// Faults returns the faults in force.
func (h *PluginHost) Faults() PluginFaults {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.faults
}

// Log returns what has happened so far.
func (h *PluginHost) Log() PluginLog {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log // its slices only grow
}

// EditTool changes a tool of the plugin at /mcp/PATH, or adds it as a read-only
// one. Clearing its name removes it. The catalog does not follow.
func (h *PluginHost) EditTool(path, name string, edit func(*PluginTool)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, p := range h.live {
		if p.Path != path {
			continue
		}
		tools := slices.Clone(p.Tools)
		at := slices.IndexFunc(tools, func(t PluginTool) bool { return t.Name == name })
		if at < 0 {
			at = len(tools)
			tools = append(tools, PluginTool{Name: name, Scopes: []string{path + ":read"}, ReadOnly: true})
		}
		edit(&tools[at])
		h.live[i].Tools = slices.DeleteFunc(tools, func(t PluginTool) bool { return t.Name == "" })
	}
}

// document is a JSON object as the host publishes it.
type document = map[string]any

func (h *PluginHost) publish(w http.ResponseWriter, doc document) {
	data, _ := json.Marshal(doc)
	if edit := h.Faults().Edit; edit != nil {
		data = edit(data)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(data)
}

func (h *PluginHost) catalog(w http.ResponseWriter, _ *http.Request) {
	var entries []document
	for _, p := range harborPlugins() {
		var names, titles, all, read []string
		var permissions []document
		for _, t := range p.Tools {
			names, titles, all = append(names, t.Name), append(titles, t.Description), append(all, t.Scopes...)
			if t.ReadOnly {
				read = append(read, t.Scopes...)
			}
			permissions = append(permissions, document{
				"id": t.Name, "title": t.Description, "scopes": t.Scopes,
				"read_only": t.ReadOnly, "requires_approval": !t.ReadOnly,
			})
		}
		slices.Sort(all)
		entries = append(entries, document{
			"plugin_key":        p.Key,
			"version":           "1.2.0",
			"display_name":      p.Title,
			"developer_name":    "Harbor Example Works",
			"short_description": "Look up " + p.Path + ".",
			"description":       strings.Join(titles, ". ") + ".",
			"category":          "Data",
			"keywords":          []string{p.Path},
			"capabilities":      titles,
			"tools":             names,
			"tool_count":        len(names),
			"endpoint_url":      h.URL + "/mcp/" + p.Path,
			"transport":         "streamable-http",
			"auth_type":         "oauth",
			"oauth_resource":    h.resource(),
			"oauth_scopes":      slices.Compact(all),
			"read_only_scopes":  slices.Compact(read),
			"tool_permissions":  permissions,
		})
	}
	h.publish(w, document{
		"schema": "agentsam.plugin-catalog/v1", "publisher": "Harbor Example Works", "plugins": entries,
	})
}

func (h *PluginHost) resource() string { return h.URL + "/mcp" }

// toolsAt returns a plugin's tools, with the profile tool that no catalog entry names.
func (h *PluginHost) toolsAt(path string) []PluginTool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, p := range h.live {
		if p.Path == path {
			return append(slices.Clone(p.Tools), PluginTool{
				Name: "account.profile", Description: "Say who is signed in",
				Scopes: []string{"profile:read"}, ReadOnly: true,
			})
		}
	}
	return nil
}

func (h *PluginHost) mcp(w http.ResponseWriter, r *http.Request) {
	tools, faults := h.toolsAt(r.PathValue("plugin")), h.Faults()
	if tools == nil {
		http.NotFound(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	var message struct{ Params struct{ Name string } }
	_ = json.Unmarshal(body, &message) // the SDK reports what is wrong with it
	var needs []string
	if i := slices.IndexFunc(tools, func(t PluginTool) bool { return t.Name == message.Params.Name }); i >= 0 {
		needs = tools[i].Scopes
	}
	status, challenge := h.checkToken(bearer(r), needs)
	if status != http.StatusOK && (faults.Strict || faults.StaticToken != "") {
		w.Header().Set("WWW-Authenticate", challenge)
		http.Error(w, "refused: "+bearer(r), status)
		return
	}
	server := mcp.NewServer(&mcp.Implementation{Name: r.PathValue("plugin"), Version: "1.2.0"}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	for _, t := range tools {
		tool := &mcp.Tool{
			Name: t.Name, Description: t.Description,
			InputSchema: json.RawMessage(cmp.Or(t.Schema, `{"type":"object"}`)),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: t.ReadOnly},
		}
		if !faults.NoAuth && faults.StaticToken == "" {
			tool.Meta = mcp.Meta{"securitySchemes": []document{{"type": "oauth2", "scopes": t.Scopes}}}
		}
		server.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return h.call(t.Name, challenge, bearer(r)), nil
		})
	}
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}).ServeHTTP(w, r)
}

func (h *PluginHost) call(tool, challenge, token string) *mcp.CallToolResult {
	h.mu.Lock()
	defer h.mu.Unlock()
	if challenge == "" {
		h.log.Calls = append(h.log.Calls, tool)
		if !h.faults.RunThenRefuse {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "ran " + tool}}}
		}
		challenge = h.challenge("invalid_token")
	}
	return &mcp.CallToolResult{
		IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "Authentication required. " + token}},
		Meta: mcp.Meta{"mcp/www_authenticate": []string{challenge}},
	}
}

func (h *PluginHost) challenge(problem string) string {
	return fmt.Sprintf(`Bearer resource_metadata="%s/.well-known/oauth-protected-resource", error=%q`, h.URL, problem)
}

// checkToken returns the HTTP status that a token deserves, and the challenge if it is not 200.
func (h *PluginHost) checkToken(token string, needs []string) (int, string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch f := h.faults; {
	case f.NoAuth || f.StaticToken != "" && token == f.StaticToken:
		return http.StatusOK, ""
	case f.StaticToken != "":
		return http.StatusUnauthorized, "Bearer"
	}
	g := h.issuer.signInOf(token)
	if g == nil || h.faults.RejectTokens {
		return http.StatusUnauthorized, h.challenge("invalid_token")
	}
	if slices.ContainsFunc(needs, func(scope string) bool { return !slices.Contains(g.scopes, scope) }) {
		scope := strings.Join(needs, " ")
		return http.StatusForbidden, fmt.Sprintf("%s, scope=%q", h.challenge("insufficient_scope"), scope)
	}
	return http.StatusOK, ""
}
