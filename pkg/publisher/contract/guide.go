// Package contract is the publisher's contract: which guides and manifests ccp
// trusts, and what the exchange of a code for tokens looks like. It does no
// I/O; callers bring the bytes.
//
// An install calls [ParseGuide], [ParseManifest], [ParseCode],
// [Manifest.ClaimBody] and [ParseClaim], in that order. Every error carries
// its exit code, and none holds a code or a token.
package contract

import (
	"net/url"
	"strings"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/httpx"
)

// What the contract fixes.
const (
	Origin          = "https://company-cloudflare-agent-mcp-guide.pages.dev"
	ManifestPath    = "/.well-known/mcp-install.json"
	ClaimPath       = "/agent/claim"
	ContractVersion = "7.0.0"
	Release         = "0.11.0"

	TokenLifetime = 90 * 24 * time.Hour
	CodeLifetime  = 30 * time.Minute

	schemaVersion = "4.0.0"
)

// The most bytes that ccp reads of each document.
const (
	MaxManifest   = 1 << 20
	MaxClaimReply = 16 << 10
)

// A Guide is a place that ccp trusts to serve a manifest. The zero value is
// the contract's own origin.
type Guide struct {
	loopback string // the origin, if it is a development guide
}

// ParseGuide accepts the contract's origin, which "" also stands for, or an
// http guide on localhost, 127.0.0.1 or [::1]. Either may end in a slash and
// in #install. Text that is no URL is a usage error, and any other URL is
// refused. An error repeats nothing of raw but its origin, since people paste
// codes into the rest.
func ParseGuide(raw string) (Guide, error) {
	raw = strings.TrimFunc(raw, isPadding)
	if raw == "" {
		return Guide{}, nil
	}
	const hint = "use " + Origin + "/#install, or http://127.0.0.1:PORT for a development publisher"
	const codeHint = "an access code goes to the prompt, standard input or CCP_ACCESS_CODE, never on the command line"

	u, err := url.Parse(raw)
	if err != nil || u.Scheme == "" || !strings.Contains(raw, "://") {
		return Guide{}, fault.Usage.Errorf("the guide's address is not a URL").Hint(hint).Hint(codeHint)
	}
	origin := u.Scheme + "://" + strings.ToLower(u.Host)
	_, unusable := httpx.ParseURL("the guide's address", raw)
	var g Guide
	switch {
	case u.User != nil:
		return Guide{}, fault.Refused.Errorf("the guide's URL holds user info, which the contract forbids").Hint(hint)
	case u.RawQuery != "" || u.ForceQuery || (u.Fragment != "" && u.EscapedFragment() != "install"):
		return Guide{}, fault.Refused.Errorf("the guide's URL holds parameters; only #install may follow the origin").
			Hint(codeHint)
	case u.Scheme == "http" && isDevelopmentHost(u.Hostname()) && unusable == nil:
		g.loopback = origin
	case strings.TrimSuffix(origin, ":443") != Origin:
		return Guide{}, fault.Refused.Errorf("%s is not a trusted guide origin", quote(origin)).Hint(hint)
	}
	if u.Path != "" && u.EscapedPath() != "/" {
		return Guide{}, fault.Refused.Errorf("the guide's URL has a path").Hint("use %s/#install", g.Origin())
	}
	return g, nil
}

// Origin returns the guide's scheme, host and port, with no trailing slash.
func (g Guide) Origin() string {
	if g.Loopback() {
		return g.loopback
	}
	return Origin
}

// ManifestURL returns where the guide keeps its manifest. A fetch may follow
// redirects only within [Guide.Origin].
func (g Guide) ManifestURL() string { return g.Origin() + ManifestPath }

// Loopback reports whether this is a development guide on this machine.
func (g Guide) Loopback() bool { return g.loopback != "" }
