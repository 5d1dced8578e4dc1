package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/base/tomltable"
	"ccp/pkg/enforce"
	"ccp/pkg/enforce/hooks"
	"ccp/pkg/home/bundle"
	"ccp/pkg/policy"
	"ccp/pkg/policy/program"
)

// Every test runs on this imagined machine, which has no files.
const (
	testHome        = "/home/user"
	testWindowsHome = "C:/Users/user"
)

const testsFolder = "tests"

// A test is a call, and what the bundle must decide about it.
type test struct {
	TestResult
	call policy.Call
	rule string // the name of the rule that must decide, if it matters
}

// A TestResult is the outcome of one [[test]].
type TestResult struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Name   string `json:"name"` // as given, or else the call
	Expect string `json:"expect"`
	Got    string `json:"got"`
	By     string `json:"by"` // what decided
	Passed bool   `json:"passed"`
}

// addTests reads one file below tests/.
func (r *reader) addTests(name string, info fs.FileInfo) error {
	if path.Ext(name) != ".toml" {
		if isRepositoryFile(info.Name()) {
			return nil
		}
		return problem(name, "give it a name that ends in .toml, or move it out of the folder", "would never be run")
	}
	file, err := r.root.Open(name)
	if err != nil {
		return unreadable(name, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxPolicyBytes+1))
	if err != nil {
		return unreadable(name, err)
	}
	root := tomltable.Read(name, data, maxPolicyBytes)
	root.Only("test")
	for _, t := range root.Tables("test") {
		r.tests = append(r.tests, readTest(t))
	}
	if e, ok := errors.AsType[*tomltable.Error](root.Err()); ok {
		return problem(name, "correct that line; docs/trying.md has the format",
			"is not a valid file of tests, on line %d: %s", max(e.Line, 1), e.Problem)
	}
	if !root.Has("test") {
		r.Warnings = append(r.Warnings, name+" holds no test")
	}
	return nil
}

func readTest(t tomltable.Table) test {
	t.Only("name", "command", "shell", "read", "write", "server", "tool", "args", "url", "cwd", "expect", "rule")
	call, described := readCall(t)
	result := TestResult{File: t.File(), Line: t.Line(""), Name: cmp.Or(t.Text("name"), described)}
	result.Expect = t.Text("expect")
	if !slices.Contains([]string{"allow", "confirm", "approve", "deny"}, result.Expect) {
		t.Fail("expect", "expect must be allow, confirm, approve or deny")
	}
	return test{result, call, t.Text("rule")}
}

// readCall returns a test's call, and a few words for it.
func readCall(t tomltable.Table) (call policy.Call, described string) {
	given := slices.DeleteFunc([]string{"command", "read", "write", "server"}, func(key string) bool {
		return t.Text(key) == ""
	})
	if len(given) != 1 {
		t.Fail("", "a test needs exactly one of command, read, write and server")
		return call, ""
	}
	key, value := given[0], t.Text(given[0])
	language, known := program.LanguageOf(t.Text("shell"))
	if t.Has("shell") && (!known || key != "command") {
		t.Fail("shell", "shell must be bash, powershell or cmd, and goes with command")
	}
	machine := policy.Machine{Home: testHome}
	if language != "" || program.HasDrive(t.Text("cwd")) || key != "command" && program.HasDrive(value) {
		machine = policy.Machine{Home: testWindowsHome, Windows: true, FoldCase: true}
	}
	dir := testPath(machine, machine.Home+"/project", t.Text("cwd"))
	for _, other := range []string{"tool", "args", "url"} {
		if t.Has(other) && key != "server" {
			t.Fail(other, "%s goes with server, not with %s", other, key)
		}
	}
	switch key {
	case "command":
		call, described = enforce.OwnCall(policy.Shell, value), value
	case "server":
		call = readServerCall(t)
		described = call.Server + " " + call.Tool
	default:
		call, described = enforce.OwnCall(policy.Kind(key), testPath(machine, dir, value)), key+" "+value
	}
	call.Dir, call.Machine, call.Language = dir, machine, language
	return call, described
}

