//go:build unix

package manifests_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"ccp/manifests"
)

func TestWriteBundleSetsModesAndOverwritesNothing(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	dir := filepath.Join(t.TempDir(), "bundle")
	if err := manifests.WriteBundle(dir); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]fs.FileMode{
		"hooks/guard.sh":               0o755,
		"policies/base.toml":           0o644,
		"skills/publish-site/SKILL.md": 0o644,
		"docs/README.md":               0o644,
	} {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		if info.Mode() != want {
			t.Errorf("%s has mode %v, want %v", name, info.Mode(), want)
		}
	}
	if err := manifests.WriteBundle(dir); !errors.Is(err, fs.ErrExist) {
		t.Errorf("writing over a bundle: got %v, want fs.ErrExist", err)
	}
}

func TestGuardHook(t *testing.T) {
	dir := t.TempDir()
	if err := manifests.WriteBundle(dir); err != nil {
		t.Fatal(err)
	}
	for command, want := range map[string]int{
		"ls":                           0,
		"git push --force-with-lease":  0,
		"git push --force":             2,
		"git push --force origin main": 2,
		"git push -f":                  2,
	} {
		var stderr strings.Builder
		hook := exec.CommandContext(t.Context(), filepath.Join(dir, "hooks", "guard.sh"))
		hook.Env = []string{}
		hook.Stdin = strings.NewReader(`{"input":{"command":"` + command + `"}}`)
		hook.Stderr = &stderr
		err := hook.Run()
		if got := hook.ProcessState.ExitCode(); got != want || (stderr.Len() > 0) != (want == 2) {
			t.Errorf("%s: exit %d (%v), reason %q; want exit %d", command, got, err, stderr.String(), want)
		}
	}
}
