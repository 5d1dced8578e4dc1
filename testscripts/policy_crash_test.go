package testscripts

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
	"ccp/pkg/enforce"
	"ccp/pkg/enforce/approval/approvaltest"
	"ccp/pkg/testkit/testenv"
)

const rmEvent = `{"cwd":"/","tool_name":"Bash","tool_input":{"command":"rm x"}}`

func (d *workstation) feed(stdin string, args ...string) (int, string) {
	var out bytes.Buffer
	code := cli.Run(d.Context(), args, d.env, &ui.Console{In: strings.NewReader(stdin), Out: &out, Err: &out})
	return code, out.String()
}

func (d *workstation) feedWithFault(inject testenv.Injector, stdin string, args ...string) testenv.Outcome {
	cmd := exec.Command("ccp", args...)
	cmd.Env, cmd.Dir, cmd.Stdin = d.env.Vars, d.env.Dir, strings.NewReader(stdin)
	return inject(cmd)
}

func TestPolicyEnableSurvivesAFaultAtEveryStep(t *testing.T) {
	everyFault(t, []string{"codex"}, func(d *workstation, _ testenv.Fault, inject testenv.Injector) {
		enable := []string{"policy", "enable", "--yes", "--client", "codex", "--preset", "supabase"}
		d.runWithFault(inject, enable...)
		if config := testenv.ReadFile(d, d.config); !strings.Contains(config, d.original) {
			d.Fatalf("the config is now %q", config)
		}
		d.must(enable...)
		d.uninstallLeavesNoTrace()
	})
}

func TestAnApprovalIsSpentAtMostOnceWhateverTheFault(t *testing.T) {
	everyFault(t, []string{"claude"}, func(d *workstation, _ testenv.Fault, inject testenv.Injector) {
		approver := approvaltest.New(d.T)
		home, _ := d.env.CCPHome()
		const policy = "approvers.ops = [%q]\n[[rule]]\ncommand = 'rm'\naction = 'approve'\nby = 'ops'"
		testenv.WriteFile(d, enforce.LocalPath(home), fmt.Sprintf(policy, approver.PublicKey))
		allowed := func() bool {
			code, out := d.feed(rmEvent, "hook", "claude")
			return code == 0 && out == ""
		}
		grant := func() { approver.Grant(d.T, d.env, approvaltest.Requests(d.T, d.env)[0].ID()) }
		allowed()
		grant()
		first := d.feedWithFault(inject, rmEvent, "hook", "claude")
		if allowed() && first.Code == 0 && first.Output == "" || allowed() {
			d.Fatal("one approval let two calls through")
		}
		grant()
		if !allowed() {
			d.Error("a new approval does not let the call through")
		}
	})
}

func TestAKilledApprovalInitLeavesAWholeKeyOrNone(t *testing.T) {
	t.Parallel()
	testenv.EveryStep(t, testenv.Kill, func(t *testing.T, inject testenv.Injector) {
		d := newWorkstation(t, "claude")
		d.feedWithFault(inject, "passphrase\n", "approval", "init", "--key", "key")
		// With no passphrase it stops short of the slow part.
		code, out := d.run("approval", "init", "--key", "key")
		if code != 0 && !strings.Contains(out, "passphrase is empty") {
			t.Errorf("the second run exits %d\n%s", code, out)
		}
	})
}
