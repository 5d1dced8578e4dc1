package keystore

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zalando/go-keyring"

	"ccp/pkg/base/secret"
	"ccp/pkg/testkit/testenv"
)

func TestNoBusMeansAFile(t *testing.T) {
	env := testenv.Scratch(t).With("CCP_KEYRING=")
	for _, address := range []string{"", "autolaunch:", "unix:path=" + filepath.Join(env.Dir, "ended")} {
		if place := roundTrip(t, newStore(t, env.With("DBUS_SESSION_BUS_ADDRESS="+address)), "one"); place.Keyring {
			t.Errorf("with bus %q the secret went to the keyring", address)
		}
	}
}

func TestGnomeKeyring(t *testing.T) {
	env := testenv.SessionBus(t, testenv.Scratch(t))
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", env.Get("DBUS_SESSION_BUS_ADDRESS")) // go-keyring reads the process's
	if roundTrip(t, newStore(t, env.With("CCP_HOME=early")), "one").Keyring {
		t.Fatal("a bus with no secret service counts as a keyring")
	}
	lock := testenv.GnomeKeyring(t, env)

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

	lock()
	s.timeout, other.timeout = 2*time.Second, 2*time.Second
	if _, err := s.Get(t.Context(), "key"); !errors.Is(err, ErrLocked) {
		t.Errorf("get from a locked keyring: %v", err)
	}
	if _, err := other.Set(t.Context(), "key", secret.New("third")); !errors.Is(err, ErrLocked) {
		t.Errorf("set in a locked keyring: %v", err)
	}
	if _, err := other.Locate("key"); !errors.Is(err, ErrNotFound) {
		t.Errorf("a locked keyring led to a file: %v", err)
	}
}