func readServerCall(t tomltable.Table) policy.Call {
	call := policy.Call{Kind: policy.MCP, Server: t.Text("server"), Tool: t.Text("tool"), Input: []byte("{}")}
	if call.Tool == "" {
		t.Fail("server", "a test of a server needs a tool")
	}
	if t.Has("url") {
		call.Upstream = []string{t.Text("url")}
	}
	if text, isText := t.Values["args"].(string); isText {
		call.Input = []byte(strings.TrimSpace(text))
	} else if t.Has("args") {
		call.Input, _ = json.Marshal(t.Values["args"]) // what JSON cannot hold is refused next
	}
	if !json.Valid(call.Input) || call.Input[0] != '{' {
		t.Fail("args", "args must be a table, or a string that holds a JSON object")
	}
	return call
}

// testPath makes a path absolute on the imagined machine.
func testPath(machine policy.Machine, dir, name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		name = machine.Home + name[1:]
	}
	return path.Clean(program.Absolute(dir, name))
}

// Test runs the folder's tests against its policies and hooks. A rule in audit mode
// counts by what it would do. If any test fails, the error names each, beside the results.
func (f *Folder) Test(ctx context.Context, env host.Env) ([]TestResult, error) {
	results := []TestResult{}
	if len(f.tests) == 0 && len(hooks.For(env.OS, f.Artifacts)) == 0 {
		return results, nil
	}
	scratch, err := os.MkdirTemp("", "ccpd-check")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	draft := enforce.Draft{Policy: f.policy, Root: filepath.Join(scratch, "root"), Files: f.Artifacts}
	// Hooks get none of this machine's variables but those that find their interpreters.
	draft.Env = host.Scratch(scratch, env.OS).With("PATH="+env.Get("PATH"), "SystemRoot="+env.Get("SystemRoot"))
	if err := bundle.Mirror(ctx, f.root.Name(), draft.Root, f.Artifacts); err != nil {
		return nil, err
	}
	_, err = hooks.Set{Env: draft.Env, Root: draft.Root, Files: f.Artifacts, DryRun: true}.Try(ctx)
	// Any other failure may be for want of something that hosts have and this machine lacks.
	if err != nil && f.missingFile(err.Error()) != "" {
		return results, fault.Usage.Errorf("the bundle is refused: %w", err).
			Hint("add %s, or correct the path", f.missingFile(err.Error()))
	}
	var failures []error
	for _, t := range f.tests {
		if t.call.Upstream == nil {
			t.call.Upstream = f.upstream(t.call.Server)
		}
		v := draft.Check(ctx, t.call)
		if v.Cause == enforce.HookDenied && f.missingFile(v.Message) != "" { // an interpreter exits 2 for that too
			v.Cause = enforce.HookFailed
		}
		r := t.grade(v)
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		results = append(results, r)
		if !r.Passed {
			failures = append(failures, fault.Drifted.Errorf("%s:%d: %.200q: expected %s, got %s, by %s",
				r.File, r.Line, r.Name, strings.TrimSuffix(r.Expect+" by "+t.rule, " by "), r.Got, r.By))
		}
	}
	return results, fault.Join(failures...)
}

// missingFile returns the file below hooks/ that a hook's output says is missing, if the bundle lacks it.
func (f *Folder) missingFile(output string) string {
	if !regexp.MustCompile(`(?i)no such|not found|can(not|'t) (open|find)`).MatchString(output) {
		return ""
	}
	inHooks := regexp.MustCompile(`\bhooks/[\w./-]*\w`)
	for _, name := range inHooks.FindAllString(strings.ReplaceAll(output, `\`, "/"), -1) {
		if _, err := f.root.Stat(name); errors.Is(err, fs.ErrNotExist) {
			return name
		}
	}
	return ""
}

// upstream returns where servers.toml says that a server is, if it lists it.
func (f *Folder) upstream(server string) []string {
	for _, entry := range f.servers.Servers {
		if entry.Name == server && entry.URL != "" {
			return []string{entry.URL}
		} else if entry.Name == server {
			return entry.Command
		}
	}
	return nil
}

func (t test) grade(v enforce.Verdict) TestResult {
	r := t.TestResult
	r.Got, r.By = v.Action.String(), v.Policy.Rule.String()
	r.Passed = r.Got == r.Expect && (t.rule == "" || t.rule == v.Policy.Rule.Name)
	if v.Action != v.Policy.Action {
		r.By = v.Message
	}
	if v.Cause == enforce.HookFailed { // which would deny every call, and so proves nothing
		r.Got, r.Passed = "a failure", false
	}
	return r
}
