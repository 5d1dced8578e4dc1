package signin

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
	"ccp/pkg/mcp/mcpconn"
)

const maxMetadata = 1 << 20

// A serverInfo is what an MCP server tells a client that has no token.
type serverInfo struct {
	url       *url.URL
	kind      Kind
	challenge map[string]string
	tools     []*mcp.Tool
	resource  oauthex.ProtectedResourceMetadata
	issuer    *oauthex.AuthServerMeta
}

// Discover finds out whether a server wants OAuth, a static token or nothing. It
// sends no credential and registers nothing.
func Discover(ctx context.Context, transport http.RoundTripper, address string) (Kind, error) {
	v, err := discover(ctx, transport, address, "")
	if err != nil {
		return "", err
	}
	return v.kind, nil
}

// discover refuses a server whose resource is not the advertised one, if one is given.
func discover(ctx context.Context, transport http.RoundTripper, address, advertised string) (*serverInfo, error) {
	endpoint, err := parseEndpoint(address)
	if err != nil {
		return nil, err
	}
	if advertised != "" && !covers(advertised, endpoint) {
		return nil, untrusted("the catalog's resource %.200q does not cover the server at %s",
			advertised, httpx.Origin(endpoint))
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	v := &serverInfo{url: endpoint, kind: None}
	if err := v.listWithoutToken(ctx, transport, address); err != nil {
		return nil, err
	}
	// A list of tools proves nothing: some servers ask for a token only in a call.
	open := v.kind == None && advertised == "" && len(toolScopes(v.tools, true)) == 0
	found, err := v.findResource(ctx, transport, advertised)
	switch {
	case open && !found:
		return v, nil
	case err != nil:
		return nil, err
	case found && advertised != "" && !sameResource(advertised, v.resource.Resource):
		return nil, untrusted("the catalog says that the resource is %q, and the server says %q",
			advertised, v.resource.Resource)
	case !found: // Before 2025-06-18 a server was its own issuer.
		v.resource = oauthex.ProtectedResourceMetadata{
			Resource:             httpx.Origin(endpoint) + endpoint.EscapedPath(),
			AuthorizationServers: []string{httpx.Origin(endpoint)},
		}
	}
	switch err := v.findIssuer(ctx, transport); {
	case err != nil && (found || fault.CodeOf(err) != fault.Failed):
		return nil, err
	case err != nil:
		v.kind = Token
	default:
		v.kind = OAuth
	}
	return v, nil
}

// listWithoutToken lists the tools without a token, and keeps the challenge if that is refused.
func (v *serverInfo) listWithoutToken(ctx context.Context, transport http.RoundTripper, address string) error {
	conn, err := mcpconn.Dialer{Transport: transport}.Open(ctx, mcpconn.Target{URL: address})
	if err == nil {
		defer conn.Close()
		v.tools, err = conn.Tools(ctx)
	}
	e, ok := errors.AsType[*mcpconn.Error](err)
	switch {
	case ok && e.Stage == mcpconn.Auth:
		v.kind, v.challenge = Token, bearerParams(e.Challenge)
	case !ok || e.Stage != mcpconn.Tool: // A server need not have tools.
		return err
	}
	return nil
}

func bearerParams(headers []string) map[string]string {
	challenges, _ := oauthex.ParseWWWAuthenticate(headers) // A broken header counts as no challenge.
	for _, c := range challenges {
		if c.Scheme == "bearer" {
			return c.Params
		}
	}
	return nil
}

// findResource reads the protected resource metadata, and reports whether it names
// an issuer. The SDK's reader accepts no resource but the endpoint itself.
func (v *serverInfo) findResource(ctx context.Context, transport http.RoundTripper, advertised string) (bool, error) {
	root := httpx.Origin(v.url) + "/.well-known/oauth-protected-resource"
	var places []string
	if named := v.challenge["resource_metadata"]; named != "" {
		if err := checkNamed(v.url, "resource metadata", named); err != nil {
			return false, err
		}
		places = append(places, named)
	}
	places = append(places, root+strings.TrimSuffix(v.url.EscapedPath(), "/"))
	if u, ok := parseWeb(advertised); ok {
		places = append(places, root+strings.TrimSuffix(u.EscapedPath(), "/"))
	}
	client := httpx.New(httpx.Options{Transport: transport, SameOriginRedirects: true})
	for _, place := range slices.Compact(append(places, root)) {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, place, nil)
		if err != nil {
			return false, err
		}
		req.Header.Set("Accept", "application/json")
		reply, err := httpx.Fetch(client, req, maxMetadata)
		var doc oauthex.ProtectedResourceMetadata
		switch {
		case err != nil:
			return false, err
		case reply.Status >= 500:
			return false, failing(req.URL, reply.Status)
		case reply.Status != http.StatusOK || json.Unmarshal(reply.Body, &doc) != nil || doc.Resource == "":
			continue
		case !covers(doc.Resource, v.url):
			return false, untrusted("the server at %s asks for a token for another resource, %.200q",
				httpx.Origin(v.url), doc.Resource)
		}
		v.resource = doc
		return len(doc.AuthorizationServers) > 0, nil
	}
	return false, nil
}

func failing(u *url.URL, status int) error {
	return fault.Unreachable.Errorf("%s is failing or overloaded (HTTP %d)", httpx.Origin(u), status).
		Hint("try again, then ask its operator")
}

func (v *serverInfo) findIssuer(ctx context.Context, transport http.RoundTripper) error {
	issuer := v.resource.AuthorizationServers[0]
	if err := checkNamed(v.url, "issuer", issuer); err != nil {
		return err
	}
	outages := recordOutages(transport)
	client := httpx.New(httpx.Options{Transport: outages, SameOriginRedirects: true})
	meta, err := auth.GetAuthServerMetadata(ctx, issuer, client)
	switch {
	case outages.err != nil:
		return outages.err
	case err != nil && outages.sawJSON:
		return untrusted("the metadata of the issuer %s is refused: %.400v", issuer, err)
	case meta == nil:
		return fault.Failed.Errorf("the issuer %s publishes no OAuth metadata", issuer).
			Hint("tell the server's operator")
	case !slices.Contains(meta.CodeChallengeMethodsSupported, "S256"):
		return untrusted("the issuer %s does not offer PKCE with S256, so a stolen code could be redeemed", issuer)
	}
	v.issuer = meta
	err = errors.Join(checkNamed(v.url, "authorization endpoint", meta.AuthorizationEndpoint),
		checkNamed(v.url, "token endpoint", meta.TokenEndpoint))
	for _, optional := range []string{meta.RegistrationEndpoint, meta.RevocationEndpoint} {
		if err == nil && optional != "" {
			err = checkNamed(v.url, "registration or revocation endpoint", optional)
		}
	}
	return err
}

// An outageRecorder keeps the failure that a library would turn into plain text, so
// that an issuer that is down is not reported as untrustworthy.
type outageRecorder struct {
	next    http.RoundTripper
	err     error
	sawJSON bool // in the last response
}

func recordOutages(transport http.RoundTripper) *outageRecorder {
	return &outageRecorder{next: httpx.New(httpx.Options{Transport: transport}).Transport}
}

func (o *outageRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := o.next.RoundTrip(req)
	switch {
	case err != nil:
		o.err = httpx.Explain(req.URL, err)
	case resp.StatusCode >= 500:
		o.err = failing(req.URL, resp.StatusCode)
	default:
		o.sawJSON = strings.HasPrefix(resp.Header.Get("Content-Type"), "application/json")
	}
	return resp, err
}
