package standin

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The client that an admin has registered at each [Provider].
const (
	ProviderClient = "company-client"
	ProviderSecret = "company-secret-71"
)

// Habits are the ways in which an identity provider departs from MCP's rules for
// sign-in. Paths are below the provider's origin.
type Habits struct {
	Named, Issuer string // the paths that the server names, and that the metadata does
	OtherHost     bool   // the metadata's issuer is on localhost, and all else on 127.0.0.1
	Metadata      string // the one path that has the metadata
	Authorize     string // the authorization endpoint's path
	Iss           string // the path in an answer's iss, if it has one

	Scopes       []string // that the server supports; it needs the first
	NeedsScope   bool
	SilentOnPKCE bool
	Registers    bool // it has dynamic registration
	SecretInBody bool // the client has a secret, which only the form may carry
	Localhost    bool // a redirect URI must say localhost

	RefusesResource bool   // and wants the scopes in each token request
	Aud             string // of a JWT; with none, tokens are opaque
	NeedsAudience   bool   // without Aud as a parameter, a token is of no use to the server
	TokenType       string
	Commas          bool // between granted scopes
	FormReplies     bool

	OfflineScope   bool   // a refresh token needs offline_access
	OfflineParam   bool   // it needs access_type=offline and, after the first time, prompt=consent
	KeepsRefresh   bool   // a refresh gives no new refresh token
	RefreshError   string // for a bad refresh token, with HTTP 200
	NoRevocation   bool
	RevokesConsent bool // revoking one token ends all of its client's

	LegacySSE bool // the server speaks HTTP+SSE, and has no POST route at its URL to ask for a token
}

// ProviderHabits returns the habits of well-known providers, as their documentation
// and their users' reports describe them.
func ProviderHabits() map[string]Habits {
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	return map[string]Habits{
		"entra": {
			Named: "/organizations/v2.0", Issuer: "/{tenantid}/v2.0", Iss: "/72f9/v2.0",
			Metadata: "/organizations/v2.0" + openID, Authorize: "/organizations/oauth2/v2.0/authorize",
			Scopes: []string{"api://crm/access_as_user", "openid"}, NeedsScope: true, SilentOnPKCE: true,
			Localhost: true, RefusesResource: true, Aud: "6e74172b-be56-4843-9ff4-e66a39bb12e3",
			OfflineScope: true, NoRevocation: true,
		},
		"cognito": {
			Named: "/pool", Issuer: "/pool", Metadata: "/pool" + openID, Scopes: []string{"crm/use"},
			SilentOnPKCE: true, Localhost: true, KeepsRefresh: true,
		},
		"okta": {
			Named: "/oauth2/default", Issuer: "/oauth2/default", Metadata: "/oauth2/default" + openID,
			Scopes: []string{"crm.read"}, NeedsScope: true, Aud: "api://default", OfflineScope: true,
		},
		"supabase": {
			Named: "/auth/v1", Issuer: "/auth/v1", Metadata: oauth + "/auth/v1", Registers: true, Aud: "authenticated",
		},
		"atlassian": {OtherHost: true, Metadata: oauth, Registers: true},
		"atlassian-paths": {
			Named: "/tenant", Metadata: oauth + "/tenant", Registers: true, OfflineScope: true,
			Scopes: []string{"read:jira"},
		},
		"slack": {
			OtherHost: true, Metadata: oauth, Scopes: []string{"search:read", "users:read", "chat:write"},
			NeedsScope: true, SecretInBody: true, TokenType: "user", Commas: true,
			RefreshError: "invalid_refresh_token", NoRevocation: true,
		},
		"google": {
			Named: "/", Metadata: oauth, Authorize: "/o/oauth2/v2/auth", NeedsScope: true, SecretInBody: true,
			Scopes: []string{"https://api.example/auth/bigquery"}, OfflineParam: true, KeepsRefresh: true,
			RevokesConsent: true,
		},
		"github": {
			Named: "/login/oauth", Issuer: "/login/oauth", Metadata: oauth + "/login/oauth",
			Scopes: []string{"read:org", "read:user", "repo"}, SecretInBody: true, TokenType: "bearer", Commas: true,
			FormReplies: true, RefreshError: "bad_refresh_token", NoRevocation: true,
		},
		"auth0": {
			Named: "/", Issuer: "/", Metadata: oauth, Scopes: []string{"read:crm"}, Registers: true,
			Aud: "https://crm.example/api", NeedsAudience: true, OfflineScope: true, RevokesConsent: true,
		},
	}
}

