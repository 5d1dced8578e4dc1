package contract

import (
	"net"
	"net/url"
	"strings"
	"testing"

	"ccp/pkg/base/fault"
)

func TestParseGuideAccepts(t *testing.T) {
	for raw, want := range map[string]string{
		"":                             Origin,
		Origin:                         Origin,
		Origin + "/":                   Origin,
		Origin + "#install":            Origin,
		" " + Origin + "/#install\r\n": Origin,
		Origin + ":443/":               Origin,
		strings.ToUpper(Origin):        Origin,
		"http://localhost":             "http://localhost",
		"http://LOCALHOST:80/":         "http://localhost:80",
		"http://127.0.0.1:8/#install":  "http://127.0.0.1:8",
		"http://[::1]:8000":            "http://[::1]:8000",
	} {
		g, err := ParseGuide(raw)
		if err != nil || g.ManifestURL() != want+"/.well-known/mcp-install.json" || g.Loopback() != (want != Origin) {
			t.Errorf("ParseGuide(%q) = %+v, %v; want %s", raw, g, err, want)
		}
	}
}

func TestParseGuideRefuses(t *testing.T) {
	host := strings.TrimPrefix(Origin, "https://")
	for raw, want := range map[string]string{
		Origin + "/?code=" + aCode:          "parameters",
		Origin + "/?":                       "parameters",
		Origin + "/#install?code=" + aCode:  "parameters",
		Origin + "/#install&a=hunter2":      "parameters",
		Origin + "/#Install":                "parameters",
		"http://localhost/#hunter2":         "parameters",
		"https://example.com/?a=hunter2":    "parameters",
		"https://me:hunter2@" + host:        "user info",
		"http://localhost@example.com":      "user info",
		"http://@localhost":                 "user info",
		Origin + "/" + aCode:                "path",
		"http://localhost//":                "path",
		"http://" + host:                    "not a trusted",
		Origin + ":8443":                    "not a trusted",
		Origin + ".example.com":             "not a trusted",
		"https://preview." + host:           "not a trusted",
		"https://" + aCode + ".example.com": "not a trusted",
		"https://example.com/hunter2":       "not a trusted",
		"https://localhost":                 "not a trusted",
		"http://127.0.0.2":                  "not a trusted",
		"http://localhost:65536":            "not a trusted",
		"http://localhost.example.com":      "not a trusted",
		"file:///tmp/manifest.json":         "not a trusted",
	} {
		t.Run(raw, func(t *testing.T) {
			_, err := ParseGuide(raw)
			wantError(t, err, fault.Refused, want)
		})
	}
	for _, raw := range []string{
		aCode, "codex", "localhost:8000", "127.0.0.1:8000", "http://me:hunter2@local host", "http://::1:80",
	} {
		t.Run(raw, func(t *testing.T) {
			_, err := ParseGuide(raw)
			wantError(t, err, fault.Usage, "not a URL")
		})
	}
}

func FuzzParseGuide(f *testing.F) {
	for _, seed := range []string{
		"", Origin + "/#install", "http://127.0.0.1:8080", "http://[::1]:1/", "http://localhost@example.com",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		g, err := ParseGuide(raw)
		if err != nil || g.Origin() == Origin {
			return
		}
		u, err := url.Parse(g.ManifestURL())
		if err != nil || u.User != nil ||
			!strings.EqualFold(u.Hostname(), "localhost") && !net.ParseIP(u.Hostname()).IsLoopback() {
			t.Errorf("%q leads to %s", raw, g.ManifestURL())
		}
	})
}
