package mcpconn

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/secret"
)

// challengeKey is where some servers put a challenge: in a result, with HTTP 200.
const challengeKey = "mcp/www_authenticate"

// An Authorizer supplies a bearer token that may change. Its errors tell the
// user what to do. Any goroutine may call it.
type Authorizer interface {
	// Token returns the token to send now, or none.
	Token(ctx context.Context) secret.Value
	// Renew is told that sent was refused, and returns nil if there is another token.
	Renew(ctx context.Context, sent secret.Value, challenge []string) error
	// GiveUp is told that sent was refused, and that no other will be tried.
	GiveUp(sent secret.Value, challenge []string) error
	// Wait returns true once the user has signed in or out, and false if ctx ends.
	Wait(ctx context.Context) bool
	// Secrets returns what has to be redacted.
	Secrets() []secret.Value
}

// opensSession marks the context of a GET that the client cannot do without, as it can without others.
type opensSession struct{}

// authorized sends a target's token, and after an HTTP 401 a renewed one, once.
// That status says that the request was not carried out.
type authorized struct {
	target Target
	next   http.RoundTripper
}

func (a authorized) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		buffer := bytes.NewBuffer(make([]byte, 0, max(req.ContentLength, 0)+bytes.MinRead))
		_, err := buffer.ReadFrom(req.Body)
		_ = req.Body.Close()
		if err != nil {
			return nil, err
		}
		body = buffer.Bytes()
	}
	auth := a.target.Auth
	for renewed := false; ; renewed = true {
		try, token := req.Clone(req.Context()), auth.Token(req.Context())
		if len(body) > 0 {
			try.Body = io.NopCloser(bytes.NewReader(body))
		}
		if !token.IsZero() {
			try.Header.Set("Authorization", "Bearer "+token.Reveal())
		}
		resp, err := a.next.RoundTrip(try)
		if err != nil {
			return nil, err
		}
		resp.Request = try
		challenge := resp.Header.Values("WWW-Authenticate")
		lacksScope := resp.StatusCode == http.StatusForbidden &&
			strings.Contains(strings.Join(challenge, " "), "insufficient_scope")
		needed := req.Method == http.MethodPost || req.Context().Value(opensSession{}) != nil
		if !needed || resp.StatusCode != http.StatusUnauthorized && !lacksScope {
			return resp, nil
		}
		_ = resp.Body.Close()
		if renewed || lacksScope {
			err = auth.GiveUp(token, challenge)
		} else {
			err = auth.Renew(req.Context(), token, challenge)
		}
		if err != nil {
			return nil, a.target.unauthorized(resp.StatusCode, challenge, err)
		}
	}
}

func sentToken(req *http.Request) secret.Value {
	return secret.New(strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer "))
}

// unauthorized makes an Authorizer's advice the failure of the Auth stage.
func (t Target) unauthorized(status int, challenge []string, advice error) *fault.Error {
	failure := t.fail(&Error{Stage: Auth, Status: status, Challenge: challenge}, "%v", advice)
	return fault.CodeOf(advice).Wrap(failure).Fix(fault.Remedies(advice)...)
}