// A Provider is an issuer with some habits, and an MCP server that takes its tokens.
type Provider struct {
	Habits
	ServerURL string // of the MCP server, whose one tool is whoami
	IssuerURL string // as the metadata has it

	origin    string
	mu        sync.Mutex
	consented bool
	// Each leads to the authorization request that it came from.
	codes, access, refresh map[string]url.Values
}

// StartProvider starts a provider that ends with the test.
func StartProvider(t Test, h Habits) *Provider {
	p := &Provider{
		Habits: h, codes: map[string]url.Values{}, access: map[string]url.Values{}, refresh: map[string]url.Values{},
	}
	p.Authorize = cmp.Or(h.Authorize, "/authorize")
	issuer, server := httptest.NewServer(http.HandlerFunc(p.serveIssuer)), httptest.NewServer(p.mcpServer())
	t.Cleanup(issuer.Close)
	t.Cleanup(server.Close)
	p.origin, p.ServerURL, p.IssuerURL = issuer.URL, server.URL+"/mcp", issuer.URL+h.Issuer
	if h.OtherHost {
		p.IssuerURL = strings.Replace(p.IssuerURL, "127.0.0.1", "localhost", 1)
	}
	return p
}

// ExpireTokens ends every access token, and returns how many refresh tokens still work.
func (p *Provider) ExpireTokens() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.access)
	return len(p.refresh)
}

// EndSignIns ends every token.
func (p *Provider) EndSignIns() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.access)
	clear(p.refresh)
}

func (p *Provider) mcpServer() http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "company", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "whoami", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "signed in"}}}, nil
		})
	get := func(*http.Request) *mcp.Server { return server }
	var tools http.Handler = mcp.NewStreamableHTTPHandler(get,
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	if p.LegacySSE {
		tools = mcp.NewSSEHandler(get, nil)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/.well-known/oauth-protected-resource", func(w http.ResponseWriter, _ *http.Request) {
		oauthReply(w, http.StatusOK, document{
			"resource": p.ServerURL, "authorization_servers": []string{p.origin + p.Named},
			"scopes_supported": p.Scopes,
		})
	})
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		if p.LegacySSE && r.Method == http.MethodPost && r.URL.RawQuery == "" {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		p.mu.Lock()
		asked := p.access[bearer(r)]
		p.mu.Unlock()
		if asked == nil || len(p.Scopes) > 0 && !asksFor(asked, p.Scopes[0]) ||
			p.NeedsAudience && asked.Get("audience") != p.Aud {
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		tools.ServeHTTP(w, r)
	})
	return mux
}

func asksFor(request url.Values, scope string) bool {
	return slices.Contains(strings.Fields(request.Get("scope")), scope)
}

func (p *Provider) serveIssuer(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = r.ParseForm() // What is broken is missing, and refused as that.
	switch r.URL.Path {
	case p.Metadata:
		oauthReply(w, http.StatusOK, p.metadata())
	case p.Authorize:
		p.authorize(w, r)
	case "/register":
		oauthReply(w, http.StatusCreated, document{"client_id": rand.Text()})
	case "/token":
		p.token(w, r.Form)
	case "/revoke":
		revoked := p.refresh[r.Form.Get("token")]
		ends := func(_ string, asked url.Values) bool {
			return asked.Get("state") == revoked.Get("state") ||
				p.RevokesConsent && asked.Get("client_id") == revoked.Get("client_id")
		}
		maps.DeleteFunc(p.access, ends)
		maps.DeleteFunc(p.refresh, ends)
	default:
		oauthReply(w, http.StatusBadRequest, document{"error": "unknown"})
	}
}

func (p *Provider) metadata() document {
	doc := document{
		"issuer": p.IssuerURL, "authorization_endpoint": p.origin + p.Authorize, "token_endpoint": p.origin + "/token",
	}
	offer := func(offered bool, key string, value any) {
		if offered {
			doc[key] = value
		}
	}
	offer(!p.SilentOnPKCE, "code_challenge_methods_supported", []string{"S256"})
	offer(p.Registers, "registration_endpoint", p.origin+"/register")
	offer(!p.NoRevocation, "revocation_endpoint", p.origin+"/revoke")
	offer(p.OfflineScope, "scopes_supported", []string{"openid", "offline_access"})
	offer(p.SecretInBody, "token_endpoint_auth_methods_supported", []string{"client_secret_post"})
	return doc
}

