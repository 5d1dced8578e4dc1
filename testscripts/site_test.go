package testscripts

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/creack/pty"
	"github.com/rogpeppe/go-internal/testscript"

	"ccp/pkg/base/host"
	"ccp/pkg/base/safefile"
	"ccp/pkg/testkit/standin"
	"ccp/pkg/testkit/testenv"
)

func init() { commands["site"] = site }

var siteCallsSeen sync.Map // *testscript.TestScript to int

var siteTools = map[string]string{
	"get_deployment_status":       "status",
	"validate_site":               "validate",
	"create_credential_input":     "page",
	"get_credential_input_status": "poll",
	"check_deployment_readiness":  "ready",
	"plan_deployment":             "plan",
	"deploy_proposal":             "DEPLOY",
	"plan_rollback":               "candidates",
	"rollback_proposal":           "ROLLBACK",
}

// site drives deployments at the stand-in publisher, and the person at the terminal:
//
//	upload PROJECT CONTENT    set $REF and $ARTIFACT
//	release PROJECT CONTENT   deploy as someone else, and set $RELEASED
//	advance DURATION          move the publisher's clock on
//	fault [NAME ARG...]...    replace the faults
//	calls [WORD...]           want these calls since the last time; "..." is any, and polls in a row count as one
//	tty CODE ACTS ARG...      run ccp at a terminal, whose screen is stderr; see person
func site(ts *testscript.TestScript, neg bool, args []string) {
	usage(ts, !neg && len(args) > 0, "site VERB [ARG...]")
	switch p := publisherOf(ts); args[0] {
	case "upload":
		ref, artifact := p.Upload(args[1], args[2])
		ts.Setenv("REF", ref)
		ts.Setenv("ARTIFACT", artifact)
	case "release":
		ts.Setenv("RELEASED", p.Release(args[1], args[2]))
	case "advance":
		d, err := time.ParseDuration(args[1])
		ts.Check(err)
		p.Advance(d)
	case "fault":
		p.SetFaults(siteFaults(ts, args[1:]))
	case "calls":
		all := p.Calls()
		from, _ := siteCallsSeen.Swap(ts, len(all))
		seen, _ := from.(int)
		var got []string
		for _, c := range all[seen:] {
			if word := siteTools[c.Tool]; word != "" {
				got = append(got, word)
			}
		}
		got = slices.CompactFunc(got, func(a, b string) bool { return a == "poll" && b == "poll" })
		if !slices.Equal(got, args[1:]) && !slices.Contains(args, "...") {
			ts.Fatalf("the publisher saw %v", got)
		}
	case "tty":
		atTerminal(ts, args[1], strings.Split(args[2], ","), args[3:])
		// A killed run's last request may still be queued, and must not count as the next run's.
		testenv.WaitFor(ts, "the publisher to finish its requests", p.Idle)
	default:
		ts.Fatalf("unknown verb %s", args[0])
	}
}

func siteFaults(ts *testscript.TestScript, args []string) standin.Faults {
	f := standin.Faults{Answers: map[string]string{}, Require: map[string]string{}}
	next := func() string {
		word := args[0]
		args = args[1:]
		return word
	}
	for len(args) > 0 {
		switch name := next(); name {
		case "answer":
			tool := next()
			f.Answers[tool] = next()
		case "require":
			tool := next()
			f.Require[tool] = next()
		case "lose":
			f.LoseReply = next()
		case "stall":
			f.Stall = true
		case "change":
			f.ExtraChange = next()
		case "page":
			f.EditPage = strings.NewReplacer(next(), next()).Replace
		default:
			ts.Fatalf("unknown fault %s", name)
		}
	}
	return f
}

// browser leaves no connection open, so that the publisher can become idle.
var browser = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func enterCredentials(ts *testscript.TestScript, page string) {
	address, fragment, _ := strings.Cut(page, "#")
	form, err := url.ParseQuery(fragment)
	ts.Check(err)
	ts.Setenv("SUBMISSION", form.Get("submissionToken"))
	reply, err := browser.PostForm(address, form) //nolint:noctx // on loopback, in a test
	ts.Check(err)
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		ts.Fatalf("the page answers %s", reply.Status)
	}
}

