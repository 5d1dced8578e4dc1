package signin

import (
	"net/netip"
	"net/url"
	"path"
	"strings"

	"golang.org/x/net/idna"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
)

func parseWeb(address string) (*url.URL, bool) {
	u, err := url.Parse(address)
	return u, err == nil && u.Hostname() != "" && u.User == nil && u.Fragment == "" && (u.Scheme == "https" || u.Scheme == "http")
}

// parseEndpoint takes the URL of a server that may be sent a token.
func parseEndpoint(address string) (*url.URL, error) {
	u, ok := parseWeb(address)
	switch {
	case !ok:
		return nil, fault.Usage.Errorf("the server's URL is not an http or https URL, or holds a password or a fragment").
			Hint("give it as https://HOST/PATH")
	case u.Scheme == "http" && !httpx.IsLoopback(u):
		return nil, fault.Refused.Errorf("a token would go to %s unencrypted", httpx.Origin(u)).Hint("use the server's https URL")
	}
	return u, nil
}

// checkNamed judges an address that a server or its issuer wants ccp or the
// browser to visit. Only a server on this machine may name this machine.
func checkNamed(server *url.URL, what, address string) error {
	u, ok := parseWeb(address)
	switch {
	case ok && httpx.IsLoopback(server) && httpx.IsLoopback(u):
		return nil
	case !ok || u.Scheme != "https":
		return untrusted("%s gives %.200q as its %s, which is not a plain https URL", httpx.Origin(server), address, what)
	case isLocal(u):
		return untrusted("%s gives %s as its %s, which is on this machine or its link", httpx.Origin(server), httpx.Origin(u), what)
	}
	return nil
}

// isLocal includes the spellings of an IP address that only browsers and
// resolvers understand, such as 127.1 and 0x7f000001.
func isLocal(u *url.URL) bool {
	name, _ := idna.Lookup.ToASCII(u.Hostname()) // as far as it gets
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if ip, err := netip.ParseAddr(name); err == nil {
		return !ip.Unmap().IsGlobalUnicast()
	}
	last := name[strings.LastIndex(name, ".")+1:]
	return last == "localhost" || strings.HasPrefix(last, "0x") || strings.Trim(last, "0123456789") == ""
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
