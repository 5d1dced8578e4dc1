package signin

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
)

// How a client proves itself at the token endpoint.
const (
	public      = "none"
	secretBasic = "client_secret_basic"
	secretPost  = "client_secret_post"
)

// A client is ccp as one issuer knows it.
type client struct {
	ID      string    `json:"id"`
	Secret  string    `json:"secret,omitempty"`
	Method  string    `json:"method"`
	Port    int       `json:"port,omitempty"` // of the callback, since many issuers match it exactly
	Host    string    `json:"host,omitempty"` // of the callback, if one was chosen
	Dynamic bool      `json:"dynamic,omitempty"`
	Expires time.Time `json:"expires,omitzero"`
}

// byHand reports whether a person registered c at the issuer.
func (c client) byHand() bool {
	return c.ID != "" && !c.Dynamic && !strings.HasPrefix(c.ID, "https://")
}

// clientKey is what a client is remembered under. Metadata that only claims an
// issuer's name must not be shown that issuer's client.
func (in *session) clientKey() string { return cmp.Or(in.FoundAt, in.Issuer) }

// knownClient returns the client that was given, or is stored for the earlier sign-in
// or the issuer. Its ID is empty if ccp has to register.
func (s *Store) knownClient(
	ctx context.Context, r Request, issuer *oauthex.AuthServerMeta, in, earlier *session,
) client {
	switch {
	case r.ClientID != "" && !r.ClientSecret.IsZero():
		return client{ID: r.ClientID, Secret: r.ClientSecret.Reveal(), Method: secretMethod(issuer)}
	case r.ClientID != "":
		return client{ID: r.ClientID, Method: public}
	case r.ClientMetadataURL != "" && issuer.ClientIDMetadataDocumentSupported:
		return client{ID: r.ClientMetadataURL, Method: public}
	case earlier.clientKey() == in.clientKey() && !earlier.Client.Dynamic:
		return earlier.Client
	case in.ResourceInScopes: // Another server's client would get this one a token for any scope that it names.
		return client{}
	}
	for _, dynamic := range []bool{true, false} {
		var c client
		status, err := s.unseal(ctx, s.clientFile(in, dynamic), &c)
		expiring := !c.Expires.IsZero() && time.Until(c.Expires) < 24*time.Hour
		if err == nil && status.Issuer == issuer.Issuer && c.Dynamic == dynamic && !expiring {
			return c
		}
	}
	return client{}
}

// clientFile is where a client is remembered. ccp registers one for each name, so that
// revoking one sign-in cannot end another.
func (s *Store) clientFile(in *session, dynamic bool) string {
	if dynamic {
		return s.file("client", in.clientKey()+" "+in.Name)
	}
	return s.file("client", in.clientKey())
}

// forgetClient makes the next login register again, after a failure that may mean
// that the issuer has dropped the client. It would say so only in the browser.
func (s *Store) forgetClient(in *session) {
	if in.Client.Dynamic {
		_ = os.Remove(s.clientFile(in, true))
	}
}

func secretMethod(issuer *oauthex.AuthServerMeta) string {
	offered := issuer.TokenEndpointAuthMethodsSupported
	if slices.Contains(offered, secretPost) && !slices.Contains(offered, secretBasic) {
		return secretPost
	}
	return secretBasic
}

func (s *Store) register(ctx context.Context, issuer *oauthex.AuthServerMeta, redirect string) (client, error) {
	const hint = "ask the server's operator for a client id, and pass it with --client-id"
	if issuer.RegistrationEndpoint == "" {
		return client{}, fault.Usage.Errorf("the issuer %s does not let clients register themselves", issuer.Issuer).
			Hint(hint)
	}
	method := public
	if offered := issuer.TokenEndpointAuthMethodsSupported; len(offered) > 0 && !slices.Contains(offered, public) {
		method = secretMethod(issuer)
	}
	grantTypes := []string{"authorization_code"}
	if offered := issuer.GrantTypesSupported; len(offered) == 0 || slices.Contains(offered, "refresh_token") {
		grantTypes = append(grantTypes, "refresh_token")
	}
	outages := recordOutages(s.transport)
	reply, err := oauthex.RegisterClient(ctx, issuer.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "ccp", ApplicationType: "native", RedirectURIs: []string{redirect},
		GrantTypes: grantTypes, ResponseTypes: []string{"code"}, TokenEndpointAuthMethod: method,
	}, httpx.New(httpx.Options{Transport: outages}))
	if refusal, ok := errors.AsType[*oauthex.ClientRegistrationError](err); ok {
		return client{}, fault.Failed.Errorf("the issuer %s refuses to register ccp: %.100s %.300s",
			issuer.Issuer, refusal.ErrorCode, refusal.ErrorDescription).Hint(hint)
	}
	if err != nil { // Its text quotes the reply, which may hold a secret.
		failure := fault.Failed.Errorf("the issuer %s did not register ccp", issuer.Issuer).Hint(hint)
		return client{}, cmp.Or[error](outages.err, failure)
	}
	c := client{ID: reply.ClientID, Method: public, Dynamic: true}
	if reply.ClientSecret != "" && reply.TokenEndpointAuthMethod != public {
		c.Secret, c.Expires = reply.ClientSecret, reply.ClientSecretExpiresAt
		c.Method = cmp.Or(reply.TokenEndpointAuthMethod, secretMethod(issuer))
	}
	return c, nil
}
