package testscripts

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"ccp/pkg/base/host"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

// A laptop is a workstation with a ccpd to enrol with.
type laptop struct {
	workstation
	source string
}

func newLaptop(t *testing.T) laptop {
	env := testenv.Scratch(t)
	admin := t.TempDir()
	env = env.With("CCPD_DIR="+filepath.Join(admin, "ccpd"), "GORACE=atexit_sleep_ms=0")
	l := laptop{workstation{T: t, env: env}, filepath.Join(admin, "bundle")}
	a, err := standin.StartAuthority(l.env, l.env.Get("CCPD_DIR"), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(a.Close)
	l.publish(0)
	return l
}

// exec runs a real process, which must succeed, so that the hook's copy of ccp has one source.
func (l laptop) exec(program string, args ...string) string {
	l.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Dir, cmd.Stderr = l.env.Vars, l.env.Dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		l.Fatalf("%s %s: %v\n%s%s", program, args[0], err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

func (l laptop) publish(n int) {
	skill := fmt.Sprintf("---\nname: s\ndescription: Number %d.\n---\n", n)
	testenv.WriteFile(l, filepath.Join(l.source, "skills/s/SKILL.md"), skill)
	servers := fmt.Sprintf("[server.wiki]\nurl = 'https://wiki.example/%d'\n", n)
	testenv.WriteFile(l, filepath.Join(l.source, "servers.toml"), servers)
	l.exec("ccpd", "publish", l.source, "--yes")
}

func (l *laptop) invite(name string) {
	l.env = l.env.With(host.AccessCodeVar + "=" + l.exec("ccpd", "invite", name))
}

// everyStep tries both faults at every step, each fault on one laptop.
func everyStep(t *testing.T, prepare func(*laptop), try func(l laptop, step int, inject testenv.Injector)) {
	t.Parallel()
	for _, fault := range []testenv.Fault{testenv.Kill, testenv.DiskFull} {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			l, step := newLaptop(t), 0
			prepare(&l)
			testenv.EveryStep(t, fault, func(t *testing.T, inject testenv.Injector) {
				l.T, step = t, step+1
				try(l, step, inject)
			})
		})
	}
}

func TestEnrollSurvivesAFaultAtEveryStep(t *testing.T) {
	everyStep(t, func(*laptop) {}, func(l laptop, step int, inject testenv.Injector) {
		l.invite(fmt.Sprint("laptop-", step))
		l.env = l.env.With("CCP_HOME=" + l.TempDir())
		if out := l.runWithFault(inject, "enroll"); out.Code == 6 {
			l.Error("it calls the invite spent")
		}
		l.must("enroll")
		l.must("uninstall", "--purge")
		if left, _ := filepath.Glob(filepath.Join(l.env.Get("CCP_HOME"), "secrets", "*")); left != nil {
			l.Errorf("a key is left in %s", left)
		}
	})
}

// The sync repairs a skill and a server entry. Package govern tests faults in the bundle root.
func TestSyncSurvivesAFaultAtEveryStep(t *testing.T) {
	const own = "model = 'mine' # keep\n"
	everyStep(t, func(l *laptop) {
		l.config = filepath.Join(l.env.Dir, ".codex", "config.toml")
		l.env = l.env.With("CCP_HOME=" + l.TempDir())
		testenv.WriteFile(l, l.config, own)
		l.invite("laptop")
		l.exec("ccp", "enroll", "--yes")
	}, func(l laptop, step int, inject testenv.Injector) {
		edit := fmt.Sprintf("edit-%d.", step)
		testenv.WriteFile(l, filepath.Join(filepath.Dir(l.config), "skills/s/SKILL.md"), edit)
		edited := strings.Replace(testenv.ReadFile(l, l.config), "wiki.example", edit+"example", 1)
		testenv.WriteFile(l, l.config, edited)

		l.runWithFault(inject, "sync")
		l.exec("ccp", "sync")
		kept := l.holders(edit)
		if len(kept) != 2 || !strings.Contains(kept[0], "ccp-aside") || !strings.Contains(kept[1], "ccp-aside") {
			l.Errorf("the two edits are in %q", kept)
		}
		config := testenv.ReadFile(l, l.config)
		if !strings.HasPrefix(config, own) || !strings.Contains(config, "https://wiki.example/0") {
			l.Errorf("the config is:\n%s", config)
		}
		for _, leftover := range []string{l.config + ".ccp-new", filepath.Join(filepath.Dir(l.config), ".*")} {
			if left, _ := filepath.Glob(leftover); left != nil {
				l.Errorf("%s is left", left)
			}
		}
	})
}

func TestScheduleSurvivesAFaultAtEveryStep(t *testing.T) {
	everyStep(t, func(l *laptop) {
		bin := l.TempDir()
		if err := os.WriteFile(filepath.Join(bin, "systemctl"), []byte("#!/bin/sh\n"), 0o700); err != nil {
			l.Fatal(err)
		}
		l.env = l.env.With("PATH=" + bin)
		l.invite("laptop")
		l.exec("ccp", "enroll")
		l.exec("ccp", "schedule") // makes the copy of ccp
		l.exec("ccp", "schedule", "--remove")
	}, func(l laptop, _ int, inject testenv.Injector) {
		units := filepath.Join(l.env.Dir, ".config/systemd/user/*")
		l.runWithFault(inject, "schedule")
		l.exec("ccp", "schedule")
		if found, _ := filepath.Glob(units); len(found) != 2 {
			l.Errorf("the units are %s", found)
		}
		l.exec("ccp", "schedule", "--remove")
		if left, _ := filepath.Glob(units); left != nil {
			l.Errorf("%s is left", left)
		}
	})
}
