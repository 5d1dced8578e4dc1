package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
)

// DefaultTimeout is how long a login waits for the user.
const DefaultTimeout = 5 * time.Minute

// A Request says what to sign in to.
type Request struct {
	Name, URL string
	// Scopes are the ones to ask for. Nil means those of the sign-in that this one
	// replaces, or else the least that the server is known to need.
	Scopes []string
	Listed []string // with nil Scopes, those that the company's list of servers states
	Write  bool     // with nil Scopes, also ask for those that write
	More   []string // to ask for as well, as a server's refusal named them
	// Resource is what a catalog advertised, if anything. The server must agree.
	Resource string

	Options
	Timeout time.Duration
}

// A Result describes a new sign-in.
type Result struct {
	Status
	Unasked        []string `json:"unasked,omitempty"`         // scopes that the issuer added
	Missing        []string `json:"missing,omitempty"`         // scopes that it left out
	RevokedEarlier bool     `json:"revoked_earlier,omitempty"` // the sign-in that it replaced
	// UnrevokedEarlier says that the sign-in that it replaced may still work.
	UnrevokedEarlier bool `json:"unrevoked_earlier,omitempty"`
	// Through is the issuer as a person knows it, with no placeholder for a tenant.
	Through string `json:"-"`
}

// ErrNoOAuth means that a server offers no OAuth sign-in.
var ErrNoOAuth = errors.New("offers no OAuth sign-in")

// Login signs in with OAuth and stores the tokens. It asks the user once, and a
// login that fails leaves the earlier sign-in as it was.
func (s *Store) Login(ctx context.Context, r Request, user User) (Result, error) {
	earlier, err := s.load(ctx, r.Name, r.URL)
	if err != nil { // There is none, or it is replaced.
		earlier = &session{}
	}
	r.Issuer = cmp.Or(r.Issuer, earlier.ChosenIssuer)
	v, err := discover(ctx, s.transport, r)
	switch {
	case err != nil:
		return Result{}, err
	case v.kind == None:
		return Result{}, fault.Usage.Errorf("%s %w, and asks for no token", httpx.Origin(v.url), ErrNoOAuth)
	case v.kind == Token:
		return Result{}, fault.Usage.Errorf("%s %w", httpx.Origin(v.url), ErrNoOAuth).
			Hint("store a static token with '%s --token'", LoginCommand(r.Name))
	}
	// A locked keyring is found out before the user goes to any trouble.
	if err := s.withKey(ctx, r.Name, func() error { return nil }); err != nil {
		return Result{}, err
	}
	in := &session{
		Status:   Status{Name: r.Name, URL: r.URL, Kind: OAuth, Issuer: v.issuer.Issuer},
		Resource: v.resource.Resource, TokenURL: v.issuer.TokenEndpoint, Revocation: v.issuer.RevocationEndpoint,
		provider: provider{v.foundAt, r.Issuer, r.Audience, v.isEntra()},
	}
	if earlier.Issuer != in.Issuer {
		earlier = &session{}
	}
	in.Audience = cmp.Or(r.Audience, earlier.Audience)
	in.Asked, in.Client = v.scopesFor(r, earlier.Asked), s.knownClient(ctx, r, v.issuer, in, earlier)
	if err := s.authorize(ctx, r, v, in, user); err != nil {
		if !errors.Is(err, errDeclined) {
			s.forgetClient(in)
		}
		s.dropUnusedKey(ctx)
		return Result{}, err
	}
	result, err := s.replace(context.WithoutCancel(ctx), in)
	if err != nil {
		return Result{}, err
	}
	result.Through = in.Issuer
	if strings.Contains(in.Issuer, anyTenant) {
		result.Through = in.clientKey()
	}
	// At Entra, .default stands for whichever scopes the client was registered with.
	if !slices.ContainsFunc(in.Asked, func(scope string) bool { return strings.HasSuffix(scope, "/.default") }) {
		result.Unasked, result.Missing = in.unmatched(in.Scopes, in.Asked), in.unmatched(in.Asked, in.Scopes)
	}
	return result, nil
}

// unmatched returns the scopes that are not among others. Entra writes a scope with or without
// its resource in front.
func (in *session) unmatched(scopes, others []string) []string {
	return slices.DeleteFunc(without(scopes, others), func(scope string) bool {
		return in.ResourceInScopes && slices.ContainsFunc(others, func(other string) bool {
			return strings.HasSuffix(scope, "/"+other) || strings.HasSuffix(other, "/"+scope)
		})
	})
}

func without(scopes, others []string) []string {
	return slices.DeleteFunc(slices.Clone(scopes), func(s string) bool {
		return s == offlineAccess || slices.Contains(others, s)
	})
}

// scopesFor chooses the scopes to ask for. earlier are those of the sign-in that is replaced.
func (v *serverInfo) scopesFor(r Request, earlier []string) []string {
	switch {
	case r.Scopes != nil:
		return union(r.Scopes, r.More)
	case r.Write:
		return union(r.Listed, earlier, v.scopes(true), r.More)
	case r.Listed != nil && r.More == nil:
		return union(r.Listed)
	case r.Listed != nil || len(earlier) > 0:
		return union(r.Listed, earlier, r.More)
	case r.More != nil:
		return union(v.scopes(false), r.More)
	}
	return union(v.scopes(false), v.neutralScopes())
}

