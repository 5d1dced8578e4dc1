package testenv

import (
	"bufio"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/godbus/dbus/v5"

	"ccp/pkg/base/host"
)

const busVar = "DBUS_SESSION_BUS_ADDRESS"

// daemon prepares one of the system's programs to run in env until the test ends.
func daemon(t testing.TB, env host.Env, name string, args ...string) *exec.Cmd {
	t.Helper()
	path, ok := env.With("PATH=" + ToolPath() + ":/usr/bin").LookPath(name)
	if !ok {
		Need(t, "needs %s (Debian: gnome-keyring, dbus)", name)
	}
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = env.ChildVars()
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

// SessionBus starts a private session bus on which nothing is activated, and
// returns env with that bus and no other choice of keyring.
func SessionBus(t testing.TB, env host.Env) host.Env {
	t.Helper()
	dir := t.TempDir()
	config := filepath.Join(dir, "bus.conf")
	WriteFile(t, config, `<busconfig><type>session</type><listen>unix:dir=`+dir+`</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
</busconfig>`)
	bus := daemon(t, env, "dbus-daemon", "--nofork", "--print-address", "--config-file", config)
	out, err := bus.StdoutPipe()
	if err = errors.Join(err, bus.Start()); err != nil {
		t.Fatal(err)
	}
	address, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return env.With("CCP_KEYRING=", busVar+"="+strings.TrimSpace(address), "XDG_RUNTIME_DIR="+dir)
}

// GnomeKeyring starts an unlocked keyring on the bus that [SessionBus] put in env,
// and returns a function that locks it.
func GnomeKeyring(t testing.TB, env host.Env) (lock func()) {
	t.Helper()
	gnome := daemon(t, env, "gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	gnome.Stdin = strings.NewReader("password")
	conn, err := dbus.Connect(env.Get(busVar))
	if err = errors.Join(err, gnome.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	const service, login = "org.freedesktop.secrets", "/org/freedesktop/secrets/collection/login"
	WaitFor(t, "gnome-keyring to unlock", func() bool {
		locked, err := conn.Object(service, login).GetProperty("org.freedesktop.Secret.Collection.Locked")
		return err == nil && locked.Value() == false
	})
	return func() {
		secrets := conn.Object(service, "/org/freedesktop/secrets")
		if err := secrets.Call("org.freedesktop.Secret.Service.Lock", 0, []dbus.ObjectPath{login}).Err; err != nil {
			t.Fatal(err)
		}
	}
}
