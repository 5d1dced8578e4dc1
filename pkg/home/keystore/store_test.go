package keystore

import (
	"errors"
	"os"
	"testing"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/testkit/testenv"
)

func newStore(t *testing.T, env host.Env) *Store {
	t.Helper()
	s, err := New(env)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// roundTrip stores a secret, reads it back and says where it went.
func roundTrip(t *testing.T, s *Store, text string) Place {
	t.Helper()
	place, err := s.Set(t.Context(), "key", secret.New(text))
	if err != nil {
		t.Fatal(err)
	}
	if v, err := s.Get(t.Context(), "key"); err != nil || v.Reveal() != text {
		t.Fatalf("got %q, %v", v.Reveal(), err)
	}
	if located, err := s.Locate("key"); err != nil || located != place {
		t.Fatalf("stored in %v, located in %v, %v", place, located, err)
	}
	return place
}

func TestFileStore(t *testing.T) {
	s := newStore(t, testenv.Scratch(t))
	if _, err := s.Get(t.Context(), "key"); !errors.Is(err, ErrNotFound) {
		t.Fatalf("empty store: %v", err)
	}
	place := roundTrip(t, s, "one")
	if private, err := safefile.IsPrivate(place.File); !private {
		t.Fatalf("%v is not private: %v", place, err)
	}
	if err := os.WriteFile(place.File, []byte(`{"format":1,"data":{}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Get(t.Context(), "key"); !errors.Is(err, safefile.ErrCorrupt) {
		t.Fatalf("damaged entry: %v", err)
	}
	for range 2 {
		if err := s.Delete(t.Context(), "key"); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := s.Get(t.Context(), "key"); !errors.Is(err, ErrNotFound) {
		t.Fatalf("after delete: %v", err)
	}
}

func TestMisspeltKeyringChoiceIsRefused(t *testing.T) {
	s := newStore(t, testenv.Scratch(t).With("CCP_KEYRING=files"))
	if _, err := s.Set(t.Context(), "key", secret.New("one")); fault.CodeOf(err) != fault.Usage {
		t.Fatalf("got %v", err)
	}
}

func TestSecretInAnAbsentKeyringIsNotMissing(t *testing.T) {
	s := newStore(t, testenv.Scratch(t))
	if err := safefile.SaveState(s.path("key"), entryFormat, entry{Account: "key@0"}); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Get(t.Context(), "key"); !errors.Is(err, ErrLocked) {
		t.Fatalf("get: %v", err)
	}
	if err := s.Delete(t.Context(), "key"); !errors.Is(err, ErrLocked) {
		t.Fatalf("delete does not say that a copy is left: %v", err)
	}
	if _, err := s.Locate("key"); !errors.Is(err, ErrNotFound) {
		t.Fatalf("after delete: %v", err)
	}
}

func TestUnansweredPromptCountsAsLocked(t *testing.T) {
	_, err := ask(t.Context(), time.Millisecond, func() (string, error) {
		<-t.Context().Done()
		return "", nil
	})
	if !errors.Is(err, ErrLocked) {
		t.Fatalf("got %v", err)
	}
}
