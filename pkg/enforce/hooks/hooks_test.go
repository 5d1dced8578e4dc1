//go:build unix

package hooks

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"ccp/pkg/frost"
	"ccp/pkg/home/bundle"
	"ccp/pkg/policy"
	"ccp/pkg/testkit/testenv"
)

// setOf returns a bundle with one hook.
func setOf(t *testing.T, script string) Set {
	s := Set{Env: testenv.Scratch(t), Root: filepath.Join(t.TempDir(), "root")}
	files := map[string]string{"hooks/a": "#!/bin/sh\n" + script, "hooks/lib/common": "word=shared", "docs/d": "doc\n"}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		text := files[name]
		file := frost.Artifact{Path: name, Mode: 0o755, Size: int64(len(text)), SHA256: frost.Sum([]byte(text))}
		file.Kind, _ = frost.KindOf(name)
		s.Files = append(s.Files, file)
		testenv.WriteFile(t, filepath.Join(s.Root, name), text)
		if err := os.Chmod(filepath.Join(s.Root, name), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func run(t *testing.T, s Set, call policy.Call) Answer {
	t.Helper()
	answer, err := s.Run(t.Context(), call)
	if err != nil {
		t.Fatal(err)
	}
	return answer
}

func TestAHookThatOverrunsIsNamed(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := setOf(t, "/bin/sleep 600; exit 0").Run(ctx, policy.Call{})
	if err == nil || !strings.Contains(err.Error(), "hooks/a did not finish") {
		t.Errorf("got %v", err)
	}
}

func TestAHookNeedNotReadALargeEvent(t *testing.T) {
	call := policy.Call{Input: json.RawMessage(`"` + strings.Repeat("x", 4<<20) + `"`)}
	for script, want := range map[string]policy.Action{"echo chatter": policy.Allow, "exit 2": policy.Deny} {
		if got := run(t, setOf(t, script), call); got.Action != want {
			t.Errorf("%s: got %v", script, got)
		}
	}
}

func TestAHookGetsOneLineAndNoSecret(t *testing.T) {
	s := setOf(t, `read -r event; echo "$event$CCP_IDENTITY $CLAUDE_PROJECT_DIR" >&2; exit 2`)
	s.Env, s.AgentEvent = s.Env.With("CCP_IDENTITY=secret"), []byte(`{"cwd":"/p","transcript_path":"/t"}`)
	got := run(t, s, policy.Call{
		Client: "codex", Session: "s", Dir: "/p/w", Kind: policy.Shell, Tool: "Bash", Input: json.RawMessage("{\n}"),
		Command: "a && b",
	})
	const want = `{"format":1,"event":"pre_tool_use","client":"codex","session":"s","cwd":"/p/w",` +
		`"kind":"shell","tool":"Bash","input":{},"command":"a && b",` +
		`"hook_event_name":"PreToolUse","session_id":"s","transcript_path":"/t","permission_mode":"default",` +
		`"tool_name":"Bash","tool_input":{"command":"a && b"}} /p`
	if got.Reason != want {
		t.Errorf("got %v", got)
	}
}

func TestAnswers(t *testing.T) {
	specific := func(text string) string { return `echo '{"hookSpecificOutput":{` + text + `}}'` }
	const allow = `"permissionDecision":"allow"`
	for script, want := range map[string]string{
		specific(allow): "allow",
		specific(`"permissionDecision":"deny","permissionDecisionReason":"No"`):  "deny No",
		specific(`"permissionDecision":"ask","permissionDecisionReason":"Sure"`): "confirm Sure",
		specific(allow + `,"updatedInput":{"command":"ls"}`):                     "allow",
		specific(allow + `,"updatedInput":{"command":"ls -l"}`):                  "deny it is allowed only with",
		`echo '{"decision":"approve"}'`:                                          "allow",
		`echo '{"decision":"block","reason":"No","message":1}'`:                  "deny No",
		`echo '{"continue":false,"stopReason":"Stop"}'`:                          "deny Stop",
		`echo '{"decision":"block","reason":"No"}'; exit 2`:                      "deny No",
		`echo Printed; exit 2`:                                                   "deny Printed",
		`printf '{"pad":"%070000d","decision":"block"}' 0`:                       "deny",
	} {
		got := run(t, setOf(t, script), policy.Call{Kind: policy.Shell, Command: "ls"})
		if !strings.HasPrefix(got.Action.String()+" "+got.Reason, want) {
			t.Errorf("%s: got %v, want %s", script, got, want)
		}
	}
}

func TestATrialTellsADenialFromAFailure(t *testing.T) {
	for script, want := range map[string]string{
		"echo Not on the list >&2; exit 2": "",
		"if then":                          "syntax error",
		`echo "python3: can't open file 'a.py': [Errno 2] No such file or directory" >&2; exit 2`: "cannot run",
		"exec /bin/sh hooks/lib/absent": "absent",
		". hooks/lib/absent":            "absent",
	} {
		failed, err := setOf(t, script).Try(t.Context())
		if want == "" && err != nil || want != "" && (failed != "hooks/a" || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v", script, err)
		}
	}
}

func TestWhatAHookWritesStaysOutOfTheBundle(t *testing.T) {
	s := setOf(t, `. hooks/lib/common; read -r doc <docs/d
echo "$word $doc" >>log; echo >>"${0%/*}/log"; echo >>"$CCP_BUNDLE_ROOT/other"; echo word=changed >hooks/lib/common`)
	run(t, s, policy.Call{})
	run(t, s, policy.Call{})
	found, err := bundle.Observe(t.Context(), bundle.Site{Dir: s.Root})
	if drift := bundle.Compare(s.Files, found); err != nil || drift != nil {
		t.Errorf("got %v, %v", drift, err)
	}
	if got := testenv.ReadFile(t, filepath.Join(bundle.WorkDir(s.Root), "log")); got != "shared doc\nshared doc\n" {
		t.Errorf("the log is %q", got)
	}
}

func TestOnlyAScriptForClaudeCodeRunsInTheProject(t *testing.T) {
	for script, inProject := range map[string]bool{
		"# jq .tool_input.command":                                       true,
		`# call["tool_name"], "$CLAUDE_PROJECT_DIR/.claude/hooks/lib/x"`: true,
		`# tool_input = call["input"]`:                                   false,
		". ./hooks/lib/common # jq .tool_input.command":                  false,
	} {
		project := t.TempDir()
		testenv.WriteFile(t, filepath.Join(project, "here"), "")
		got := run(t, setOf(t, script+"\n[ ! -e here ] || exit 2"), policy.Call{Dir: project})
		if (got.Action == policy.Deny) != inProject {
			t.Errorf("%s: got %v", script, got)
		}
	}
}

func TestAScriptForOneToolSurvivesTheOthersButNotItsOwnCrash(t *testing.T) {
	s := setOf(t, `read -r event
case ${event#*'"tool_input"'} in *crash*) exit 1 ;; *'"command"'*) ;; *) exit 1 ;; esac`)
	run(t, s, policy.Call{Kind: policy.Read, Paths: []string{"/a"}})
	if _, err := s.Run(t.Context(), policy.Call{Kind: policy.Shell, Command: "crash"}); err == nil {
		t.Error("a crash allowed the call")
	}
}

func TestAHookSeesAToolWithTheHyphensThatTheAgentLost(t *testing.T) {
	for _, name := range []string{`"tool":"get-item"`, `"mcp__my-crm__get-item"`, `"tool":"get_item"`} {
		s := setOf(t, `read -r event; case $event in *'`+name+`'*) exit 2; esac`)
		s.HyphensLost = true
		got := run(t, s, policy.Call{Kind: policy.MCP, Server: "my-crm", Tool: "get_item"})
		if got.Action != policy.Deny {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestCallsInClaudeCodesTerms(t *testing.T) {
	const patch = `*** Begin Patch\n*** Add File: a\n+new\n*** Update File: /b\n*** Move to: c\n@@\n same\n-x\n+y\n` +
		`*** Delete File: d e\n*** End Patch`
	for _, c := range []struct {
		kind        policy.Kind
		tool, input string
		want        []string
	}{
		{policy.Write, "apply_patch", `{"command":"` + patch + `"}`, []string{
			`Write {"content":"new\n","file_path":"/w/a"}`,
			`Edit {"file_path":"/b","new_string":"y\n","old_string":"x\n"}`,
			`Write {"content":"y\n","file_path":"/w/c"}`,
			`Edit {"file_path":"/w/d e","new_string":"","old_string":""}`, `Bash {"command":"rm '/w/d e'"}`,
		}},
		{policy.Write, "write_file", `{"path":"a","content":"x"}`,
			[]string{`Write {"content":"x","file_path":"/w/a"}`}},
		{policy.Write, "patch", `{"path":"a","old_string":"x","new_string":""}`,
			[]string{`Edit {"file_path":"/w/a","new_string":"","old_string":"x"}`}},
		{policy.Write, "edit", `{"path":"a","edits":[{"oldText":"1","newText":"2"},{"oldText":"3","newText":"4"}]}`,
			[]string{
				`Edit {"file_path":"/w/a","new_string":"2","old_string":"1"}`,
				`Edit {"file_path":"/w/a","new_string":"4","old_string":"3"}`,
			}},
		{policy.Write, "NotebookEdit", `{"notebook_path":"a"}`, []string{`NotebookEdit {"notebook_path":"a"}`}},
		{policy.Read, "read", `{"path":"a"}`, []string{`Read {"file_path":"/w/a","path":"a"}`}},
		{policy.Read, "search_files", `{"pattern":"x"}`, []string{`Grep {"path":"/w/a","pattern":"x"}`}},
		{policy.MCP, "Read", `{"a":9007199254740993}`, []string{`mcp__plugin_my-db__Read {"a":9007199254740993}`}},
		{policy.Other, "web_fetch", `{"url":"u"}`, []string{`WebFetch {"prompt":"","url":"u"}`}},
		{policy.Other, "Task", `{}`, []string{`Task {}`}},
	} {
		var got []string
		for _, use := range claudeUses(policy.Call{
			Kind: c.kind, Server: "plugin:my-db", Tool: c.tool, Input: []byte(c.input), Dir: "/w",
			Paths: []string{"/w/a"},
		}) {
			got = append(got, use.ToolName+" "+string(use.ToolInput))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q", c.tool, got)
		}
	}
}
