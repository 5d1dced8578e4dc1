package secret

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/zalando/go-keyring"

	"ccp/pkg/host"
	"ccp/pkg/testenv"
)

// daemon prepares one of the system's programs to run in env until the test ends.
func daemon(t *testing.T, env host.Env, name string, args ...string) *exec.Cmd {
	t.Helper()
	path, ok := env.With("PATH=" + testenv.ToolPath() + ":/usr/bin").LookPath(name)
	if !ok {
		testenv.Need(t, "needs %s (Debian: gnome-keyring, dbus)", name)
	}
	cmd := exec.CommandContext(t.Context(), path, args...)
	cmd.Env = env.ChildVars()
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd
}

// privateBus starts a session bus on which nothing is activated, and returns a
// scratch environment that uses it.
func privateBus(t *testing.T) host.Env {
	t.Helper()
	env := testenv.Scratch(t)
	config := filepath.Join(env.Dir, "bus.conf")
	err := os.WriteFile(config, []byte(`<busconfig><type>session</type><listen>unix:dir=`+t.TempDir()+`</listen>
<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	bus := daemon(t, env, "dbus-daemon", "--nofork", "--print-address", "--config-file", config)
	out, err := bus.StdoutPipe()
	if err = errors.Join(err, bus.Start()); err != nil {
		t.Fatal(err)
	}
	address, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	address = strings.TrimSpace(address)
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", address) // go-keyring reads the process's
	return env.With("CCP_KEYRING=", "DBUS_SESSION_BUS_ADDRESS="+address, "XDG_RUNTIME_DIR="+env.Dir)
}

func TestNoBusMeansAFile(t *testing.T) {
	env := testenv.Scratch(t).With("CCP_KEYRING=")
	for _, address := range []string{"", "autolaunch:", "unix:path=" + filepath.Join(env.Dir, "ended")} {
		if place := roundTrip(t, newStore(t, env.With("DBUS_SESSION_BUS_ADDRESS="+address)), "one"); place.Keyring {
			t.Errorf("with bus %q the secret went to the keyring", address)
		}
	}
}

func TestGnomeKeyring(t *testing.T) {
	env := privateBus(t)
	if roundTrip(t, newStore(t, env.With("CCP_HOME=early")), "one").Keyring {
		t.Fatal("a bus with no secret service counts as a keyring")
	}
	gnome := daemon(t, env, "gnome-keyring-daemon", "--foreground", "--unlock", "--components=secrets")
	gnome.Stdin = strings.NewReader("password")
	if err := gnome.Start(); err != nil {
		t.Fatal(err)
	}
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		if ok, err := systemKeyring(env); ok {
			break
		} else if time.Since(start) > 30*time.Second {
			t.Fatalf("gnome-keyring did not come up: %v", err)
		}
	}

	s, other := newStore(t, env), newStore(t, env.With("CCP_HOME=other"))
	if !roundTrip(t, s, "first-secret").Keyring || !roundTrip(t, other, "second-secret").Keyring {
		t.Fatal("the keyring was not used")
	}
	if data, _ := os.ReadFile(s.path("key")); strings.Contains(string(data), "first-secret") {
		t.Error("the secret is on disk as well")
	}
	if roundTrip(t, newStore(t, env.With("CCP_HOME=forced", "CCP_KEYRING=file")), "one").Keyring {
		t.Error("CCP_KEYRING=file used the keyring")
	}
	gone, _ := other.load("key")
	if err := other.Delete(t.Context(), "key"); err != nil {
		t.Fatal(err)
	}
	if _, err := keyring.Get(service, gone.Account); !errors.Is(err, keyring.ErrNotFound) {
		t.Errorf("the deleted entry: %v", err)
	}
	if v, err := s.Get(t.Context(), "key"); v.Reveal() != "first-secret" {
		t.Fatalf("one home's secret did not outlive another's: %v", err)
	}

	conn := sessionBus(env)
	defer func() { _ = conn.Close() }()
	err := conn.Object("org.freedesktop.secrets", "/org/freedesktop/secrets").
		Call("org.freedesktop.Secret.Service.Lock", 0, []dbus.ObjectPath{"/org/freedesktop/secrets/collection/login"}).Err
	if err != nil {
		t.Fatal(err)
	}
	s.patience, other.patience = 2*time.Second, 2*time.Second
	if _, err := s.Get(t.Context(), "key"); !errors.Is(err, ErrLocked) {
		t.Errorf("get from a locked keyring: %v", err)
	}
	if _, err := other.Set(t.Context(), "key", New("third")); !errors.Is(err, ErrLocked) {
		t.Errorf("set in a locked keyring: %v", err)
	}
	if _, err := other.Locate("key"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a locked keyring led to a file: %v", err)
	}
}
