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
	"ccp/pkg/base/secret"
)

// DefaultTimeout is how long a login waits for the user.
const DefaultTimeout = 5 * time.Minute

// A Request says what to sign in to.
type Request struct {
	Name, URL string
	// Scopes are the ones to ask for. Nil means those of the sign-in that this one
	// replaces, or else the least that the server is known to need.
	Scopes []string
	Write  bool     // with nil Scopes, also ask for those that write
	More   []string // to ask for as well, as a server's refusal named them
	// Resource is what a catalog advertised, if anything. The server must agree.
	Resource string

	ClientID          string // of a client that the issuer already knows
	ClientSecret      secret.Value
	ClientMetadataURL string // used where the issuer takes client ID metadata documents
	Port              int    // of the callback; 0 for any
	Timeout           time.Duration
}

// A Result describes a new sign-in.
type Result struct {
	Status
	Unasked []string `json:"unasked,omitempty"` // scopes that the issuer added
	Missing []string `json:"missing,omitempty"` // scopes that it left out
}

// ErrNoOAuth means that a server offers no OAuth sign-in.
var ErrNoOAuth = errors.New("offers no OAuth sign-in")

// Login signs in with OAuth and stores the tokens. It asks the user once, and a
// login that fails leaves the earlier sign-in as it was.
func (s *Store) Login(ctx context.Context, r Request, user User) (Result, error) {
	v, err := discover(ctx, s.transport, r.URL, r.Resource)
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
		Status: Status{Name: r.Name, URL: r.URL, Kind: OAuth, Issuer: v.issuer.Issuer},
		Asked:  s.scopesFor(ctx, r, v), Resource: v.resource.Resource,
		TokenURL: v.issuer.TokenEndpoint, Revocation: v.issuer.RevocationEndpoint,
		Client: s.knownClient(ctx, r, v.issuer),
	}
	if err := s.authorize(ctx, r, v, in, user); err != nil {
		if !errors.Is(err, errDeclined) {
			s.forgetClient(in)
		}
		s.dropUnusedKey(ctx)
		return Result{}, err
	}
	err = s.withKey(context.WithoutCancel(ctx), r.Name, func() error {
		if err := s.seal(s.clientFile(in.Issuer), Status{Issuer: in.Issuer}, in.Client); err != nil {
			return err
		}
		return s.save(in)
	})
	if err != nil {
		return Result{}, err
	}
	return Result{in.Status, without(in.Scopes, in.Asked), without(in.Asked, in.Scopes)}, nil
}

func without(scopes, others []string) []string {
	return slices.DeleteFunc(slices.Clone(scopes), func(s string) bool {
		return s == offlineAccess || slices.Contains(others, s)
	})
}

func (s *Store) scopesFor(ctx context.Context, r Request, v *serverInfo) []string {
	scopes := r.Scopes
	if scopes == nil {
		earlier, err := s.load(ctx, r.Name, r.URL)
		if err == nil && earlier.Issuer == v.issuer.Issuer {
			scopes = earlier.Asked
		}
		if len(scopes) == 0 || r.Write {
			scopes = union(scopes, v.scopes(r.Write))
		}
	}
	return union(scopes, r.More)
}

// authorize runs the authorization code flow, and puts the tokens in the session.
func (s *Store) authorize(ctx context.Context, r Request, v *serverInfo, in *session, user User) error {
	c := &in.Client
	redirect, err := listen(cmp.Or(r.Port, c.Port))
	if err != nil && r.Port == 0 {
		redirect, err = listen(0)
	}
	if err != nil {
		return fault.Failed.Errorf("cannot listen for the browser: %w", err).Hint("choose another port with --port")
	}
	defer redirect.close()
	if c.ID == "" || c.Dynamic && c.Port != redirect.port {
		*c, err = s.register(ctx, v.issuer, redirect.url)
		if err != nil {
			return err
		}
	}
	c.Port = redirect.port

	scopes := in.Asked
	// Asked for alone, offline_access would take the place of the issuer's default scopes.
	if len(scopes) > 0 && slices.Contains(v.issuer.ScopesSupported, offlineAccess) {
		scopes = union(scopes, []string{offlineAccess})
	}
	state, verifier := rand.Text(), oauth2.GenerateVerifier()
	config := oauth2.Config{
		ClientID: c.ID, RedirectURL: redirect.url, Scopes: scopes,
		Endpoint: oauth2.Endpoint{AuthURL: v.issuer.AuthorizationEndpoint},
	}
	resource := oauth2.SetAuthURLParam("resource", in.Resource)
	page, err := url.Parse(config.AuthCodeURL(state, oauth2.S256ChallengeOption(verifier), resource))
	if err != nil {
		return err
	}
	page.RawQuery = page.Query().Encode() // The issuer's own parameters are outside text.
	timeout := cmp.Or(r.Timeout, DefaultTimeout)
	waiting, cancel := context.WithTimeoutCause(ctx, timeout,
		fault.Failed.Errorf("the sign-in was not finished within %s", timeout).Hint("run this again"))
	defer cancel()
	answer, err := redirect.await(waiting, s.env, user, page.String(), state, v.checkAnswer)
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
	case iss != nil && !slices.Equal(iss, []string{v.issuer.Issuer}):
		return untrusted("the answer comes from the issuer %.200q, not from %s",
			strings.Join(iss, " "), v.issuer.Issuer)
	case problem == "access_denied":
		return fault.Failed.Errorf("%w%s", errDeclined, quoteWords(answer.Get("error_description"))).
			Hint("nothing was changed; run this again to sign in")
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
func LoginCommand(name string) string {
	if !plainWord(name) {
		name = "NAME"
	}
	return "ccp mcp login " + name
}
