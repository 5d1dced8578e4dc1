// Package keystore keeps secrets in the system keyring or, where there is none, in private files.
package keystore

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/zalando/go-keyring"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/home"
)

// KeyringVar is the variable that, set to "file", keeps a [Store] away from the
// system keyring.
const KeyringVar = "CCP_KEYRING"

const (
	service     = "ccp"
	entryFormat = 1
	// keyringTimeout leaves time to answer an unlock prompt.
	keyringTimeout = 30 * time.Second
)

var (
	// ErrNotFound means that no such secret is stored.
	ErrNotFound = errors.New("is not stored")
	// ErrLocked means that the keyring did not open. The secret may well be in
	// it, so this is never a reason to make a new one.
	ErrLocked = errors.New("the system keyring is locked or out of reach")
)

// A Store keeps small named secrets in the system keyring or, on a machine that
// has none, in private files.
type Store struct {
	env     host.Env
	dir     string
	timeout time.Duration
}

// An entry is the file that every stored secret has. Because it says where the
// secret went, a keyring that is absent today is not taken for an empty one.
type entry struct {
	Account string `json:"keyring_account,omitempty"`
	Secret  string `json:"secret,omitempty"`
}

// A Place says where a secret is kept.
type Place struct {
	Keyring bool   `json:"keyring"`
	File    string `json:"file,omitempty"`
}

func (p Place) String() string {
	if p.Keyring {
		return "the system keyring"
	}
	return "the private file " + p.File
}

// New returns the store of env's CCP_HOME. It touches nothing.
func New(env host.Env) (*Store, error) {
	ccpHome, err := env.CCPHome()
	if err != nil {
		return nil, err
	}
	return &Store{env, home.Secrets.In(ccpHome), keyringTimeout}, nil
}

// Set stores v under name, a plain file name that ccp chose, and says where. It
// uses a file only if there is no keyring: one that is locked is [ErrLocked].
func (s *Store) Set(ctx context.Context, name string, v secret.Value) (Place, error) {
	usable, err := s.hasKeyring(ctx)
	if err != nil {
		return Place{}, err
	}
	e := entry{Secret: v.Reveal()}
	if usable {
		// The keyring is shared by every CCP_HOME of this user.
		scope := sha256.Sum256([]byte(s.dir))
		e = entry{Account: fmt.Sprintf("%s@%x", name, scope[:8])}
		_, err := ask(ctx, s.timeout, func() (string, error) { return "", keyring.Set(service, e.Account, v.Reveal()) })
		if err != nil {
			return Place{}, err
		}
	}
	return s.place(name, e), safefile.SaveState(s.path(name), entryFormat, e)
}

// Get returns the secret called name. It fails with [ErrNotFound], [ErrLocked]
// or safefile.ErrCorrupt.
func (s *Store) Get(ctx context.Context, name string) (secret.Value, error) {
	e, err := s.load(name)
	if err != nil || e.Account == "" {
		return secret.New(e.Secret), err
	}
	if err := s.needKeyring(ctx, name); err != nil {
		return secret.Value{}, err
	}
	text, err := ask(ctx, s.timeout, func() (string, error) { return keyring.Get(service, e.Account) })
	if errors.Is(err, keyring.ErrNotFound) {
		return secret.Value{}, fmt.Errorf("the secret %q %w in the system keyring any more", name, ErrNotFound)
	}
	return secret.New(text), err
}

// Locate says where the secret called name is, without opening the keyring.
func (s *Store) Locate(name string) (Place, error) {
	e, err := s.load(name)
	if err != nil {
		return Place{}, err
	}
	return s.place(name, e), nil
}

// Delete makes the store forget the secret called name, whatever state it is in.
// [ErrLocked] means that it did, but that a copy stays in the keyring.
func (s *Store) Delete(ctx context.Context, name string) error {
	var left error
	if e, _ := s.load(name); e.Account != "" {
		left = s.needKeyring(ctx, name)
		if left == nil {
			_, left = ask(ctx, s.timeout, func() (string, error) { return "", keyring.Delete(service, e.Account) })
		}
		switch {
		case errors.Is(left, keyring.ErrNotFound):
			left = nil
		case ctx.Err() != nil:
			return ctx.Err()
		case left != nil:
			left = fmt.Errorf("%w, so its entry %q of service %q is left for you to remove",
				ErrLocked, e.Account, service)
		}
	}
	if err := safefile.Remove(s.path(name)); err != nil {
		return err
	}
	_ = os.Remove(s.dir) // goes only with the last secret
	return left
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name+".json") }

func (s *Store) place(name string, e entry) Place {
	if e.Account != "" {
		return Place{Keyring: true}
	}
	return Place{File: s.path(name)}
}

func (s *Store) load(name string) (entry, error) {
	var e entry
	err := safefile.LoadState(s.path(name), entryFormat, &e)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = fmt.Errorf("the secret %q %w in %s", name, ErrNotFound, s.dir)
	case err == nil && e == (entry{}):
		err = fmt.Errorf("%s %w", s.path(name), safefile.ErrCorrupt)
	}
	return e, err
}

func (s *Store) hasKeyring(ctx context.Context) (bool, error) {
	switch choice := s.env.Get(KeyringVar); choice {
	case "file":
		return false, nil
	case "", "auto":
		return ask(ctx, s.timeout, func() (bool, error) { return systemKeyring(s.env) })
	default:
		return false, fault.Usage.Errorf("%s is %q", KeyringVar, choice).Hint(`set it to "file" or "auto"`)
	}
}

func (s *Store) needKeyring(ctx context.Context, name string) error {
	usable, err := s.hasKeyring(ctx)
	if err != nil || usable {
		return err
	}
	return fault.Failed.Errorf("%w, and it holds the secret %q", ErrLocked, name).
		Hint("run this in your desktop session, with %s unset", KeyringVar)
}

// ask bounds a keyring call, which takes no context and would wait for ever on
// an unlock prompt.
func ask[T any](ctx context.Context, timeout time.Duration, call func() (T, error)) (T, error) {
	type outcome struct {
		v   T
		err error
	}
	done := make(chan outcome, 1)
	go func() {
		v, err := call()
		done <- outcome{v, err}
	}()
	var o outcome
	select {
	case o = <-done:
	case <-time.After(timeout):
		o.err = fmt.Errorf("no answer in %s", timeout)
	case <-ctx.Done():
		return o.v, ctx.Err()
	}
	if o.err == nil || errors.Is(o.err, keyring.ErrNotFound) || errors.Is(o.err, keyring.ErrSetDataTooBig) {
		return o.v, o.err
	}
	return o.v, fault.Failed.Errorf("%w: %w", ErrLocked, o.err).Hint("unlock the keyring, then run this again")
}
