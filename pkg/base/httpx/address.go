package httpx

import (
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"ccp/pkg/base/fault"
)

// ErrUserInfo marks a URL with a credential before its host.
var ErrUserInfo = errors.New("holds a user name or password")

// ParseURL reads an http or https URL that has a host, a usable port and no user
// name or password. Its errors call the URL what, and quote at most its origin.
func ParseURL(what, text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, fault.Usage.Errorf("%s is not an http or https URL", what).Hint("give it as https://HOST/PATH")
	case u.User != nil:
		return nil, fault.Usage.Errorf("%s %w", what, ErrUserInfo).Hint("leave the credential out of the URL")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return nil, fault.Usage.Errorf("%s has a port that is not between 1 and 65535", what).Hint("correct the port")
	}
	return u, nil
}

// ParseSecureURL is [ParseURL] for an address that is trusted or sent a
// credential. It also refuses plain http, unless that stays on this machine.
func ParseSecureURL(what, text string) (*url.URL, error) {
	u, err := ParseURL(what, text)
	if err == nil && u.Scheme == "http" && !IsLoopback(u) {
		return nil, fault.Refused.Errorf("%s needs https: %s is unencrypted and not on loopback", what, Origin(u)).
			Hint("use its https URL")
	}
	return u, err
}

// Origin returns u's scheme, host and port in one spelling. It holds nothing
// secret, unlike the rest of a URL.
func Origin(u *url.URL) string {
	name := strings.ToLower(u.Host)
	switch u.Scheme {
	case "http":
		name = strings.TrimSuffix(name, ":80")
	case "https":
		name = strings.TrimSuffix(name, ":443")
	}
	return u.Scheme + "://" + name
}

// IsLoopback reports whether u surely names this machine.
func IsLoopback(u *url.URL) bool {
	addr, err := netip.ParseAddr(u.Hostname())
	return strings.EqualFold(u.Hostname(), "localhost") || err == nil && addr.IsLoopback()
}

// loopbackNames are the names that hosts files give to this machine.
var loopbackNames = []string{
	"localhost.localdomain", "localhost4", "localhost4.localdomain4",
	"localhost6", "localhost6.localdomain6", "ip6-localhost", "ip6-loopback",
}

// MayBeLocal reports whether some program could take u for this machine or its
// link. Browsers and agents read more spellings than Go does, such as 127.1,
// 0x7f000001 and full-width digits, so every unusual host counts.
func MayBeLocal(u *url.URL) bool {
	name := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if addr, err := netip.ParseAddr(name); err == nil {
		return !addr.WithZone("").Unmap().IsGlobalUnicast()
	}
	labels := strings.Split(name, ".")
	last := labels[len(labels)-1]
	unusual := strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789._-") != "" || slices.Contains(labels, "")
	number := strings.HasPrefix(last, "0x") || strings.Trim(last, "0123456789") == ""
	return unusual || number || last == "localhost" || slices.Contains(loopbackNames, name)
}
