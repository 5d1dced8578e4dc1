package e2e

import (
	"io"
	"strings"
	"testing"

	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

func TestLockedKeyring(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	authority, err := standin.StartAuthority(m.env, m.path("ccpd"), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(authority.Close)
	testenv.WriteFile(t, m.path("bundle/docs/welcome.md"), "Welcome\n")
	m.run(0, "", "ccpd", "publish", "bundle", "--dir", "ccpd", "--yes")
	invite := m.run(0, "", "ccpd", "invite", "laptop", "--dir", "ccpd")
	m.env = testenv.SessionBus(t, m.env)
	lock := testenv.GnomeKeyring(t, m.env)
	m.run(0, invite, "ccp", "install", authority.URL, "--yes")
	m.run(0, "", "ccp", "doctor", "--no-probe")

	lock()
	if out := m.run(3, "", "ccp", "doctor", "--no-probe"); !strings.Contains(out, "fail governance") || !strings.Contains(out, "unlock") {
		t.Errorf("doctor does not name the keyring:\n%s", out)
	}
	if out := m.run(0, "", "ccp", "uninstall", "--purge"); !strings.Contains(out, "Forgot the identity laptop") {
		t.Errorf("uninstall says:\n%s", out)
	}
}
