package command

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/frost"
)

// keyPath returns the signing key's file: the flag's, or the default, which
// is named for the authority so that no two share one.
func (a *app) keyPath(flag string, authority frost.Digest) (string, error) {
	if flag != "" {
		return a.env.Abs(flag), nil
	}
	config, err := a.env.ConfigDir()
	if err != nil {
		return "", fault.Usage.Wrap(err).Hint("name the signing key's file with --key")
	}
	return filepath.Join(config, "ccpd-publisher", authority.Short()+".key"), nil
}

// tokenPath returns the operator token's file, beside the signing key's.
func tokenPath(keyPath string) string { return strings.TrimSuffix(keyPath, ".key") + ".operator-token" }

// checkNewSecretPath refuses a file that exists, or that a server could read
// through its data folder.
func checkNewSecretPath(what, path, dir, fix string) error {
	return cmp.Or(checkAbsent(what, path, fix), checkOutside(what, path, dir, fix))
}

func checkAbsent(what, path, fix string) error {
	if _, err := os.Lstat(path); err == nil {
		return fault.Usage.Errorf("%s exists, and a new %s never replaces a file", path, what).Hint("%s", fix)
	}
	return nil
}

func checkOutside(what, path, dir, fix string) error {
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

// writeSecret makes a new private file, which appears only once it is whole.
func writeSecret(path, text string) error {
	temp := path + "." + rand.Text()[:8] + ".tmp"
	if err := safefile.Stage(temp, path, []byte(text+"\n"), safefile.Private); err != nil {
		return err
	}
	err := renameIfAbsent(temp, path)
	if err != nil {
		_ = os.Remove(temp)
	}
	return err
}

// pendingPath is where a new secret waits until the authority has accepted it.
// So the file at path always works, and a second run may start over.
func pendingPath(path string) string { return path + ".pending" }

func writePending(path, text string) error {
	return safefile.Write(pendingPath(path), []byte(text+"\n"), safefile.Private)
}

// renameIfAbsent gives a file the name path, unless that is taken.
func renameIfAbsent(from, path string) error {
	if err := os.Link(from, path); errors.Is(err, fs.ErrExist) {
		return err
	} else if err != nil { // a disk with no links, as on a USB stick
		if err := checkAbsent("secret", path, "name another file"); err != nil {
			return err
		}
		return safefile.Commit(from, path)
	}
	return errors.Join(safefile.SyncDir(filepath.Dir(path)), os.Remove(from))
}

// readText reads a file as a shell, an editor or a spreadsheet may have saved it.
func readText(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), limit+1))
	if int64(len(text)) > limit {
		return "", fmt.Errorf("%s is larger than %d bytes", path, limit)
	}
	return string(text), err
}

func readSecret(path string) (string, error) {
	text, err := readText(path, 4096)
	return strings.TrimSpace(text), err
}

func readKey(path string) (*frost.PrivateKey, error) {
	text, err := readSecret(path)
	if err != nil {
		return nil, err
	}
	key, err := frost.ParseKey(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return key, nil
}
