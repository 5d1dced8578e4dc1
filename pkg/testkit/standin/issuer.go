package standin

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// A signIn is one consent, and the family of tokens that come from it.
type signIn struct {
	client, redirect, challenge string
	scopes                      []string
	refresh                     string // the one that is not spent
	ended                       bool
}

type accessToken struct {
	signIn  *signIn
	expires time.Time
}

type issuerState struct {
	clients map[string][]string // to redirect URIs
	codes   map[string]*signIn
	refresh map[string]*signIn
	access  map[string]accessToken
}

func newIssuerState() issuerState {
	return issuerState{map[string][]string{}, map[string]*signIn{}, map[string]*signIn{}, map[string]accessToken{}}
}

func (s issuerState) signInOf(token string) *signIn {
	if t, ok := s.access[token]; ok && !t.signIn.ended && time.Now().Before(t.expires) {
		return t.signIn
	}
	return nil
}

// ExpireTokens ends every access token early. Refresh tokens stay good.
func (h *PluginHost) ExpireTokens() {
	h.mu.Lock()
	defer h.mu.Unlock()
	clear(h.issuer.access)
}

// EndSignIns ends every sign-in, and forgets every client.
func (h *PluginHost) EndSignIns() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.issuer = newIssuerState()
}

// A SavedSignIn is all that the issuer needs to renew a sign-in.
type SavedSignIn struct {
	Client, Refresh string
	Scopes          []string
}

// SaveSignIn describes the sign-in that a refresh token belongs to.
func (h *PluginHost) SaveSignIn(refresh string) SavedSignIn {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.issuer.refresh[refresh]
	return SavedSignIn{Client: s.client, Refresh: s.refresh, Scopes: s.scopes}
}

// RestoreSignIn makes a sign-in from another run of the host renewable again.
func (h *PluginHost) RestoreSignIn(s SavedSignIn) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.issuer.clients[s.Client] = []string{}
	h.issuer.refresh[s.Refresh] = &signIn{client: s.Client, refresh: s.Refresh, scopes: s.Scopes}
}

func (h *PluginHost) issuerRoutes(mux *http.ServeMux) {
	metadata := func(name string, doc func() document) {
		mux.HandleFunc("GET /.well-known/"+name, func(w http.ResponseWriter, r *http.Request) {
			if f := h.Faults(); f.NoAuth || f.StaticToken != "" {
				http.NotFound(w, r)
				return
			}
			h.publish(w, doc())
		})
	}
	scopes := []string{"berths:booking:write", "berths:read", "profile:read", "tides:read"}
	metadata("oauth-protected-resource", func() document {
		return document{"resource": h.resource(), "authorization_servers": []string{h.URL}, "scopes_supported": scopes}
	})
	metadata("oauth-authorization-server", func() document {
		return document{
			"issuer":                                         h.URL,
			"authorization_endpoint":                         h.URL + "/oauth/authorize",
			"token_endpoint":                                 h.URL + "/oauth/token",
			"registration_endpoint":                          h.URL + "/oauth/register",
			"revocation_endpoint":                            h.URL + "/oauth/revoke",
			"response_types_supported":                       []string{"code"},
			"code_challenge_methods_supported":               []string{"S256"},
			"scopes_supported":                               scopes,
			"token_endpoint_auth_methods_supported":          []string{"none"},
			"authorization_response_iss_parameter_supported": true,
		}
	})
	for route, handle := range map[string]http.HandlerFunc{
		"POST /oauth/register": h.register,
		"GET /oauth/authorize": h.authorize,
		"POST /oauth/token":    h.token,
		"POST /oauth/revoke":   h.revoke,
	} {
		mux.HandleFunc(route, func(w http.ResponseWriter, r *http.Request) {
			h.mu.Lock()
			defer h.mu.Unlock()
			handle(w, r)
		})
	}
}

func oauthReply(w http.ResponseWriter, status int, doc document) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(doc)
}

func (h *PluginHost) register(w http.ResponseWriter, r *http.Request) {
	var in struct {
		Redirects []string `json:"redirect_uris"`
	}
	if json.NewDecoder(r.Body).Decode(&in) != nil || len(in.Redirects) == 0 {
		oauthReply(w, http.StatusBadRequest, document{"error": "invalid_client_metadata"})
		return
	}
	id := "client-" + rand.Text()
	h.issuer.clients[id] = in.Redirects
	h.log.Registrations++
	client := document{"client_id": id, "redirect_uris": in.Redirects, "token_endpoint_auth_method": "none"}
	oauthReply(w, http.StatusCreated, client)
}

