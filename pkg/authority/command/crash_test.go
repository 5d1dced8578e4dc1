package command

import (
	"cmp"
	"context"
	"flag"
	"os"
	"os/exec"
	"strings"
	"testing"

	"ccp/pkg/authority"
	"ccp/pkg/authority/store"
	"ccp/pkg/base/host"
	"ccp/pkg/base/ui"
	"ccp/pkg/frost"
	"ccp/pkg/testkit/testenv"
)

const asProgramVar = "TEST_AS_CCPD"

var everyStep = flag.Bool("every-step", false, "inject a fault at every step of each command, which takes minutes")

// TestMain doubles as ccpd, for tests that need a process to kill.
func TestMain(m *testing.M) {
	if env := host.Current(); env.Get(asProgramVar) != "" {
		os.Exit(Run(context.Background(), os.Args[1:], env, ui.Stdio()))
	}
	os.Exit(m.Run())
}

// again runs line after a run that was cut short, unless that one got as far as making file.
func (a admin) again(line, file string) {
	a.Helper()
	if _, err := os.Stat(a.env.Abs(file)); err != nil {
		a.run(line, 0)
	}
}

func (a admin) service(dir string) *authority.Service {
	service, err := authority.Open(a.Context(), store.Location{Dir: a.env.Abs(dir)})
	must(a.T, err)
	a.Cleanup(func() { must(a.T, service.Close()) })
	return service
}

func (a admin) secret(file string) string {
	text, err := readSecret(a.env.Abs(file))
	must(a.T, err)
	return text
}

func (a admin) redeem(text string) {
	a.Helper()
	invite, err := frost.ParseInvite(text)
	must(a.T, err)
	_, err = a.service("d").Enroll(a.Context(), invite.Token(), frost.EnrollRequest{PublicKey: frost.NewKey().Public()})
	must(a.T, err)
}

func TestASecondRunFinishesAfterAnyFault(t *testing.T) {
	site := admin{t, testenv.Scratch(t)}
	site.write("b/docs/a.md", "one")
	site.write("list.csv", "ann\nbob\n")
	site.run(initLine+" --dir d --key k", 0)
	site.run("publish b --dir d --key k", 0)
	site.run("backup old --dir d", 0)
	site.write("b/docs/a.md", "two")

	for line, finish := range map[string]func(a admin, line string){
		initLine + " --dir e --key new": func(a admin, line string) {
			a.again(line, "new")
			a.run("publish b --dir e --key new --dry-run", 0)
			must(a.T, a.service("e").CheckOperator(a.Context(), a.secret("new.operator-token")))
		},
		"publish b --dir d --key k": func(a admin, line string) { a.run(line, 0, "version 2") },
		"rotate --dir d --key k": func(a admin, line string) {
			a.run(line, 0)
			a.run("publish b --dir d --key k --dry-run", 0)
		},
		"invite --from list.csv --out out.csv --dir d": func(a admin, line string) {
			a.again(line, "out.csv")
			text := a.secret("out.csv")
			a.redeem(text[strings.LastIndex(text, ",")+1:])
		},
		"operator-token token --dir d": func(a admin, line string) {
			a.again(line, "token")
			must(a.T, a.service("d").CheckOperator(a.Context(), a.secret("token")))
		},
		"backup new --dir d": func(a admin, line string) {
			a.again(line, "new")
			// which is asked once the file has passed every check
			a.run("restore new --dir d", 2, "already holds this authority")
		},
		"restore old --yes --dir d": func(a admin, line string) {
			a.run("versions --dir d", 0, "stable")
			a.run(line, 0)
			a.run("publish b --dir d --key k --dry-run", 0)
		},
	} {
		name := strings.Fields(line)[0]
		// Most steps of these three are SQLite writing a page.
		stride := cmp.Or(map[string]int{"init": 7, "backup": 17, "restore": 13}[name], 2)
		if *everyStep {
			stride = 1
		}
		for _, fault := range []testenv.Fault{testenv.Kill, testenv.DiskFull} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				testenv.EveryNthStep(t, fault, stride, func(t *testing.T, inject testenv.Injector) {
					a := admin{t, testenv.Scratch(t)}
					a.env = a.env.With("TMPDIR=" + t.TempDir())
					must(t, os.CopyFS(a.env.Dir, os.DirFS(site.env.Dir)))
					cmd := exec.Command(os.Args[0], strings.Fields(line)...)
					cmd.Dir, cmd.Env = a.env.Dir, a.env.With(asProgramVar+"=1", "GORACE=atexit_sleep_ms=0").Vars
					t.Log(inject(cmd).Output)
					finish(a, line)
				})
			})
		}
	}
}