// followBrowser waits for the story's browser, and returns the page that its file leads to.
func followBrowser(ts *testscript.TestScript) string {
	testenv.WaitFor(ts, "the browser to be started", func() bool { return safefile.Exists(ts.MkAbs("opened")) })
	target := regexp.MustCompile(`url=([^"]+)`).FindStringSubmatch(ts.ReadFile("page.html"))[1]
	reply, err := browser.Get(target) //nolint:noctx // on loopback, in a test
	ts.Check(err)
	defer reply.Body.Close()
	return reply.Request.URL.String()
}

// A cue is a page's URL, a phrase to type, or the question for a candidate.
var cue = regexp.MustCompile(`(http://\S+#\S+)\s|type '(.*)': |to restore: `)

// atTerminal takes one act for each cue, and wants all of them used. "-" is none.
func atTerminal(ts *testscript.TestScript, code string, acts, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(filepath.SplitList(ts.Getenv("PATH"))[0], "ccp"), args...)
	cmd.Dir, cmd.Env, cmd.Stdout = ts.MkAbs("."), host.Scratch(ts.MkAbs("home"), runtime.GOOS).Vars, ts.Stdout()
	for _, name := range []string{"PATH", "CCP_HOME", "TMPDIR", "GORACE", "BROWSER", "WORK"} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	terminal, err := pty.Start(cmd)
	ts.Check(err)
	defer terminal.Close()
	acts = slices.DeleteFunc(acts, func(act string) bool { return act == "-" })
	var screen bytes.Buffer
	for buffer, read := make([]byte, 4096), 0; ; {
		n, err := terminal.Read(buffer)
		screen.Write(buffer[:n])
		if err != nil {
			break
		}
		unread := screen.String()[read:]
		if found := cue.FindStringSubmatch(unread); found != nil {
			usage(ts, len(acts) > 0, "one more act, for\n"+screen.String())
			read += strings.Index(unread, found[0]) + len(found[0])
			person(ts, cmd, terminal, acts[0], found[1], found[2])
			acts = acts[1:]
		}
	}
	_ = cmd.Wait() // its code is checked
	fmt.Fprint(ts.Stderr(), strings.ReplaceAll(screen.String(), "\r", ""))
	if got := strconv.Itoa(cmd.ProcessState.ExitCode()); got != code || len(acts) > 0 || ctx.Err() != nil {
		ts.Fatalf("exit code %s, want %s; acts left: %v", got, code, acts)
	}
}

// person does the parts of an act, which "+" joins.
func person(ts *testscript.TestScript, cmd *exec.Cmd, keyboard io.Writer, act, page, phrase string) {
	p := publisherOf(ts)
	seen := len(p.Calls())
	for part := range strings.SplitSeq(act, "+") {
		switch part {
		case "enter":
			enterCredentials(ts, page)
		case "follow":
			enterCredentials(ts, followBrowser(ts))
		case "confirm":
			fmt.Fprintln(keyboard, phrase)
		case "idle":
		case "kill":
			ts.Check(cmd.Process.Kill())
		case "kill-once-sent":
			deploys := func(c standin.Call) bool { return c.Tool == "deploy_proposal" }
			testenv.WaitFor(ts, "the run to deploy", func() bool {
				return slices.ContainsFunc(p.Calls()[seen:], deploys)
			})
			ts.Check(cmd.Process.Kill())
		case "wait-an-hour":
			p.Advance(time.Hour)
		case "replan":
			p.SetFaults(standin.Faults{ExtraChange: "delete every old file"})
		case "release":
			p.Release("shop", "a colleague's")
		case "second-run":
			second := exec.CommandContext(context.Background(), cmd.Path, "site", "rollback", "shop")
			second.Env = cmd.Env
			out, _ := second.CombinedOutput() // the story checks what it says
			fmt.Fprintf(ts.Stdout(), "%s", out)
		default:
			fmt.Fprintln(keyboard, part)
		}
	}
}