// authorizationPage returns the address at which the user signs in.
func (v *serverInfo) authorizationPage(in *session, redirect, state, verifier string) (string, error) {
	config := oauth2.Config{
		ClientID: in.Client.ID, RedirectURL: redirect, Scopes: in.Asked,
		Endpoint: oauth2.Endpoint{AuthURL: v.issuer.AuthorizationEndpoint},
	}
	params := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	if !slices.Contains(v.issuer.ScopesSupported, offlineAccess) {
		params = append(params, oauth2.AccessTypeOffline) // It is Google's, and others ignore it.
	} else if len(in.Asked) > 0 { // Alone, it would take the place of the issuer's default scopes.
		config.Scopes = union(in.Asked, []string{offlineAccess})
	}
	if v.isGoogle() {
		params = append(params, oauth2.ApprovalForce)
	}
	if !in.ResourceInScopes {
		params = append(params, oauth2.SetAuthURLParam("resource", in.Resource))
	}
	if in.Audience != "" {
		params = append(params, oauth2.SetAuthURLParam("audience", in.Audience))
	}
	page, err := url.Parse(config.AuthCodeURL(state, params...))
	if err != nil {
		return "", err
	}
	page.RawQuery = page.Query().Encode() // The issuer's own parameters are outside text.
	return page.String(), nil
}

// authorize runs the authorization code flow, and puts the tokens in the session.
func (s *Store) authorize(ctx context.Context, r Request, v *serverInfo, in *session, user User) error {
	c := &in.Client
	if err := v.checkPKCE(*c); err != nil {
		return err
	}
	if len(in.Asked) == 0 && (v.isEntra() || v.isGoogle()) { // They would say so only in the browser.
		return fault.Usage.Errorf("the issuer %s needs a scope, and the server names none to read with", in.Issuer).
			Hint("pass --scope SCOPE, or --write for all that the server lists")
	}
	host, port := cmp.Or(r.CallbackHost, c.Host), cmp.Or(r.Port, c.Port)
	redirect, err := listen(cmp.Or(host, loopback), port)
	if err != nil && r.Port == 0 && c.Dynamic { // It is registered again, with the new port.
		redirect, err = listen(cmp.Or(host, loopback), 0)
	}
	if err != nil && port != 0 {
		return fault.Failed.Errorf("the sign-in's port %d is in use or not allowed: %w", port, err).
			Hint("stop the program that has it, or pass another that the issuer accepts with --port")
	}
	if err != nil {
		return fault.Failed.Errorf("cannot listen for the browser: %w", err)
	}
	defer redirect.close()
	if c.ID == "" || c.Dynamic && (c.Port != redirect.port || c.Host != host) {
		*c, err = s.register(ctx, v.issuer, redirect.url)
		if err != nil {
			return err
		}
	}
	c.Host, c.Port = host, port // A port that nobody chose or registered is not held to.
	if c.Dynamic {
		c.Port = redirect.port
	}

	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	page, err := v.authorizationPage(in, redirect.url, state, verifier)
	if err != nil {
		return err
	}
	timeout := cmp.Or(r.Timeout, DefaultTimeout)
	waiting, cancel := context.WithTimeoutCause(ctx, timeout,
		fault.Failed.Errorf("the sign-in was not finished within %s", timeout).Hint("run this again"))
	defer cancel()
	answer, err := redirect.await(waiting, s.env, user, page, state, v.checkAnswer)
	if err != nil {
		return err
	}
	return s.exchange(ctx, in, url.Values{
		"grant_type": {"authorization_code"}, "code": {answer.Get("code")},
		"code_verifier": {verifier}, "redirect_uri": {redirect.url},
	})
}

var errDeclined = errors.New("the sign-in was declined")

// checkAnswer checks a redirect. It checks the issuer first, because an error from
// another issuer must not be shown as this one's.
func (v *serverInfo) checkAnswer(answer url.Values) error {
	switch iss, problem := answer["iss"], answer.Get("error"); {
	case iss == nil && v.issuer.AuthorizationResponseIssParameterSupported:
		return untrusted("the answer names no issuer, though %s promises to", v.issuer.Issuer)
	case iss != nil && (len(iss) != 1 || !v.isIssuer(iss[0])):
		return untrusted("the answer comes from the issuer %.200q, not from %s",
			strings.Join(iss, " "), v.issuer.Issuer)
	case problem == "access_denied":
		return fault.Failed.Errorf("%w%s", errDeclined, quoteWords(answer.Get("error_description"))).
			Hint("nothing was changed; run this again to sign in")
	case problem == "invalid_scope":
		return fault.Failed.Errorf("the issuer refuses the scopes%s", quoteWords(answer.Get("error_description"))).
			Hint("ask the server's operator which it needs, and pass each with --scope")
	case problem != "" || answer.Get("code") == "":
		return fault.Failed.Errorf("the issuer gave no code%s", quoteWords(problem, answer.Get("error_description"))).
			Hint("run this again, then tell the server's operator")
	}
	return nil
}

// quoteWords quotes an issuer's words after a colon, if there are any.
func quoteWords(words ...string) string {
	if text := strings.TrimSpace(strings.Join(words, " ")); text != "" {
		return fmt.Sprintf(": %.300q", text)
	}
	return ""
}

// LoginCommand returns the command that signs in to a server.
func LoginCommand(name string) string { return "ccp mcp login " + wordOr(name, "NAME") }
