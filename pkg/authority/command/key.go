package command

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"ccp/pkg/fault"
	"ccp/pkg/frost"
	"ccp/pkg/safefile"
)

// keyPath returns the publisher key's file: the flag's, or the default, which
// is named for the authority so that no two share one.
func (a *app) keyPath(flag string, authority frost.Digest) (string, error) {
	if flag != "" {
		return a.env.Abs(flag), nil
	}
	config, err := a.env.ConfigDir()
	if err != nil {
		return "", fault.Usage.Wrap(err).Hint("name the publisher key's file with --key")
	}
	return filepath.Join(config, "ccpd-publisher", authority.Short()+".key"), nil
}

// tokenPath returns the operator token's file, beside the publisher key's.
func tokenPath(keyPath string) string { return strings.TrimSuffix(keyPath, ".key") + ".operator-token" }

// checkNewSecretPath refuses a file that exists, or that a server could read
// through its data folder.
func checkNewSecretPath(what, path, dir, fix string) error {
	if _, err := os.Lstat(path); err == nil {
		return fault.Usage.Errorf("%s exists, and a new %s never replaces a file", path, what).Hint("%s", fix)
	}
	realPath, err := safefile.Resolve(path)
	if err != nil {
		return fault.Usage.Wrap(err)
	}
	realDir, err := safefile.Resolve(dir)
	if err != nil {
		return fault.Usage.Wrap(err)
	}
	if rel, err := filepath.Rel(realDir, realPath); err == nil && filepath.IsLocal(rel) {
		return fault.Usage.Errorf("the %s would be inside the data folder %s", what, dir).
			Hint("whoever breaks into the server must not get it: %s", fix)
	}
	return nil
}

func writeSecret(path, text string) error {
	if err := safefile.Stage(path, path, []byte(text+"\n"), safefile.Private); err != nil {
		return err
	}
	return safefile.SyncDir(filepath.Dir(path))
}

func readKey(path string) (*frost.PrivateKey, error) {
	const hint = "name the file that 'ccpd init' wrote with --key"
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Usage.Errorf("there is no publisher key at %s", path).Hint(hint)
	} else if err != nil {
		return nil, fault.Usage.Wrap(err).Hint(hint)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 4096))
	if err != nil {
		return nil, fault.Usage.Wrap(err).Hint(hint)
	}
	key, err := frost.ParseKey(string(text))
	if err != nil {
		return nil, fault.Usage.Errorf("%s: %w", path, err).Hint(hint)
	}
	return key, nil
}
