//go:build unix

package enforce_test

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"ccp/clients/hermes"
	ccpd "ccp/pkg/authority/command"
	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
	"ccp/pkg/enforce"
	"ccp/pkg/enforce/approval/approvaltest"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

func TestABundleHooksDenialSpendsNoApproval(t *testing.T) {
	env, approver := testenv.Scratch(t), approvaltest.New(t)
	env = env.With("CCPD_DIR=" + env.Abs("ccpd"))
	authority, err := standin.StartAuthority(env, env.Abs("ccpd"), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer authority.Close()
	testenv.WriteFile(t, env.Abs("bundle/policies/a.toml"),
		fmt.Sprintf("approvers.ops = [%q]\nrule = [{command = 'make deploy', action = 'approve', by = 'ops'}]", approver.PublicKey))
	testenv.WriteFile(t, env.Abs("bundle/hooks/freeze"), "#!/bin/sh\n[ ! -e \"$HOME/frozen\" ] || { echo Frozen >&2; exit 2; }\n")
	var invite, said strings.Builder
	if os.Chmod(env.Abs("bundle/hooks/freeze"), 0o755) != nil ||
		ccpd.Run(t.Context(), []string{"publish", "bundle"}, env, &ui.Console{Out: &said, Err: &said}) != 0 ||
		ccpd.Run(t.Context(), []string{"invite", "laptop"}, env, &ui.Console{Out: &invite, Err: &said}) != 0 ||
		cli.Run(t.Context(), []string{"enroll", "--yes"}, env, &ui.Console{In: strings.NewReader(invite.String()), Out: &said, Err: &said}) != 0 {
		t.Fatal(&said)
	}

	tries := 0
	want := func(denial string) {
		t.Helper()
		tries++
		event := fmt.Sprintf(`{"tool_name":"terminal","tool_input":{"command":"make deploy","description":"try %d"}}`, tries)
		got := enforce.Hook{Client: hermes.Client{}, Env: env}.Answer(t.Context(), strings.NewReader(event))
		if (got.Exit == 0) != (denial == "") || !strings.Contains(got.Stderr, denial) {
			t.Fatalf("got %+v, want %q", got, denial)
		}
	}
	want("ccp approval grant")
	approver.Grant(t, env, approvaltest.Requests(t, env)[0].ID())
	testenv.WriteFile(t, env.Abs("frozen"), "")
	want("Frozen")
	if err := os.Remove(env.Abs("frozen")); err != nil {
		t.Fatal(err)
	}
	want("")
	want("already spent")
}
