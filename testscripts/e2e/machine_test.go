// Package e2e runs the built ccp with the real agents, which .ci/tools installs.
// Run it in a loopback-only network namespace, as .ci/run does.
package e2e

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/publisher/contract"
	"ccp/pkg/testkit/testenv"
)

// realAgents are those that can be installed from a registry.
var realAgents = []string{"codex", "claude", "openclaw", "copilot", "gemini"}

// servedAgents are those of them that a publisher's code can serve.
var servedAgents = slices.DeleteFunc(slices.Clone(realAgents), func(id string) bool {
	return !slices.Contains(contract.ClientIDs(), id)
})

// binDir holds the built programs and the agents' caches. An isolated test's process inherits it.
var binDir = os.Getenv(binDirVar)

const binDirVar = "CCP_TEST_BIN"

func TestMain(m *testing.M) {
	if !testenv.Isolated() {
		var err error
		if binDir, err = os.MkdirTemp("", "ccp-e2e"); err != nil {
			panic(err)
		}
		defer func() { _ = os.RemoveAll(binDir) }()
		if err := os.Setenv(binDirVar, binDir); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// build links nothing if the programs are there and up to date.
var build = sync.OnceValue(func() error {
	cmd := exec.Command("go", "build", "-ldflags=-s", "-o", binDir, "ccp/cmd/ccp", "ccp/cmd/ccpd")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
})

// A machine is a scratch home with ccp and the pinned tools on its PATH.
type machine struct {
	t   *testing.T
	env host.Env
	// mayFail has run accept any exit code.
	mayFail bool
	limit   time.Duration // for each run, if not the usual one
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
	if slices.Contains(tools, "copilot") {
		env = env.With(copilotVars(t)...)
	}
	return &machine{t: t, env: env.With(
		"PATH="+binDir+string(os.PathListSeparator)+toolPath(t, tools),
		"TMPDIR="+t.TempDir(),
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1",
		"NODE_COMPILE_CACHE="+filepath.Join(binDir, "node-cache"), // It saves a quarter of each start.
	)}
}

// toolPath has the pinned programs, less the agents that are not wanted: ccp governs and asks all that it finds.
func toolPath(t *testing.T, wanted []string) string {
	dirs := filepath.SplitList(testenv.ToolPath())
	for i, dir := range dirs {
		if !safefile.Exists(filepath.Join(dir, realAgents[0])) {
			continue
		}
		dirs[i] = t.TempDir()
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if slices.Contains(realAgents, e.Name()) && !slices.Contains(wanted, e.Name()) {
				continue
			}
			if err := os.Symlink(filepath.Join(dir, e.Name()), filepath.Join(dirs[i], e.Name())); err != nil {
				t.Fatal(err)
			}
		}
	}
	return strings.Join(dirs, string(os.PathListSeparator))
}

func (m *machine) path(rel string) string { return m.env.Expand(rel) }

// run runs a program with some standard input, wants an exit code, and returns
// its standard output.
func (m *machine) run(want int, stdin string, argv ...string) string {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), cmp.Or(m.limit, 4*time.Minute))
	defer cancel()
	cmd, err := m.env.Command(ctx, argv...)
	if err != nil {
		m.t.Fatal(err)
	}
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewBufferString(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != want && !m.mayFail {
		m.t.Fatalf("%q: %v, want exit %d\n%s%s", argv, err, want, &stdout, &stderr)
	}
	return stdout.String()
}
