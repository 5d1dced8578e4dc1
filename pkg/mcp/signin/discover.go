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
	foundAt   string // where the issuer's metadata was, if that is not the issuer
}

// Discover finds out whether a server wants OAuth, a static token or nothing. It
// sends no credential and registers nothing.
func Discover(ctx context.Context, transport http.RoundTripper, address string) (Kind, error) {
	v, err := discover(ctx, transport, Request{URL: address})
	if err != nil {
		return "", err
	}
	return v.kind, nil
}

// discover refuses a server whose resource is not the advertised one, if one is given.
func discover(ctx context.Context, transport http.RoundTripper, r Request) (*serverInfo, error) {
	address, advertised := r.URL, r.Resource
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
	switch err := v.findIssuer(ctx, transport, r.Issuer); {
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
	for _, place := range slices.Compact(append(places, root)) {
		var doc oauthex.ProtectedResourceMetadata
		found, err := readMetadata(ctx, transport, place, &doc)
		switch {
		case err != nil:
			return false, err
		case !found || doc.Resource == "":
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

// readMetadata reports whether a place holds JSON that fits doc.
func readMetadata(ctx context.Context, transport http.RoundTripper, place string, doc any) (bool, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, place, nil)
	if err != nil {
		return false, err
	}
	req.Header.Set("Accept", "application/json")
	client := httpx.New(httpx.Options{Transport: transport, SameOriginRedirects: true})
	reply, err := httpx.Fetch(client, req, maxMetadata)
	switch {
	case err != nil:
		return false, err
	case reply.Status >= 500:
		return false, failing(req.URL, reply.Status)
	}
	return reply.Status == http.StatusOK && json.Unmarshal(reply.Body, doc) == nil, nil
}

// An outageRecorder keeps the failure that a library would turn into plain text, so
// that an issuer that is down is not reported as untrustworthy.
type outageRecorder struct {
	next http.RoundTripper
	err  error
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
	}
	return resp, err
}
