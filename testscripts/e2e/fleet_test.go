package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"ccp/pkg/frost"

	"ccp/pkg/testkit/testenv"
)

func TestFleetPagesInChromium(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)>`
	m := newMachine(t, "chromium", "chromedriver")
	m.newAuthority()
	d := m.serve()
	attest := func(key *frost.PrivateKey, change func(*frost.Attestation)) {
		a, _, err := d.Compliant()
		m.must(err)
		change(&a)
		m.must(a.Sign(key))
		m.must(d.Call(frost.PathAttest, "", &a, &struct{}{}))
	}
	nothing := func(*frost.Attestation) {}
	attest(m.enrolAt(d, "build runner", "ci-linux"), nothing)
	attest(m.enrolAt(d, "", "bob@corp.example"), nothing)
	m.must(os.WriteFile(m.path("bundle/docs/new.md"), []byte("New.\n"), 0o644))
	m.run(0, "", "ccpd", "publish", "bundle", "--yes")
	attest(m.enrolAt(d, "MacBook Pro", "alice@corp.example"), nothing)
	attest(m.enrolAt(d, markup, "bob@corp.example", "--replace"), func(a *frost.Attestation) {
		a.Observations = append(a.Observations[:len(a.Observations)-1], frost.Observation{Place: frost.PlaceBundle, Path: "hooks/" + markup + "\u202e", SHA256: frost.Digest{1}})
		a.History = []frost.Repair{{Time: a.Time, Code: frost.Modified, Place: frost.PlaceBundle, Path: "hooks/guard"}}
	})
	attest(m.enrolAt(d, "=cmd|' /C calc'!A0", "dana@corp.example"), func(a *frost.Attestation) { a.BundleID = frost.Digest{1} })
	m.enrolAt(d, "", "erin@corp.example")
	attest(m.enrolAt(d, "", "frank@corp.example"), nothing)
	m.run(0, "", "ccpd", "revoke", "frank@corp.example", "--yes")
	var names strings.Builder
	for i := range 120 {
		fmt.Fprintf(&names, "starter-%03d\n", i)
	}
	m.must(os.WriteFile(m.path("names"), []byte(names.String()), 0o644))
	m.run(0, "", "ccpd", "invite", "--from", "names")
	m.run(0, "", "ccpd", "support-token", "support")
	token, err := os.ReadFile(m.path("support"))
	m.must(err)

	b := m.newBrowser()
	b.open(d.URL + "/fleet/host/bob@corp.example")
	b.enter("#token", "wrong")
	b.shows(".problem", "not this server's support token")
	b.look("sign-in")
	b.enter("#token", strings.TrimSpace(string(token)))
	b.click("#history summary")
	b.shows("main", "bob@corp.example", "drifted 2 findings", "hooks/"+markup+`\u202e`, "1 repair", "earlier key")
	b.look("host")
	if got := b.eval("location.href + document.cookie"); got != d.URL+"/fleet/host/bob@corp.example" {
		t.Errorf("the address, and the cookies that a script can read: %s", got)
	}

	b.click(`nav a[href="/fleet"]`)
	b.shows(".tiles", "126 all 1 compliant 1 drifted 1 unknown 1 behind 1 silent 0 uninstalled 120 invited 1 revoked")
	b.shows("#hosts", markup, "version 2 is out", "has never attested")
	b.look("fleet")
	b.click(".tiles .invited")
	b.find(".invited[aria-current]")
	b.click("a[rel=next]")
	b.shows(`#hosts:has(a[href$="-119"])`, "receipt starter-100 invited")
	b.click(".tiles li:first-child a")
	b.find("li:first-child [aria-current]")
	b.enter("[name=q]", "CALC")
	b.find("[name=q][value=CALC]")
	b.shows(".tiles", "1 all 0 compliant")
	b.click(`a[href*="format=csv"]`)
	var export []byte
	testenv.WaitFor(t, "the export to be downloaded", func() bool {
		export, _ = os.ReadFile(m.path("downloads/fleet.csv"))
		return len(export) > 0
	})
	if text := string(export); strings.Count(text, "\n") != 2 || !strings.Contains(text, "dana@corp.example,unknown,stable,'=cmd|") {
		t.Errorf("the export is %q", text)
	}

	var cookie struct{ Name, Value string }
	b.do("GET", "/cookie/ccpd_fleet", nil, &cookie)
	replica := m.serve()
	statusOfCopy := func() int {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, replica.URL+"/fleet", nil)
		m.must(err)
		req.Header.Set("Cookie", cookie.Name+"="+cookie.Value)
		resp, err := http.DefaultClient.Do(req)
		m.must(err)
		m.must(resp.Body.Close())
		return resp.StatusCode
	}
	before := statusOfCopy()
	b.click(".sign-out button")
	b.find("#token")
	if after := statusOfCopy(); before != http.StatusOK || after != http.StatusUnauthorized {
		t.Errorf("a copy of the cookie got %d before signing out, and %d after", before, after)
	}
	b.open(d.URL + "/fleet")
	b.shows("h1", "Sign in")

	// Chromium keeps a page for Back if it was left before the cookie changed.
	b.enter("#token", strings.TrimSpace(string(token)))
	b.click("#hosts a")
	b.find("#history")
	b.click(".sign-out button")
	b.find("#token")
	for range 2 {
		b.do("POST", "/back", fields{}, nil)
		b.shows("h1", "Sign in")
	}
}
