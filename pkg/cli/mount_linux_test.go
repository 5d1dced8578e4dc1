package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

func TestABindMountedConfigIsWrittenInPlace(t *testing.T) {
	outside := t.TempDir()
	testenv.Isolate(t, "container", outside, func(t *testing.T) {
		t.Cleanup(func() { _ = unix.Unmount(outside, unix.MNT_DETACH) })
		const original = "# mine\nmodel = \"large\"\n"
		p, env := standin.StartPublisherFor(t), testenv.Scratch(t)
		source, config := filepath.Join(outside, "config.toml"), filepath.Join(env.Dir, ".codex", "config.toml")
		testenv.WriteFile(t, source, original)
		testenv.WriteFile(t, config, "")
		mount := func(flags uintptr) {
			if err := unix.Mount(source, config, "", unix.MS_BIND|flags, ""); err != nil {
				t.Fatal(err)
			}
		}
		mount(0)
		t.Cleanup(func() { _ = unix.Unmount(config, unix.MNT_DETACH) })
		if err := os.Chmod(source, 0o644); err != nil {
			t.Fatal(err)
		}

		// A read-only mount is refused while the code still works.
		code, install := p.NewCode(), []string{"install", p.URL, "--client", "codex", "--no-probe"}
		mount(unix.MS_REMOUNT | unix.MS_RDONLY)
		ccp(t, env, nil, 2, code, install...)
		mount(unix.MS_REMOUNT)
		ccp(t, env, nil, 0, code, install...)
		ccp(t, env, nil, 0, "", "policy", "enable", "--client", "codex", "--yes") // registers the hook as a pull does
		got := testenv.ReadFile(t, source)
		info, err := os.Stat(source)
		if err != nil || info.Mode().Perm() != 0o600 || !strings.Contains(got, "Bearer") ||
			!strings.Contains(got, "trusted_hash") {
			t.Fatalf("%v, %v:\n%s", info, err, got)
		}

		ccp(t, env, nil, 0, "", "uninstall")
		left, err := filepath.Glob(config + "?*")
		if got := testenv.ReadFile(t, source); got != original || err != nil || len(left) > 0 {
			t.Errorf("uninstall gave %q, and left %q", got, left)
		}
	})
}
