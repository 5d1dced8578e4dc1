package testscripts

import (
	"os/exec"
	"strings"
	"testing"

	"ccp/pkg/testkit/testenv"
)

func TestLockedSyncPulls(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.env = testenv.SessionBus(t, l.env)
	lock := testenv.GnomeKeyring(t, l.env)
	l.invite("laptop")
	if out := l.exec("ccp", "enroll"); !strings.Contains(out, "kept in the system keyring") {
		t.Fatal(out)
	}
	l.exec("ccp", "sync")
	lock()
	l.publish(1)
	cmd := exec.Command("ccp", "sync")
	cmd.Env = l.env.Vars
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(out), "version 2 of stable is installed") {
		t.Errorf("exit %d:\n%s", cmd.ProcessState.ExitCode(), out)
	}
	if out := l.exec("ccp", "status"); !strings.Contains(out, "keyring is locked") {
		t.Errorf("status says:\n%s", out)
	}
	if found := l.holders(`"secret"`); found != nil {
		t.Errorf("a key is in %s", found)
	}
}
