package contract

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"ccp/manifests"
	"ccp/pkg/base/fault"
)

const (
	validatorURL = "https://validator.example.com/mcp"
	deployerURL  = "https://deployer.example.com/mcp"
	pairObject   = `{
          "id": "production",
          "validator": "` + validatorURL + `",
          "deployer": "` + deployerURL + `"
        }`
	aCode = "ccpc_0123456789abcdef0123456789abcdef"
)

var development = Guide{loopback: "http://127.0.0.1:8000"}

// edited returns the reference manifest with the first of each old text
// replaced by the new text that follows it.
func edited(t *testing.T, oldNew ...string) []byte {
	t.Helper()
	text := string(manifests.Publisher())
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			t.Fatalf("the reference manifest lacks %q", oldNew[i])
		}
		text = strings.Replace(text, oldNew[i], oldNew[i+1], 1)
	}
	return []byte(text)
}

// wantError checks err's exit code, that it or its hints say each of wants,
// and that it repeats no secret.
func wantError(t *testing.T, err error, code fault.Code, wants ...string) {
	t.Helper()
	if err == nil || fault.CodeOf(err) != code {
		t.Fatalf("got %v, want an error with exit code %d", err, code)
	}
	text := fmt.Sprint(err, fault.Hints(err))
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q does not say %q", text, want)
		}
	}
	if strings.Contains(text, "0123456789") || strings.Contains(text, "hunter2") {
		t.Errorf("%q repeats a secret", text)
	}
}

func TestParseManifestReadsTheReference(t *testing.T) {
	m, err := ParseManifest(Guide{}, manifests.Publisher())
	if err != nil {
		t.Fatal(err)
	}
	want := Server{
		Name: "company-cloudflare-validator", Role: Validator, URL: validatorURL,
		Placeholder: "{{validatorAccessToken}}", ToolTimeout: 2 * time.Minute,
		FirstCall: "get_site_requirements", ExpectedTools: []string{"get_site_requirements", "validate_site"},
	}
	if diff := cmp.Diff(want, m.Servers[0]); diff != "" {
		t.Error(diff)
	}
	if got := m.ClaimURL(); got != "https://deployer.example.com/agent/claim" {
		t.Errorf("ClaimURL() = %s", got)
	}
	formats := map[string]string{"codex": "toml", "claude": "json", "hermes": "yaml", "openclaw": "json5"}
	for id, format := range formats {
		c := m.Client(id)
		if c.Format != format || c.Detect[0][0] != id || c.Verify[0][0] != id ||
			!strings.Contains(c.Template, m.Servers[1].Placeholder) {
			t.Errorf("Client(%q) = %+v", id, c)
		}
	}
	if c := m.Client("other"); c.ID != "" {
		t.Errorf("an unknown id gave %+v", c)
	}
}

