// Package hooks runs the programs in a bundle's hooks folder.
//
// Each reads one JSON event on standard input, which is the same for every agent and
// also has the keys that Claude Code sends. It exits 0 to allow the call or 2 to deny
// it, or prints its answer as JSON.
package hooks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/frost"
	"ccp/pkg/home/bundle"
	"ccp/pkg/policy"
)

// Deadline bounds one event, all hooks together. It is below every agent's own.
const Deadline = 10 * time.Second

const (
	insideVar  = "CCP_INSIDE_HOOK"
	projectVar = "CLAUDE_PROJECT_DIR"
	exitDeny   = 2
	maxReason  = 2000
	maxAnswer  = 8 << 20
)

// An Answer is what a hook says about a call. The zero value allows it.
type Answer struct {
	Action policy.Action // Allow, Confirm or Deny
	Hook   string
	Reason string
}

// A Set is the hooks of one bundle. The caller has checked the files' digests.
type Set struct {
	Env   host.Env
	Root  string
	Files []frost.Artifact // sorted by path
	// DryRun tells the hooks that the call will not be made.
	DryRun bool
	// AgentEvent is what the agent sent to ccp, if the call comes from its hook.
	AgentEvent []byte
	// HyphensLost says that the agent turns each hyphen in a tool's name into an underscore.
	HyphensLost bool
}

func (s Set) programs() []frost.Artifact { return For(s.Env.OS, s.Files) }

// inWorkingCopy returns the set in a copy of the bundle, where hooks may write. If
// there can be none, as on a full disk, they run in the bundle itself.
func (s Set) inWorkingCopy(ctx context.Context) Set {
	dir := bundle.WorkDir(s.Root)
	if err := bundle.Mirror(ctx, s.Root, dir, s.Files); err == nil {
		s.Root = dir
	}
	return s
}

// Run shows each hook the call, in name order. It returns the first denial or
// failure, or else the first request for a confirmation.
func (s Set) Run(ctx context.Context, call policy.Call) (Answer, error) {
	// A hook that runs ccp must not start itself again, without end.
	if s.Env.Get(insideVar) != "" && s.DryRun || len(s.programs()) == 0 {
		return Answer{}, nil
	} else if s.Env.Get(insideVar) != "" {
		return Answer{}, fault.Usage.
			Errorf("a bundle's hook cannot make a call through ccp, since that would run it again").
			Hint("have the hook call the server directly; outside a hook, unset %s", insideVar)
	}
	ctx, cancel := context.WithTimeout(ctx, Deadline)
	defer cancel()
	s = s.inWorkingCopy(ctx)
	if s.HyphensLost && call.Kind == policy.MCP && strings.Contains(call.Tool, "_") {
		call.Tool = s.spelling(call.Tool)
	}
	uses := claudeUses(call)
	if len(uses) > 1 && s.readsOnlyOwnKeys() {
		uses = uses[:1]
	}
	var strictest Answer
	for _, file := range s.programs() {
		hook := s.open(file.Path)
		for _, use := range uses {
			answer, err := hook.answer(ctx, s.event("pre_tool_use", call, use))
			if err != nil || answer.Action == policy.Deny {
				return answer, err
			}
			if answer.Action > strictest.Action {
				strictest = answer
			}
		}
	}
	return strictest, nil
}

// Try makes sure that each hook starts on this machine and answers a harmless
// event, with any verdict. With an error, it returns the hook's bundle path.
func (s Set) Try(ctx context.Context) (failed string, err error) {
	if len(s.programs()) == 0 {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, Deadline)
	defer cancel()
	s = s.inWorkingCopy(ctx)
	s.Env = s.Env.With("LANGUAGE=en", "LC_MESSAGES=C").Without(projectVar) // for checkDenial
	call := policy.Call{Client: "ccp", Dir: s.Root, Kind: policy.Other, Tool: "ccp_trial", Input: json.RawMessage("{}")}
	for _, file := range s.programs() {
		answer, err := s.open(file.Path).answer(ctx, s.event("trial", call, claudeUses(call)[0]))
		if answer.Action == policy.Deny {
			err = s.checkDenial(ctx, answer)
		}
		if err != nil {
			return file.Path, err
		}
	}
	return "", nil
}

