// Package e2e runs the built ccp with the real agents, which .ci/tools installs.
// Run it in a loopback-only network namespace, as .ci/run does.
package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"ccp/pkg/base/host"
	"ccp/pkg/testkit/testenv"
)

// realAgents are those that can be installed from a registry.
var realAgents = []string{"codex", "claude", "openclaw"}

var binDir string

func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "ccp-e2e"); err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(binDir) }()
	m.Run()
}

var build = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-o", binDir, "ccp/cmd/ccp", "ccp/cmd/ccpd")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

// A machine is a scratch home with ccp and the pinned tools on its PATH.
type machine struct {
	t   *testing.T
	env host.Env
}

// newMachine skips the test unless the named tools are installed.
func newMachine(t *testing.T, tools ...string) *machine {
	t.Helper()
	for _, tool := range tools {
		testenv.Tool(t, tool)
	}
	if err := build(); err != nil {
		t.Fatal(err)
	}
	env := testenv.Scratch(t)
	return &machine{t, env.With(
		"PATH="+binDir+string(os.PathListSeparator)+testenv.ToolPath(),
		"TMPDIR="+t.TempDir(),
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
	)}
}

func (m *machine) path(rel string) string { return filepath.Join(m.env.Dir, rel) }

// run runs a program with some standard input, wants an exit code, and returns
// its standard output.
func (m *machine) run(want int, stdin string, argv ...string) string {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), 4*time.Minute)
	defer cancel()
	cmd, err := m.env.Command(ctx, argv...)
	if err != nil {
		m.t.Fatal(err)
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewBufferString(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != want {
		m.t.Fatalf("%q: %v, want exit %d\n%s%s", argv, err, want, &stdout, &stderr)
	}
	return stdout.String()
}