// authorize stands for the consent page: the user answers at once.
func (h *PluginHost) authorize(w http.ResponseWriter, r *http.Request) {
	q := r.URL.Query()
	g := &signIn{
		client: q.Get("client_id"), redirect: q.Get("redirect_uri"), challenge: q.Get("code_challenge"),
		scopes: strings.Fields(q.Get("scope") + " " + h.faults.ExtraScope),
	}
	if !slices.Contains(h.issuer.clients[g.client], g.redirect) {
		http.Error(w, "unknown client or redirect URI", http.StatusBadRequest)
		return
	}
	h.log.Scopes = append(h.log.Scopes, q.Get("scope"))
	back := url.Values{"state": {q.Get("state")}, "iss": {cmp.Or(h.faults.Iss, h.URL)}}
	switch {
	case q.Get("response_type") != "code" || q.Get("code_challenge_method") != "S256":
		back.Set("error", "invalid_request")
	case q.Get("resource") != h.resource():
		back.Set("error", "invalid_target")
	case h.faults.Deny:
		back.Set("error", "access_denied")
		back.Set("error_description", "<b>no</b>\x1b[2J")
	default:
		back.Set("code", rand.Text())
		h.issuer.codes[back.Get("code")] = g
	}
	http.Redirect(w, r, g.redirect+"?"+back.Encode(), http.StatusFound)
}

// redeem returns the sign-in that a token request proves, or the OAuth error.
func (h *PluginHost) redeem(form func(string) string) (*signIn, string) {
	if h.issuer.clients[form("client_id")] == nil {
		return nil, "invalid_client"
	}
	if form("resource") != h.resource() {
		return nil, "invalid_target"
	}
	var g *signIn
	switch form("grant_type") {
	case "authorization_code":
		g = h.issuer.codes[form("code")]
		delete(h.issuer.codes, form("code"))
		proof := sha256.Sum256([]byte(form("code_verifier")))
		challenge := base64.RawURLEncoding.EncodeToString(proof[:])
		if g != nil && (g.redirect != form("redirect_uri") || g.challenge != challenge) {
			g = nil
		}
	case "refresh_token":
		h.log.Refreshes++
		if g = h.issuer.refresh[form("refresh_token")]; g != nil && g.refresh != form("refresh_token") {
			h.log.Reuses++
			g.ended = true
		}
	}
	if g == nil || g.ended || g.client != form("client_id") {
		return nil, "invalid_grant"
	}
	return g, ""
}

func (h *PluginHost) token(w http.ResponseWriter, r *http.Request) {
	if h.faults.TokenDown {
		http.Error(w, "down", http.StatusServiceUnavailable)
		return
	}
	g, problem := h.redeem(r.PostFormValue)
	if g == nil {
		description := "refused " + r.PostFormValue("refresh_token")
		oauthReply(w, http.StatusBadRequest, document{"error": problem, "error_description": description})
		return
	}
	lifetime := cmp.Or(h.faults.Lifetime, 3600)
	claims, _ := json.Marshal(document{"iss": h.URL, "aud": cmp.Or(h.faults.Audience, h.resource())})
	encode := base64.RawURLEncoding.EncodeToString
	// It has the shape of a JWT, and is looked up, so it needs no signature.
	access := encode([]byte(`{"alg":"HS256"}`)) + "." + encode(claims) + "." + rand.Text()
	g.refresh = "refresh-" + rand.Text()
	h.issuer.refresh[g.refresh] = g
	h.issuer.access[access] = accessToken{g, time.Now().Add(time.Duration(lifetime) * time.Second)}
	h.log.Tokens = append(h.log.Tokens, access, g.refresh)
	oauthReply(w, http.StatusOK, document{
		"access_token":  access,
		"token_type":    "Bearer",
		"expires_in":    lifetime,
		"refresh_token": g.refresh,
		"scope":         strings.Join(g.scopes, " "),
	})
}

func (h *PluginHost) revoke(_ http.ResponseWriter, r *http.Request) {
	token := r.PostFormValue("token")
	g := cmp.Or(h.issuer.refresh[token], h.issuer.signInOf(token))
	if g != nil && !g.ended && g.client == r.PostFormValue("client_id") {
		g.ended = true
		h.log.Revocations++
	}
}

// Browse plays a browser: it follows an authorization URL to its end, and
// returns the last page.
func Browse(address string) (string, error) {
	resp, err := (&http.Client{Timeout: time.Minute}).Get(address)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	page, err := io.ReadAll(resp.Body)
	return string(page), err
}

// BrowseElsewhere plays a browser on another machine, which cannot reach the
// callback. It returns what is left in the address bar.
func BrowseElsewhere(address string) (string, error) {
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := (&http.Client{Timeout: time.Minute, CheckRedirect: stay}).Get(address)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusFound {
		return "", fmt.Errorf("the issuer answers HTTP %d", resp.StatusCode)
	}
	return resp.Header.Get("Location"), nil
}