func (p *Provider) authorize(w http.ResponseWriter, r *http.Request) {
	asked := r.Form
	back := url.Values{"state": {asked.Get("state")}}
	if p.Iss != "" {
		back.Set("iss", p.origin+p.Iss)
	}
	switch {
	case !p.Registers && asked.Get("client_id") != ProviderClient:
		back.Set("error", "unauthorized_client")
	case p.Localhost && !strings.HasPrefix(asked.Get("redirect_uri"), "http://localhost:"):
		back.Set("error", "redirect_mismatch")
	case p.NeedsScope && asked.Get("scope") == "", !p.OfflineScope && asksFor(asked, "offline_access"):
		back.Set("error", "invalid_scope")
	case p.RefusesResource && asked.Has("resource"):
		back.Set("error", "invalid_target")
	default:
		back.Set("code", rand.Text())
		p.codes[back.Get("code")] = asked
	}
	http.Redirect(w, r, asked.Get("redirect_uri")+"?"+back.Encode(), http.StatusFound)
}

func (p *Provider) token(w http.ResponseWriter, form url.Values) {
	renewing := form.Get("grant_type") == "refresh_token"
	asked := p.codes[form.Get("code")]
	delete(p.codes, form.Get("code"))
	proof := sha256.Sum256([]byte(form.Get("code_verifier")))
	if renewing {
		asked = p.refresh[form.Get("refresh_token")]
	} else if asked.Get("code_challenge") != base64.RawURLEncoding.EncodeToString(proof[:]) {
		asked = nil
	}
	switch {
	case asked == nil && renewing && p.RefreshError != "":
		p.reply(w, http.StatusOK, map[string]string{"error": p.RefreshError})
	case asked == nil:
		p.reply(w, http.StatusBadRequest, map[string]string{"error": "invalid_grant"})
	case form.Get("client_id") != asked.Get("client_id"), p.SecretInBody && form.Get("client_secret") != ProviderSecret:
		p.reply(w, http.StatusUnauthorized, map[string]string{"error": "invalid_client"})
	case p.RefusesResource && (form.Has("resource") || !form.Has("scope")):
		p.reply(w, http.StatusBadRequest, map[string]string{"error": "invalid_target"})
	default:
		if !p.KeepsRefresh {
			delete(p.refresh, form.Get("refresh_token"))
		}
		p.reply(w, http.StatusOK, p.issue(asked, renewing))
	}
}

func (p *Provider) issue(asked url.Values, renewing bool) map[string]string {
	access, scopes := rand.Text(), asked.Get("scope")
	if p.Aud != "" && (!p.NeedsAudience || asked.Has("audience")) {
		claims, _ := json.Marshal(document{"aud": p.Aud})
		access = "e30." + base64.RawURLEncoding.EncodeToString(claims) + "." + access
	}
	if p.Commas {
		scopes = strings.ReplaceAll(scopes, " ", ",")
	}
	p.access[access] = asked
	tokens := map[string]string{
		"access_token": access, "token_type": cmp.Or(p.TokenType, "Bearer"), "scope": scopes, "expires_in": "3600",
	}
	offline := asked.Get("access_type") == "offline" && (!p.consented || asked.Get("prompt") == "consent")
	p.consented = true
	if renewing && p.KeepsRefresh || p.OfflineScope && !asksFor(asked, "offline_access") || p.OfflineParam && !offline {
		return tokens
	}
	tokens["refresh_token"] = rand.Text()
	p.refresh[tokens["refresh_token"]] = asked
	return tokens
}

func (p *Provider) reply(w http.ResponseWriter, status int, fields map[string]string) {
	doc, form := document{}, url.Values{}
	for name, value := range fields {
		doc[name], form[name] = value, []string{value}
	}
	if !p.FormReplies {
		oauthReply(w, status, doc)
		return
	}
	w.Header().Set("Content-Type", "application/x-www-form-urlencoded")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(form.Encode()))
}
