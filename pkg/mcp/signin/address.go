package signin

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
)

func parseWeb(address string) (*url.URL, bool) {
	u, err := httpx.ParseURL("the address", address)
	return u, err == nil && u.Fragment == ""
}

// parseEndpoint takes the URL of a server that may be sent a token.
func parseEndpoint(address string) (*url.URL, error) {
	u, err := httpx.ParseSecureURL("the server's URL", address)
	if err == nil && u.Fragment != "" {
		return nil, fault.Usage.Errorf("the server's URL holds a fragment").Hint("leave out the # and what follows it")
	}
	return u, err
}

// checkNamed judges an address that a server or its issuer wants ccp or the
// browser to visit. Only a server on this machine may name this machine.
func checkNamed(server *url.URL, what, address string) error {
	u, ok := parseWeb(address)
	switch {
	case ok && httpx.IsLoopback(server) && httpx.IsLoopback(u):
		return nil
	case !ok || u.Scheme != "https":
		return untrusted("%s gives %.200q as its %s, which is not a plain https URL",
			httpx.Origin(server), address, what)
	case httpx.MayBeLocal(u):
		return untrusted("%s gives %s as its %s, which may be on this machine or its link",
			httpx.Origin(server), httpx.Origin(u), what)
	}
	return nil
}

// covers reports whether resource is the endpoint, or a folder above it on the same origin.
func covers(resource string, endpoint *url.URL) bool {
	r, ok := parseWeb(resource)
	if !ok || httpx.Origin(r) != httpx.Origin(endpoint) || r.RawQuery != "" && r.RawQuery != endpoint.RawQuery {
		return false
	}
	return strings.HasPrefix(path.Clean("/"+endpoint.Path)+"/", strings.TrimSuffix(r.Path, "/")+"/")
}

func sameResource(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

func untrusted(format string, args ...any) error {
	return fault.Refused.Errorf(format, args...).Hint("check the server's URL, then tell its operator")
}

func sameOrigin(address string, others ...string) bool {
	u, ok := parseWeb(address)
	return ok && !slices.ContainsFunc(others, func(other string) bool {
		o, ok := parseWeb(other)
		return !ok || httpx.Origin(o) != httpx.Origin(u)
	})
}
