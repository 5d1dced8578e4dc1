package testscripts

import (
	"bytes"
	"fmt"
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

// A workstation is a home with one agent's config, and a publisher's code for it.
type workstation struct {
	*testing.T
	env              host.Env
	publisher        *standin.Publisher
	config, original string
	install          []string
}

var originalConfigs = map[string]string{
	"codex":    "model = 'mine' # keep\n",
	"claude":   `{"theme": "mine"}`,
	"hermes":   "model: mine # keep\n",
	"openclaw": "{logging: {level: 'info'}} // keep\n",
}

func newWorkstation(t *testing.T, client string) *workstation {
	p := standin.StartPublisherFor(t)
	env := testenv.Scratch(t).With(host.AccessCodeVar+"="+p.NewCode(), "GORACE=atexit_sleep_ms=0")
	d := &workstation{T: t, env: env, publisher: p, original: originalConfigs[client]}
	agents, _ := all.Named(d.env, []string{client}, "")
	d.config, d.install = agents[0].Config.Path, []string{"install", p.URL, "--client", client, "--no-probe"}
	testenv.WriteFile(t, d.config, d.original)
	return d
}

func (d *workstation) run(args ...string) (int, string) {
	var out bytes.Buffer
	return cli.Run(d.Context(), args, d.env, &ui.Console{In: strings.NewReader(""), Out: &out, Err: &out}), out.String()
}

func (d *workstation) must(args ...string) {
	d.Helper()
	if code, out := d.run(args...); code != 0 {
		d.Fatalf("ccp %s: exit %d\n%s", args[0], code, out)
	}
}

func (d *workstation) runWithFault(inject testenv.Injector, args ...string) testenv.Outcome {
	cmd := exec.Command("ccp", args...)
	cmd.Env, cmd.Dir = d.env.Vars, d.env.Dir
	out := inject(cmd)
	d.Log(out.Output)
	_ = os.Chtimes(d.config+".lock", time.Time{}, time.Now().Add(-time.Minute)) // rather than wait for it to go stale
	return out
}

// holders lists the files that hold some text.
func (d *workstation) holders(text string) (paths []string) {
	_ = filepath.WalkDir(d.env.Dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.Type().IsRegular() && strings.Contains(testenv.ReadFile(d, path), text) {
			paths = append(paths, path)
		}
		return err
	})
	return paths
}

func (d *workstation) uninstallLeavesNoTrace() {
	d.Helper()
	d.must("uninstall", "--purge")
	if got := testenv.ReadFile(d, d.config); got != d.original {
		d.Errorf("the config is %q, want %q", got, d.original)
	}
	if left := d.holders("Bearer ccp"); left != nil {
		d.Errorf("tokens are left in %s", left)
	}
}

// withOwnDeployer gives the user an entry that the install replaces, in JSON or JSON5.
func (d *workstation) withOwnDeployer(format string) {
	d.original = fmt.Sprintf(format, `{"company-cloudflare-deployer": {"command":"mine"}}`)
	d.install = append(d.install, "--yes")
	testenv.WriteFile(d, d.config, d.original)
}

func everyFault(t *testing.T, clients []string, try func(*workstation, testenv.Fault, testenv.Injector)) {
	t.Parallel()
	for _, client := range clients {
		for _, fault := range []testenv.Fault{testenv.Kill, testenv.DiskFull} {
			t.Run(client, func(t *testing.T) {
				t.Parallel()
				testenv.EveryStep(t, fault, func(t *testing.T, inject testenv.Injector) {
					try(newWorkstation(t, client), fault, inject)
				})
			})
		}
	}
}

func TestInstallSurvivesAFaultAtEveryStep(t *testing.T) {
	everyFault(t, []string{"claude"}, func(d *workstation, fault testenv.Fault, inject testenv.Injector) {
		d.withOwnDeployer(`{"theme": "mine", "mcpServers": %s}`)
		first := d.runWithFault(inject, d.install...)
		claims := d.publisher.Claims()
		saved := len(claims) == 1 && d.holders(claims[0].ValidatorToken) != nil
		config := testenv.ReadFile(d, d.config)
		if config != d.original && (!saved || !strings.Contains(config, claims[0].DeployerToken)) {
			d.Fatalf("the config is neither old nor new:\n%s", config)
		}
		if len(claims) == 1 && (first.Code == 2 || first.Code >= 5) {
			d.Errorf("exit %d after a claim", first.Code)
		}
		needsNewCode := fault == testenv.DiskFull && len(claims) == 1 && !saved
		if strings.Contains(first.Output, "send a new code") != needsNewCode {
			d.Errorf("it misjudges whether the tokens were saved")
		}
		written := testenv.ReadFile(d, d.config) != d.original
		if written && first.Code > 0 {
			d.Errorf("exit %d, though the config is written", first.Code)
		}

		// Only a kill between marking the code and saving the reply may cost it.
		code, out := d.run(d.install...)
		lost := !written && code == 6
		if lost && (saved || len(claims) == 0 && fault == testenv.DiskFull) ||
			code != 0 && code != 6 || len(d.publisher.Claims()) > 1 {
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
	everyFault(t, []string{"openclaw"}, func(d *workstation, _ testenv.Fault, inject testenv.Injector) {
		d.withOwnDeployer("{mcp: {servers: %s}} // keep\n")
		d.must(d.install...)
		// OpenClaw puts this older copy back if it finds the config much smaller.
		testenv.WriteFile(d, d.config+".bak", strings.Replace(testenv.ReadFile(d, d.config), "keep", "older", 1))
		d.runWithFault(inject, "uninstall", "--purge")
		d.uninstallLeavesNoTrace()
		if got := testenv.ReadFile(d, d.config+".bak"); got != d.original || d.holders("older") == nil {
			d.Errorf("the backup is %q, and the older one is in %s", got, d.holders("older"))
		}
	})
}

func TestDoctorFixSurvivesAFaultAtEveryStep(t *testing.T) {
	everyFault(t, []string{"codex"}, func(d *workstation, _ testenv.Fault, inject testenv.Injector) {
		d.publisher.SetFaults(standin.Faults{EditManifest: func(m []byte) []byte {
			return bytes.ReplaceAll(m, []byte("tool_timeout_sec = 120"), []byte("required = true"))
		}})
		d.must(d.install...)
		want := strings.ReplaceAll(testenv.ReadFile(d, d.config), "required = true", "required = false")
		d.publisher.Revoke(d.publisher.Claims()[0].InstallID)
		fix := []string{"doctor", "--no-probe", "--fix", "--yes"}
		d.runWithFault(inject, fix...)
		if _, out := d.run(fix...); testenv.ReadFile(d, d.config) != want {
			d.Errorf("the second run did not finish:\n%s", out)
		}
		d.uninstallLeavesNoTrace()
	})
}