func TestParseManifestAcceptsOtherSpellings(t *testing.T) {
	data := edited(t, "{", "\ufeff{", `"toolTimeoutSeconds": 120`, `"toolTimeoutSeconds": 1e30`,
		`"toolTimeoutSeconds": 300`, `"toolTimeoutSeconds": 30.0`)
	m, err := ParseManifest(Guide{}, []byte(strings.ReplaceAll(string(data), "\n", "\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	long, short := m.Servers[0].ToolTimeout, m.Servers[1].ToolTimeout
	if long != maxToolTimeout*time.Second || short != 30*time.Second {
		t.Errorf("timeouts are %v and %v", long, short)
	}
}

func TestParseManifestNamesTheCause(t *testing.T) {
	for name, c := range map[string]struct {
		data  []byte
		wants []string
	}{
		"empty":         {nil, []string{"is empty"}},
		"a web page":    {[]byte("<!doctype html>"), []string{"not valid JSON"}},
		"an array":      {[]byte("[]"), []string{"$ must be an object"}},
		"too large":     {edited(t, "{", "{"+strings.Repeat(" ", MaxManifest)), []string{"larger than"}},
		"trailing text": {append(manifests.Publisher(), "{}"...), []string{"not valid JSON"}},
		"a comment":     {edited(t, "{", "{ // hello"), []string{"not valid JSON"}},
		"duplicate key": {edited(t, `"oneUse": true`, `"oneUse": true, "oneUse": true`), []string{"duplicate"}},
		"escaped twin":  {edited(t, `"oneUse": true`, `"oneUse": true, "one\u0055se": true`), []string{"duplicate"}},
		"key case":      {edited(t, `"oneUse"`, `"oneuse"`), []string{"$.credentials.oneUse is missing"}},
		"unknown key": {
			edited(t, `"oneUse"`, `"`+aCode+`": 1, "oneUse"`),
			[]string{"$.credentials has the unknown key"},
		},
		"constant": {
			edited(t, `"streamable-http"`, `"sse"`),
			[]string{`$.servers[0].transport must be "streamable-http", not "sse"`},
		},
		"contract": {
			edited(t, `"7.0.0"`, `"8.0.0", "new": 1`),
			[]string{`contract version is "8.0.0"`, `"7.0.0"`},
		},
		"schema":  {edited(t, `"4.0.0"`, `"5.0.0"`), []string{`schema version is "5.0.0"`, `"4.0.0"`}},
		"release": {edited(t, `"0.11.0"`, `"0.12.0"`), []string{`release is "0.12.0"`, `"0.11.0"`}},
		"no pair": {edited(t, pairObject, ""), []string{"exactly one endpoint pair, not 0"}},
		"two pairs": {
			edited(t, pairObject, pairObject+","+pairObject),
			[]string{"exactly one endpoint pair, not 2"},
		},
		"pair id": {edited(t, `"id": "production"`, `"id": "staging"`), []string{`"production"`, `"staging"`}},
		"user info": {
			edited(t, deployerURL, "https://me:hunter2@example.com/mcp"),
			[]string{"allowedEndpointPairs[0].deployer", "no user info"},
		},
		"plain http": {edited(t, deployerURL, "http://example.com/mcp"), []string{"https://HOST/mcp"}},
		"port":       {edited(t, deployerURL, "https://example.com:65536/mcp"), []string{"port"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := ParseManifest(Guide{}, c.data)
			wantError(t, err, fault.Refused, c.wants...)
		})
	}
}

func TestProductionGuideMayNotNameLoopback(t *testing.T) {
	for _, origin := range []string{
		"http://localhost:1", "http://127.0.0.1", "http://[::1]", "https://localhost", "https://LocalHost.:8443",
		"https://a.localhost", "https://ip6-localhost", "https://localhost.localdomain", "https://ｌocalhost",
		"https://127.0.0.1", "https://127.9.9.9.", "https://127.1", "https://2130706433", "https://0x7F000001",
		"https://0177.0.0.1", "https://127。0。0。1", "https://0", "https://0.0.0.0", "https://[::]", "https://:443",
		"https://[0:0:0:0:0:0:0:1]", "https://[::ffff:127.0.0.1]", "https://[::ffff:7f00:1]",
	} {
		for _, endpoint := range []string{validatorURL, deployerURL} {
			t.Run(origin, func(t *testing.T) {
				_, err := ParseManifest(Guide{}, edited(t, endpoint, origin+"/mcp"))
				wantError(t, err, fault.Refused, "loopback")
			})
		}
	}
	for _, host := range []string{
		"localhost.example.com", "127.example.com.", "Example.com:8443", "192.0.2.1", "[2001:db8::1]",
	} {
		if _, err := ParseManifest(Guide{}, edited(t, deployerURL, "https://"+host+"/mcp")); err != nil {
			t.Error(err)
		}
	}
}

func TestLoopbackGuideNamesOnlyLoopback(t *testing.T) {
	const local = "http://[::1]:8001/mcp"
	for _, endpoint := range []string{validatorURL, deployerURL} {
		_, err := ParseManifest(development, edited(t, endpoint, local))
		wantError(t, err, fault.Refused, "is not on loopback")
	}
	m, err := ParseManifest(development,
		edited(t, validatorURL, "http://localhost:8002/mcp", deployerURL, local, `"id": "production"`, `"id": "dev"`))
	if err != nil {
		t.Fatal(err)
	}
	if m.PairID != "dev" || m.ClaimURL() != "http://[::1]:8001/agent/claim" {
		t.Errorf("pair %q claims at %s", m.PairID, m.ClaimURL())
	}
}

func FuzzParseManifest(f *testing.F) {
	f.Add(manifests.Publisher())
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := ParseManifest(Guide{}, data)
		if err != nil && fault.CodeOf(err) != fault.Refused {
			t.Errorf("exit code %d for %v", fault.CodeOf(err), err)
		}
		if err == nil && !strings.HasPrefix(m.ClaimURL(), "https://") {
			t.Errorf("a production guide claims at %s", m.ClaimURL())
		}
	})
}

func BenchmarkParseManifest(b *testing.B) {
	data := manifests.Publisher()
	for b.Loop() {
		if _, err := ParseManifest(Guide{}, data); err != nil {
			b.Fatal(err)
		}
	}
}
