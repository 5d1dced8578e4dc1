package signin

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/base/secret"
)

// finalErrors are the OAuth error codes after which asking again cannot help.
var finalErrors = []string{
	"invalid_grant", "invalid_client", "unauthorized_client", "invalid_target", "invalid_scope",
	"bad_refresh_token", "invalid_refresh_token", "token_revoked", // GitHub's and Slack's
}

// notBearer are the token types that need a proof with each request. Any other is sent
// as a bearer token, as Slack wants for its type "user".
var notBearer = []string{"dpop", "mac", "n_a"}

// errRejected marks a refusal with one of finalErrors, which an outage is not.
var errRejected = errors.New("the issuer refuses")

// exchange sends one token request, once, and puts its result in the session.
func (s *Store) exchange(ctx context.Context, in *session, form url.Values) error {
	if in.ResourceInScopes {
		form.Set("scope", strings.Join(union(in.Asked, []string{offlineAccess}), " "))
	} else {
		form.Set("resource", in.Resource)
	}
	// This is the library's one request that takes any grant_type with any
	// parameter. Its own refresh leaves out the resource.
	config := clientcredentials.Config{
		ClientID: in.Client.ID, ClientSecret: in.Client.Secret, TokenURL: in.TokenURL,
		EndpointParams: form, AuthStyle: oauth2.AuthStyleInParams,
	}
	if in.Client.Method == secretBasic {
		config.AuthStyle = oauth2.AuthStyleInHeader
	}
	outages := recordOutages(s.transport)
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, httpx.New(httpx.Options{Transport: outages})))
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case outages.err != nil:
		return outages.err
	case refused && slices.Contains(finalErrors, refusal.ErrorCode):
		return fault.Failed.Errorf("%w%s", errRejected, in.quote(refusal, form))
	case refused:
		return fault.Failed.Errorf("the issuer gave no token (HTTP %d)%s",
			refusal.Response.StatusCode, in.quote(refusal, form))
	case err != nil || !sendable(token.AccessToken) || slices.Contains(notBearer, strings.ToLower(token.TokenType)):
		return fault.Failed.Errorf("the answer of the issuer %s holds no bearer token", in.Issuer).
			Hint("try again, then tell the server's operator")
	}
	in.Access, in.Refresh = token.AccessToken, cmp.Or(token.RefreshToken, in.Refresh)
	in.CanRefresh, in.Expires, in.RenewAt = in.Refresh != "", token.Expiry.UTC(), time.Time{}
	if !token.Expiry.IsZero() {
		in.RenewAt = in.Expires.Add(-min(time.Minute, time.Until(token.Expiry)/4))
	}
	if scope, _ := token.Extra("scope").(string); scope != "" {
		in.Scopes = grantedScopes(scope, in.Asked)
	} else if in.Scopes == nil {
		in.Scopes = in.Asked
	}
	return in.checkAudience()
}

// quote gives an issuer's error without what it may have echoed.
func (in *session) quote(refusal *oauth2.RetrieveError, form url.Values) string {
	sent := append(in.secrets(), secret.New(form.Get("code")), secret.New(form.Get("code_verifier")))
	return quoteWords(secret.Redact(refusal.ErrorCode+" "+refusal.ErrorDescription, sent...))
}

func (in *session) secrets() []secret.Value {
	return []secret.Value{secret.New(in.Access), secret.New(in.Refresh), secret.New(in.Client.Secret)}
}

// checkAudience keeps from this server a token that plainly names another, where it could
// use it. Only a JWT shows its audience, and one that is no web address is the server's to judge.
func (in *session) checkAudience() error {
	parts := strings.Split(in.Access, ".")
	if len(parts) != 3 {
		return nil
	}
	var claims struct{ Aud json.RawMessage }
	payload, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	_ = json.Unmarshal(payload, &claims) // A token that is no JWT has no claims.
	if claims.Aud == nil {
		return nil
	}
	audiences := []string{""}
	if json.Unmarshal(claims.Aud, &audiences[0]) != nil {
		_ = json.Unmarshal(claims.Aud, &audiences) // Any other shape names no server.
	}
	endpoint, _ := parseWeb(in.URL) // It was checked at the login.
	mayBeThisServer := func(audience string) bool {
		_, isAddress := parseWeb(audience)
		return !isAddress || covers(audience, endpoint) || sameResource(audience, in.Audience)
	}
	if len(audiences) == 0 || slices.ContainsFunc(audiences, mayBeThisServer) {
		return nil
	}
	refusal := fault.Refused.Errorf("the issuer's token is for the audience %.200q, not for %s",
		strings.Join(audiences, " "), in.Resource)
	// Auth0 names its own userinfo endpoint, and nothing else when no API was asked for.
	apis := slices.DeleteFunc(audiences, func(a string) bool { return strings.HasSuffix(a, "/userinfo") })
	if len(apis) == 0 {
		return refusal.Hint("ask the server's operator for its API's identifier, and pass that with --audience")
	}
	return refusal.Hint("if that is this server's name at the issuer, sign in with --audience %s",
		wordOr(apis[0], "URL"))
}

// refresh replaces the access token stale, unless another process already has.
// A refresh token may work only once, so it is read and spent under the lock,
// and its successor is on disk before anything uses the new access token.
func (s *Store) refresh(ctx context.Context, name, address, stale string) error {
	unlock, err := s.lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	in, err := s.load(ctx, name, address)
	if err != nil || !in.CanRefresh || in.Access != stale && !in.due() {
		return err
	}
	// Find a full or read-only disk while the token is still unspent.
	if err := s.save(in); err != nil {
		return err
	}
	// A cancelled call must not lose the answer.
	form := url.Values{"grant_type": {"refresh_token"}, "refresh_token": {in.Refresh}}
	err = s.exchange(context.WithoutCancel(ctx), in, form)
	if errors.Is(err, errRejected) || err != nil && fault.CodeOf(err) == fault.Refused {
		in.Access, in.Refresh, in.CanRefresh, in.Ended = "", "", false, true
		s.forgetClient(in)
	} else if err != nil {
		return err
	}
	return cmp.Or(s.save(in), err)
}

func (in *session) due() bool {
	return in.CanRefresh && !in.RenewAt.IsZero() && time.Now().After(in.RenewAt)
}
