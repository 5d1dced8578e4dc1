// Package manifests holds the data that is compiled into ccp: the reference
// publisher manifest and an example governance bundle.
package manifests

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed publisher.json
var publisher string

//go:embed bundle
var embedded embed.FS

// Publisher returns the reference publisher manifest, as JSON. It holds every
// constant of the contract, and package contract checks other manifests
// against it. Its endpoints are examples that nothing serves.
func Publisher() []byte { return []byte(publisher) }

// WriteBundle writes the example governance bundle to dir, which it creates if
// need be. Shell scripts get mode 0755 and other files 0644, whatever the umask. It
// overwrites nothing: a file that is already there is an error.
func WriteBundle(dir string) error {
	if err := writeBundle(dir); err != nil {
		return fmt.Errorf("write the example bundle: %w", err)
	}
	return nil
}

func writeBundle(dir string) error {
	bundle, err := fs.Sub(embedded, "bundle")
	if err != nil {
		return err
	}
	if err := os.CopyFS(dir, bundle); err != nil {
		return err
	}
	// Embedding drops modes, and publishing signs them.
	return fs.WalkDir(bundle, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		mode := fs.FileMode(0o644)
		if filepath.Ext(name) == ".sh" {
			mode = 0o755
		}
		return os.Chmod(filepath.Join(dir, name), mode)
	})
}
