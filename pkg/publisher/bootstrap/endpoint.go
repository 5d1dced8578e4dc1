package bootstrap

import (
	"errors"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// A lazyRegexp is compiled on first use.
type lazyRegexp func() *regexp.Regexp

func pattern(expr string) lazyRegexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })
}

var (
	plainName = pattern(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	// Agents read such a host as IPv4: 127.1, 0x7f000001, 2130706433.
	endsInNumber = pattern(`(^|\.)([0-9]+|0x[0-9a-f]*)$`)
)

// checkEndpoint says why g may not send a token to an endpoint that has passed
// the shape check.
func (g Guide) checkEndpoint(endpoint string) error {
	u, err := url.Parse(endpoint)
	switch {
	case err != nil || !hasUsablePort(u):
		return errors.New("has no usable port")
	case !g.Loopback():
		// The shape allows http on loopback alone, so this also demands https.
		return checkRemoteHost(u.Hostname())
	case !isDevelopmentHost(u.Hostname()):
		return errors.New("is not on loopback, as the endpoints of a loopback guide must be")
	}
	return nil
}

// isDevelopmentHost reports whether host is one of the three spellings of
// loopback that the contract allows.
func isDevelopmentHost(host string) bool {
	host = strings.ToLower(host)
	return host == "localhost" || host == "127.0.0.1" || host == "::1"
}

func hasUsablePort(u *url.URL) bool {
	if u.Port() == "" {
		return true
	}
	port, err := strconv.ParseUint(u.Port(), 10, 16)
	return err == nil && port > 0
}

// checkRemoteHost refuses every spelling of this machine. It refuses unusual
// spellings of other hosts too, because ccp and each agent parse the URL for
// themselves and must all reach the same place.
func checkRemoteHost(host string) error {
	host = strings.TrimSuffix(strings.ToLower(host), ".")
	var local bool
	if addr, err := netip.ParseAddr(host); err == nil {
		addr = addr.WithZone("").Unmap()
		local = addr.IsLoopback() || addr.IsUnspecified()
	} else if !plainName().MatchString(host) || endsInNumber().MatchString(host) {
		return errors.New("has a host that is neither a plain ASCII name nor a plain IP address, so it may be loopback")
	}
	switch host {
	case "localhost", "localhost.localdomain", "localhost4", "localhost4.localdomain4",
		"localhost6", "localhost6.localdomain6", "ip6-localhost", "ip6-loopback":
		local = true
	}
	if local || strings.HasSuffix(host, ".localhost") {
		return errors.New("is on loopback, which a production guide may not name")
	}
	return nil
}
