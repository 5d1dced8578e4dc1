package signin

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
)

// anyTenant is the placeholder in the name of Entra's issuer for many tenants.
const anyTenant = "/{tenantid}/"

// findIssuer reads the metadata of the server's issuer. wanted is the issuer that the
// user or the admin named, if any: the metadata must be its own.
func (v *serverInfo) findIssuer(ctx context.Context, transport http.RoundTripper, wanted string) error {
	named := v.resource.AuthorizationServers
	address := named[0]
	if slices.ContainsFunc(named, func(a string) bool { return sameResource(a, wanted) }) {
		address = wanted
	}
	meta, err := v.readIssuer(ctx, transport, address)
	// A server for many tenants names their common issuer, and the user names their own.
	isWanted := err == nil && sameResource(meta.Issuer, wanted)
	if !isWanted && address != wanted && sameOrigin(address, wanted) {
		address = wanted
		meta, err = v.readIssuer(ctx, transport, address)
	}
	if err != nil {
		return err
	}
	// Metadata that claims another's name could send that issuer's code to a token endpoint
	// of its own. It cannot if the name and the endpoints are on the origin that served it.
	consistent := sameResource(meta.Issuer, address) ||
		sameOrigin(address, meta.Issuer, meta.AuthorizationEndpoint, meta.TokenEndpoint)
	switch {
	case sameResource(meta.Issuer, wanted):
	case wanted != "" && !sameResource(address, wanted):
		return fault.Refused.Errorf("the server's issuer is %.200q, not %s", meta.Issuer, wanted).
			Hint("check the server's URL; if it has a new issuer, name that with --issuer")
	case !consistent:
		return fault.Refused.Errorf("the metadata's issuer %.200q does not match issuer %s, where it was found",
			meta.Issuer, address).
			Hint("if both belong to the server's operator, run this again with --issuer %s", wordOr(meta.Issuer, "URL"))
	}
	v.issuer = meta
	if !sameResource(meta.Issuer, address) {
		v.foundAt = address
	}
	err = errors.Join(checkNamed(v.url, "authorization endpoint", meta.AuthorizationEndpoint),
		checkNamed(v.url, "token endpoint", meta.TokenEndpoint))
	for _, optional := range []string{meta.RegistrationEndpoint, meta.RevocationEndpoint} {
		if err == nil && optional != "" {
			err = checkNamed(v.url, "registration or revocation endpoint", optional)
		}
	}
	return err
}

// readIssuer looks where RFC 8414 and OpenID Connect put an issuer's metadata. The
// SDK's reader accepts no issuer but the address itself.
func (v *serverInfo) readIssuer(
	ctx context.Context, transport http.RoundTripper, address string,
) (*oauthex.AuthServerMeta, error) {
	if err := checkNamed(v.url, "issuer", address); err != nil {
		return nil, err
	}
	const oauth, openID = "/.well-known/oauth-authorization-server", "/.well-known/openid-configuration"
	u, _ := parseWeb(address) // It was checked.
	origin, path := httpx.Origin(u), strings.TrimSuffix(u.EscapedPath(), "/")
	places := []string{origin + oauth + path, origin + openID + path, origin + path + openID}
	for _, place := range slices.Compact(places) {
		var meta oauthex.AuthServerMeta
		found, err := readMetadata(ctx, transport, place, &meta)
		if err != nil {
			return nil, err
		}
		if found && meta.Issuer != "" {
			return &meta, nil
		}
	}
	return nil, fault.Failed.Errorf("the issuer %s publishes no OAuth metadata", address).
		Hint("tell the server's operator")
}

// checkPKCE refuses an issuer that may ignore PKCE. Entra and Cognito have it and list no
// method, so the word of whoever registered a client there by hand is enough.
func (v *serverInfo) checkPKCE(c client) error {
	switch methods := v.issuer.CodeChallengeMethodsSupported; {
	case slices.Contains(methods, "S256") || len(methods) == 0 && c.byHand():
		return nil
	case len(methods) == 0:
		return fault.Refused.Errorf("the issuer %s does not say that it has PKCE with S256", v.issuer.Issuer).
			Hint("if it has, as Entra and Cognito do, register a client there and pass it with --client-id")
	}
	return untrusted("the issuer %s does not offer PKCE with S256, so a stolen code could be redeemed", v.issuer.Issuer)
}

// isIssuer reports whether an answer's iss names the issuer. Entra's metadata for many
// tenants has a placeholder where the answer has the user's tenant.
func (v *serverInfo) isIssuer(iss string) bool {
	before, after, shared := strings.Cut(v.issuer.Issuer, anyTenant)
	if !shared {
		return iss == v.issuer.Issuer
	}
	return strings.HasPrefix(iss, before+"/") && strings.HasSuffix(iss, "/"+after)
}

// Entra and Google each have several hosts, so they are known by their endpoints' paths.

// isEntra reports whether the issuer takes the resource from the scopes, and refuses it as a parameter.
func (v *serverInfo) isEntra() bool {
	return strings.HasSuffix(v.issuer.AuthorizationEndpoint, "/oauth2/v2.0/authorize")
}

// isGoogle reports whether the issuer gives a refresh token only when it shows its consent page.
func (v *serverInfo) isGoogle() bool {
	return strings.Contains(v.issuer.AuthorizationEndpoint, "/o/oauth2/")
}
