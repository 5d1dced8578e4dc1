package testscripts

import (
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ccp/clients/all"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

// A desk is a home with one agent's config, and a publisher's code for it.
type desk struct {
	*testing.T
	env              host.Env
	publisher        *standin.Publisher
	config, original string
	install          []string
}

var deskConfigs = map[string]string{
	"codex": "model = 'mine' # keep\n", "claude": `{"theme": "mine"}`, "hermes": "model: mine # keep\n", "openclaw": "{logging: {level: 'info'}} // keep\n",
}

func newDesk(t *testing.T, client string) *desk {
	p, err := standin.StartPublisher()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	d := &desk{T: t, env: testenv.Scratch(t).With(host.AccessCodeVar+"="+p.NewCode(), "GORACE=atexit_sleep_ms=0"), publisher: p, original: deskConfigs[client]}
	agents, _ := all.Named(d.env, []string{client}, "")
	d.config, d.install = agents[0].Config.Path, []string{"install", p.URL, "--client", client, "--no-probe"}
	testenv.WriteFile(t, d.config, d.original)
	return d
}

func (d *desk) run(args ...string) (int, string) {
	var out bytes.Buffer
	return cli.Run(d.Context(), args, d.env, &ui.Console{In: strings.NewReader(""), Out: &out, Err: &out}), out.String()
}

func (d *desk) must(args ...string) {
	d.Helper()
	if code, out := d.run(args...); code != 0 {
		d.Fatalf("ccp %s: exit %d\n%s", args[0], code, out)
	}
}

func (d *desk) struck(strike testenv.Strike, args ...string) testenv.Outcome {
	cmd := exec.Command("ccp", args...)
	cmd.Env, cmd.Dir = d.env.Vars, d.env.Dir
	out := strike(cmd)
	d.Log(out.Output)
	_ = os.Chtimes(d.config+".lock", time.Time{}, time.Now().Add(-time.Minute)) // rather than wait for it to go stale
	return out
}

// holders lists the files that hold some text.
func (d *desk) holders(text string) (paths []string) {
	_ = filepath.WalkDir(d.env.Dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() && strings.Contains(testenv.ReadFile(d, path), text) {
			paths = append(paths, path)
		}
		return err
	})
	return paths
}

func (d *desk) uninstallLeavesNoTrace() {
	d.Helper()
	d.must("uninstall", "--purge")
	if got := testenv.ReadFile(d, d.config); got != d.original {
		d.Errorf("the config is %q, want %q", got, d.original)
	}
	if left := d.holders("Bearer ccp"); left != nil {
		d.Errorf("tokens are left in %s", left)
	}
}

func everyFault(t *testing.T, clients []string, try func(*desk, testenv.Fault, testenv.Strike)) {
	t.Parallel()
	for _, client := range clients {
		for _, fault := range []testenv.Fault{testenv.Kill, testenv.DiskFull} {
			t.Run(client, func(t *testing.T) {
				t.Parallel()
				testenv.EveryStep(t, fault, func(t *testing.T, strike testenv.Strike) { try(newDesk(t, client), fault, strike) })
			})
		}
	}
}

func TestInstallSurvivesAFaultAtEveryStep(t *testing.T) {
	everyFault(t, []string{"claude"}, func(d *desk, fault testenv.Fault, strike testenv.Strike) {
		first := d.struck(strike, d.install...)
		claims := d.publisher.Claims()
		saved := len(claims) == 1 && d.holders(claims[0].ValidatorToken) != nil
		if config := testenv.ReadFile(d, d.config); config != d.original && (!saved || !strings.Contains(config, claims[0].DeployerToken)) {
			d.Fatalf("the config is neither old nor new:\n%s", config)
		}
		if len(claims) == 1 && (first.Code == 2 || first.Code >= 5) {
			d.Errorf("exit %d after a claim", first.Code)
		}
		if strings.Contains(first.Output, "send a new code") != (fault == testenv.DiskFull && len(claims) == 1 && !saved) {
			d.Errorf("it misjudges whether the tokens were saved")
		}
		written := testenv.ReadFile(d, d.config) != d.original
		if written && first.Code > 0 {
			d.Errorf("exit %d, though the config is written", first.Code)
		}

		// Only a kill between marking the code and saving the reply may cost it.
		code, out := d.run(d.install...)
		lost := !written && code == 6
		if lost && (saved || len(claims) == 0 && fault == testenv.DiskFull) || code != 0 && code != 6 || len(d.publisher.Claims()) > 1 {
			d.Fatalf("the second run exits %d after %d claims\n%s", code, len(d.publisher.Claims()), out)
		}
		if !lost {
			if _, out := d.run("doctor", "--no-probe"); strings.Count(out, "ok   tools") != 2 {
				d.Errorf("doctor says:\n%s", out)
			}
		}
		d.uninstallLeavesNoTrace()
	})
}

func TestUninstallSurvivesAFaultAtEveryStep(t *testing.T) {
	everyFault(t, []string{"openclaw"}, func(d *desk, _ testenv.Fault, strike testenv.Strike) {
		d.must(d.install...)
		// OpenClaw puts this older copy back if it finds the config much smaller.
		testenv.WriteFile(d, d.config+".bak", strings.Replace(testenv.ReadFile(d, d.config), "keep", "older", 1))
		d.struck(strike, "uninstall", "--purge")
		d.uninstallLeavesNoTrace()
		if got := testenv.ReadFile(d, d.config+".bak"); got != d.original || d.holders("older") == nil {
			d.Errorf("the backup is %q, and the older one is in %s", got, d.holders("older"))
		}
	})
}

func TestDoctorFixSurvivesAFaultAtEveryStep(t *testing.T) {
	everyFault(t, []string{"codex"}, func(d *desk, _ testenv.Fault, strike testenv.Strike) {
		d.publisher.SetFaults(standin.Faults{EditManifest: func(m []byte) []byte {
			return bytes.ReplaceAll(m, []byte("tool_timeout_sec = 120"), []byte("required = true"))
		}})
		d.must(d.install...)
		want := strings.ReplaceAll(testenv.ReadFile(d, d.config), "required = true", "required = false")
		d.publisher.Revoke(d.publisher.Claims()[0].InstallID)
		fix := []string{"doctor", "--no-probe", "--fix", "--yes"}
		d.struck(strike, fix...)
		if _, out := d.run(fix...); testenv.ReadFile(d, d.config) != want {
			d.Errorf("the second run did not finish:\n%s", out)
		}
		d.uninstallLeavesNoTrace()
	})
}
