// Package testscripts tells ccp's behaviour as txtar stories that drive the real
// commands, in a scratch home, against servers on loopback.
package testscripts

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	ccpd "ccp/pkg/authority/command"
	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/base/ui"
	"ccp/pkg/cli"
	"ccp/pkg/testkit/testenv"
)

func TestMain(m *testing.M) {
	program := func(run func(context.Context, []string, host.Env, *ui.Console) int) func() {
		return func() { os.Exit(run(context.Background(), os.Args[1:], host.Current(), ui.Stdio())) }
	}
	testscript.Main(m, map[string]func(){
		"ccp": program(cli.Run), "ccpd": program(ccpd.Run),
		"ccp-at": atTime(program(cli.Run)), "ccpd-at": atTime(program(ccpd.Run)),
	})
}

// commands are the words that stories may use. Each file of this package adds its own.
var commands = map[string]func(*testscript.TestScript, bool, []string){
	"exits":     exits,
	"mode":      mode,
	"nowhere":   nowhere,
	"replace":   replace,
	"contains":  contains,
	"listening": listening,
}

func TestScripts(t *testing.T) {
	params := testscript.Params{Dir: "."}
	if runtime.GOOS == "windows" {
		params = testscript.Params{Files: windowsStories()}
	}
	runStories(t, params)
}

func runStories(t *testing.T, params testscript.Params) {
	params.Setup, params.Cmds, params.RequireUniqueNames = setup, commands, true
	testscript.Run(t, params)
}

// testOf returns the subtest that runs a story.
func testOf(ts *testscript.TestScript) testing.TB { return ts.Value(testKey{}).(testing.TB) }

type testKey struct{}

// setup confines a story to $WORK/home, and its PATH to ccp, ccpd and $WORK/bin.
func setup(e *testscript.Env) error {
	e.Values[testKey{}] = e.T()
	programs := filepath.SplitList(e.Getenv("PATH"))[0]
	home, bin := filepath.Join(e.WorkDir, "home"), filepath.Join(e.WorkDir, "bin")
	e.Vars = append(e.Vars, host.Scratch(home, runtime.GOOS).Vars...)
	e.Setenv("PATH", programs+string(os.PathListSeparator)+bin)
	e.Setenv("CCP_HOME", filepath.Join(home, ".config", "ccp"))
	e.Setenv("GORACE", "atexit_sleep_ms=0")
	if runtime.GOOS == "windows" { // where its default is another
		e.Setenv("HERMES_HOME", filepath.Join(home, ".hermes"))
	}
	scripts, _ := filepath.Glob(filepath.Join(bin, "*"))
	for _, script := range scripts {
		if err := os.Chmod(script, 0o755); err != nil {
			return err
		}
	}
	return os.MkdirAll(home, 0o755)
}

func usage(ts *testscript.TestScript, ok bool, text string) {
	if !ok {
		ts.Fatalf("usage: %s", text)
	}
}

// exits runs a program and wants one exit code.
func exits(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) >= 2, "exits CODE PROGRAM [ARG...]")
	got := 0
	var err error
	// A program that was just copied is busy while another story's new process still has it open.
	testenv.WaitFor(ts, args[1]+" to be free", func() bool {
		err = ts.Exec(args[1], args[2:]...)
		return !errors.Is(err, syscall.ETXTBSY)
	})
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit code %d, want %s", got, args[0])
	}
}

// mode wants a file's permission bits. On Windows, a private mode stands for an ACL.
func mode(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2, "mode OCTAL FILE")
	info, err := os.Stat(ts.MkAbs(args[1]))
	ts.Check(err)
	if runtime.GOOS == "windows" {
		private, err := safefile.IsPrivate(ts.MkAbs(args[1]))
		ts.Check(err)
		if args[0] == "0600" && !private {
			ts.Fatalf("%s is not private", args[1])
		}
	} else if got := fmt.Sprintf("%04o", info.Mode().Perm()); got != args[0] {
		ts.Fatalf("%s has mode %s, want %s", args[1], got, args[0])
	}
}

// nowhere wants some text in no file below a folder, nor in any file's name.
func nowhere(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 2 && args[0] != "", "nowhere TEXT DIR")
	ts.Check(filepath.WalkDir(ts.MkAbs(args[1]), func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() && strings.Contains(path+ts.ReadFile(path), args[0]) {
			ts.Fatalf("%s holds %s", path, args[0])
		}
		return err
	}))
}

// replace edits a file as its user would. \n in either text is a line break.
func replace(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 3, "replace FILE OLD NEW")
	lines := strings.NewReplacer(`\n`, "\n")
	text, old := ts.ReadFile(args[0]), lines.Replace(args[1])
	if !strings.Contains(text, old) {
		ts.Fatalf("%s does not hold %q", args[0], old)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, old, lines.Replace(args[2]), 1)), 0o600))
}

// contains is grep for plain text, such as a variable's value.
func contains(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, len(args) == 2 && args[0] != "", "[!] contains TEXT FILE")
	if text := ts.ReadFile(args[1]); strings.Contains(text, args[0]) == neg {
		ts.Fatalf("%s holds %q: %v\n%s", args[1], args[0], neg, text)
	}
}

// listening waits for a server that was started in the background.
func listening(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) == 1, "listening ADDRESS")
	testenv.WaitForListener(ts, args[0])
}
