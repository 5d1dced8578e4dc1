package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"ccp/pkg/frost"
	"ccp/pkg/testkit/testenv"
)

func TestALargeBundleIsAttestedThroughAProxysSizeLimit(t *testing.T) {
	m := newMachine(t)
	var limit, attestations atomic.Int64
	var proxy atomic.Pointer[httputil.ReverseProxy]
	limit.Store(1 << 20) // nginx's default
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == frost.PathAttest {
			attestations.Add(1)
		}
		if r.ContentLength > limit.Load() {
			http.Error(w, "<html>413 Request Entity Too Large</html>", http.StatusRequestEntityTooLarge)
			return
		}
		proxy.Load().ServeHTTP(w, r)
	}))
	defer front.Close()
	m.ccpd(0, "init", "--url", front.URL)
	name := func(i int) string { return fmt.Sprintf("skills/a/%0200d.md", i) }
	testenv.WriteFile(t, m.path("bundle/skills/a/SKILL.md"), "---\nname: a\ndescription: An example.\n---\n")
	for i := range 1600 { // 1.2 MB of observations, at two places
		testenv.WriteFile(t, m.path("bundle/"+name(i)), "text")
	}
	m.ccpd(0, "publish", "bundle", "--yes")
	behind, err := url.Parse(m.serve().URL)
	m.must(err)
	proxy.Store(httputil.NewSingleHostReverseProxy(behind))
	m.run(0, m.ccpd(0, "invite", "laptop"), "ccp", "enroll", "--client", "claude", "--yes")

	attestations.Store(0)
	m.run(0, "", "ccp", "attest")
	if n := attestations.Load(); n != 1 {
		t.Errorf("an attestation took %d requests", n)
	}
	m.must(os.WriteFile(m.path(".claude/"+name(7)), []byte("edit"), 0o644))
	if out := m.run(3, "", "ccp", "attest", "--transport", "mcp", "--json"); !strings.Contains(out, name(7)) {
		t.Errorf("the changed file is not named: %s", out)
	}
	limit.Store(500)
	for _, transport := range []string{"rest", "mcp"} {
		if out := m.run(1, "", "ccp", "attest", "--transport", transport, "--json"); !strings.Contains(out, "a proxy") {
			t.Errorf("over %s, a proxy's 413 is reported as %s", transport, out)
		}
	}
}
