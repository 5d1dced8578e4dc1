package approval

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/secret"
	"ccp/pkg/policy/approverkey"
)

const keyFormat = 1

// A KeyFile is an approver's key, locked by a passphrase.
type KeyFile struct {
	Path   string
	Public approverkey.Public
	locked []byte
}

type storedKey struct {
	Public string `json:"public_key"`
	Locked []byte `json:"locked"`
}

// ReadKey reads a key without unlocking it. A missing one is fs.ErrNotExist.
func ReadKey(path string) (*KeyFile, error) {
	var stored storedKey
	err := safefile.LoadState(path, keyFormat, &stored)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Usage.Errorf("there is no approver's key at %s: %w", path, fs.ErrNotExist).
			Hint("make one with 'ccp approval init', or name yours with --key")
	} else if err != nil && !errors.Is(err, safefile.ErrCorrupt) {
		return nil, err
	}
	public, err := approverkey.ParsePublic(stored.Public)
	if err != nil {
		return nil, damagedKey(path)
	}
	return &KeyFile{path, public, stored.Locked}, nil
}

func damagedKey(path string) error {
	return fault.Usage.Errorf("%s is damaged, or is not an approver's key", path).
		Hint("ccp never overwrites it: restore it, move it away, or name another file with --key")
}

var errNoPassphrase = errors.New("the passphrase is empty")

func needPassphrase(passphrase secret.Value) error {
	if passphrase.IsZero() {
		return fault.Usage.Wrap(errNoPassphrase).
			Hint("type it at the prompt, or pipe it to standard input; no flag or variable stands in for it")
	}
	return nil
}

// CreateKey makes a key at path, where nothing may be yet.
func CreateKey(ctx context.Context, path string, passphrase secret.Value) (*KeyFile, error) {
	if err := needPassphrase(passphrase); err != nil {
		return nil, err
	}
	k, err := approverkey.New()
	if err != nil {
		return nil, err
	}
	locked, err := k.Lock(passphrase)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	// The lock settles a race. Once there is a key, it has nothing to guard.
	unlock, err := safefile.Lock(ctx, path+".lock")
	if err != nil {
		return nil, fmt.Errorf("make the key: %w", err)
	}
	if _, err = os.Lstat(path); err == nil {
		err = fmt.Errorf("make the key: %s: %w", path, fs.ErrExist)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = safefile.SaveState(path, keyFormat, storedKey{k.Public().String(), locked})
	}
	unlock()
	if err != nil {
		return nil, err
	}
	_ = os.Remove(path + ".lock")
	return &KeyFile{path, k.Public(), locked}, nil
}

// Unlock returns the private key.
func (f *KeyFile) Unlock(passphrase secret.Value) (*approverkey.Private, error) {
	if err := needPassphrase(passphrase); err != nil {
		return nil, err
	}
	k, err := approverkey.Unlock(f.locked, passphrase)
	if errors.Is(err, approverkey.ErrPassphrase) {
		return nil, fault.Usage.Errorf("%w for %s", err, f.Path).Hint("nothing was signed; run this again")
	} else if err != nil || k.Public().String() != f.Public.String() {
		return nil, damagedKey(f.Path)
	}
	return k, nil
}