// checkDenial tells a denial from an interpreter's own failure. Shells, Python, Perl,
// awk and jq exit 2 as well, for a script that is missing or does not parse.
func (s Set) checkDenial(ctx context.Context, a Answer) error {
	if complaint := SyntaxError(ctx, s.Env, filepath.Join(s.Root, a.Hook)); complaint != "" {
		return fmt.Errorf("%s has a syntax error: %s", a.Hook, complaint)
	}
	for _, complaint := range []string{"no such file", "cannot open", "can't open", ": not found", "syntax error"} {
		if strings.Contains(strings.ToLower(a.Reason), complaint) {
			return fmt.Errorf("%s cannot run, and would deny every call: %s", a.Hook, a.Reason)
		}
	}
	return nil
}

// A program is one hook of a set.
type program struct {
	Set
	name string
	// forClaude says that it was written for Claude Code, which runs a hook in the project.
	forClaude bool
}

func (s Set) open(name string) program { return program{s, name, s.isForClaude(name)} }

func (p program) answer(ctx context.Context, e event) (Answer, error) {
	answer, err := p.run(ctx, e)
	if err == nil || ctx.Err() != nil || !p.forClaude {
		return answer, err
	}
	// Claude Code shows a script only the tools that its matcher names, so the script may
	// fail for want of an argument that this tool does not have.
	if padded, changed := withEmptyArguments(e.ToolInput); changed {
		e.ToolInput = padded
		return p.run(ctx, e)
	}
	return answer, err
}

// command prepares the hook's process.
func (p program) command(ctx context.Context, e event) (*exec.Cmd, error) {
	file := filepath.Join(p.Root, p.name)
	env := p.Env.With("CCP_BUNDLE_ROOT="+p.Root, projectVar+"="+e.project, insideVar+"=1",
		"PYTHONUTF8=1", "PYTHONIOENCODING=utf-8") // Python would read the event in the user's code page
	env.Dir = p.Root // not the project, whose files an interpreter might load
	if p.forClaude && isFolder(e.Dir) {
		env.Dir = e.Dir
	}
	if env.OS != "windows" {
		return env.Command(ctx, file)
	}
	argv, err := windowsCommand(env, file)
	if err != nil {
		return nil, err
	}
	cmd, err := env.With(hookFileVar+"="+file).Command(ctx, argv...)
	if err == nil && isPowerShell(file) {
		host.OwnConsole(cmd)
	}
	return cmd, err
}

func (p program) run(ctx context.Context, e event) (Answer, error) {
	input, err := marshal(e)
	if err != nil {
		return Answer{}, err
	}
	cmd, err := p.command(ctx, e)
	if err != nil {
		return Answer{}, fmt.Errorf("%s cannot start: %w", p.name, err)
	}
	stdout, stderr := host.Capture{Limit: maxAnswer}, host.Capture{Limit: maxReason}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(input, '\n')), &stdout, &stderr
	err = cmd.Run()
	printed, complaint := strings.TrimSpace(stdout.String()), strings.TrimSpace(stderr.String())
	answer := readAnswer(printed, e.ToolInput)
	switch exit := cmd.ProcessState.ExitCode(); {
	case ctx.Err() != nil:
		return Answer{}, fmt.Errorf("%s did not finish within %v", p.name, Deadline)
	case cmd.ProcessState == nil && errors.Is(err, fs.ErrNotExist) && len(interpreter(cmd.Path)) > 0:
		return Answer{},
			fmt.Errorf("%s cannot start: its interpreter %s is not installed", p.name, interpreter(cmd.Path)[0])
	case cmd.ProcessState == nil:
		return Answer{}, fmt.Errorf("%s cannot start: %w", p.name, errors.Unwrap(err))
	case exit == exitDeny:
		answer.Action, answer.Reason = policy.Deny, cmp.Or(complaint, answer.Reason, printed)
	case exit != 0:
		return Answer{}, fmt.Errorf("%s failed (%w): %s", p.name, err, cmp.Or(complaint, "it printed nothing"))
	case len(stdout.String()) == maxAnswer && strings.HasPrefix(printed, "{"):
		return Answer{}, fmt.Errorf("%s printed an answer of more than %d MB", p.name, maxAnswer>>20)
	}
	reason := cmp.Or(answer.Reason, "no reason was given")
	return Answer{answer.Action, p.name, strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")}, nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
