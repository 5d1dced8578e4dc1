package all_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"ccp/clients/all"
	ccpd "ccp/pkg/authority/command"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
	"ccp/pkg/testkit/standin"
)

// TestMain gives the story a ccp and a ccpd whose only change is one more agent in the list.
func TestMain(m *testing.M) {
	withQuill := func(run func(context.Context, []string, host.Env, *ui.Console) int) func() {
		return func() {
			all.Add(quill{})
			os.Exit(run(context.Background(), os.Args[1:], host.Current(), ui.Stdio()))
		}
	}
	testscript.Main(m, map[string]func(){"ccp": withQuill(cli.Run), "ccpd": withQuill(ccpd.Run)})
}

func TestANewAgentIsOnePackageAndOneLine(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the story uses sh scripts and Unix modes")
	}
	testscript.Run(t, testscript.Params{
		Files: []string{"testdata/new_agent.txtar"},
		Setup: func(e *testscript.Env) error {
			programs := filepath.SplitList(e.Getenv("PATH"))[0]
			e.Vars = append(e.Vars, host.Scratch(filepath.Join(e.WorkDir, "home"), runtime.GOOS).Vars...)
			e.Setenv("PATH", programs+string(os.PathListSeparator)+filepath.Join(e.WorkDir, "bin"))
			e.Setenv("CCP_HOME", filepath.Join(e.WorkDir, "state"))
			e.Setenv("CCPD_DIR", filepath.Join(e.WorkDir, "ccpd"))
			e.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"serve": serve, "abandon": abandon},
	})
}

// serve starts ccpd and a publisher, and sets $GUIDE, $CODE and $INVITE.
func serve(ts *testscript.TestScript, _ bool, _ []string) {
	authority, err := standin.StartAuthority(host.Scratch(ts.Getenv("HOME"), runtime.GOOS), ts.MkAbs("ccpd"),
		ts.Stdout())
	ts.Check(err)
	ts.Defer(authority.Close)
	publisher, err := standin.StartPublisher()
	ts.Check(err)
	ts.Defer(publisher.Close)
	ts.Setenv("GUIDE", publisher.URL)
	ts.Setenv("CODE", publisher.NewCode())
	ts.Check(ts.Exec("ccpd", "invite", "laptop"))
	ts.Setenv("INVITE", ts.ReadFile("stdout"))
}

// abandon leaves a lock as an agent that was killed two seconds ago would.
func abandon(ts *testscript.TestScript, _ bool, args []string) {
	then := time.Now().Add(-2 * time.Second)
	ts.Check(os.Mkdir(ts.MkAbs(args[0]), 0o700))
	ts.Check(os.Chtimes(ts.MkAbs(args[0]), then, then))
}
