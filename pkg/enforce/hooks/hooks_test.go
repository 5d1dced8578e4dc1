//go:build unix

package hooks

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"ccp/pkg/frost"
	"ccp/pkg/policy"
	"ccp/pkg/testkit/testenv"
)

func setOf(t *testing.T, script string) Set {
	s := Set{Env: testenv.Scratch(t), Root: t.TempDir(), Files: []frost.Artifact{
		{Path: "hooks/a", Mode: 0o755}, {Path: "hooks/data", Mode: frost.ModePlain},
		{Path: "hooks/lib/helper", Mode: 0o755},
	}}
	path := filepath.Join(s.Root, "hooks/a")
	testenv.WriteFile(t, path, "#!/bin/sh\n"+script)
	if err := os.Chmod(path, 0o755); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestAHookThatOverrunsIsNamed(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	err := setOf(t, "/bin/sleep 600; exit 0").Run(ctx, policy.Call{})
	if err == nil || !strings.Contains(err.Error(), "hooks/a did not finish") {
		t.Errorf("got %v", err)
	}
}

func TestAHookNeedNotReadALargeEvent(t *testing.T) {
	call := policy.Call{Input: json.RawMessage(`"` + strings.Repeat("x", 4<<20) + `"`)}
	if err := setOf(t, "echo chatter").Run(t.Context(), call); err != nil {
		t.Error(err)
	}
	if _, denied := errors.AsType[*Denial](setOf(t, "exit 2").Run(t.Context(), call)); !denied {
		t.Error("exit 2 is no denial")
	}
}

func TestAHookGetsOneLineAndNoSecret(t *testing.T) {
	s := setOf(t, `read -r event; echo "$event$CCP_IDENTITY" >&2; exit 2`)
	s.Env = s.Env.With("CCP_IDENTITY=secret")
	err := s.Run(t.Context(), policy.Call{
		Client: "codex", Dir: "/w", Kind: policy.Shell, Tool: "Bash", Input: json.RawMessage("{\n}"), Command: "a && b",
	})
	const want = `{"format":1,"event":"pre_tool_use","client":"codex","cwd":"/w",` +
		`"kind":"shell","tool":"Bash","input":{},"command":"a && b"}`
	if denial, _ := errors.AsType[*Denial](err); denial == nil || denial.Reason != want {
		t.Errorf("got %v", err)
	}
	if _, err := s.Try(t.Context()); err != nil {
		t.Errorf("a denial fails the trial: %v", err)
	}
}

func TestASyntaxErrorFailsTheTrialThoughItExits2(t *testing.T) {
	failed, err := setOf(t, "if then").Try(t.Context())
	if failed != "hooks/a" || !strings.Contains(err.Error(), "syntax error") {
		t.Errorf("got %v", err)
	}
}
