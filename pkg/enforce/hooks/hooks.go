// Package hooks runs the programs in a bundle's hooks folder.
//
// Each reads one JSON event on standard input, the same for every agent, and exits
// 0 to allow the call or 2 to deny it, with the reason on standard error.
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
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ccp/pkg/base/fault"
	"ccp/pkg/base/host"
	"ccp/pkg/frost"
	"ccp/pkg/policy"
)

// Deadline bounds one event, all hooks together. It is below every agent's own.
const Deadline = 10 * time.Second

const (
	insideVar   = "CCP_INSIDE_HOOK"
	eventFormat = 1
	exitDeny    = 2
	maxReason   = 2000
)

type event struct {
	Format int    `json:"format"`
	Event  string `json:"event"`
	DryRun bool   `json:"dry_run,omitempty"`
	policy.Call
}

// A Denial is a hook's own "no", as opposed to its failure.
type Denial struct{ Hook, Reason string }

func (d *Denial) Error() string { return d.Reason + " (" + d.Hook + ")" }

// A Set is the hooks of one bundle. The caller has checked the files' digests.
type Set struct {
	Env   host.Env
	Root  string
	Files []frost.Artifact // sorted by path; those that are no hooks are ignored
	// DryRun tells the hooks that the call will not be made.
	DryRun bool
}

func (s Set) programs() []frost.Artifact {
	return slices.DeleteFunc(slices.Clone(s.Files), func(a frost.Artifact) bool {
		return path.Dir(a.Path) != "hooks" || !a.Mode.Executable()
	})
}

// Run shows each hook the call, in name order. It returns the first [*Denial] or failure.
func (s Set) Run(ctx context.Context, call policy.Call) error {
	// A hook that runs ccp must not start itself again, without end.
	if s.Env.Get(insideVar) != "" && s.DryRun {
		return nil
	} else if s.Env.Get(insideVar) != "" {
		return fault.Usage.Errorf("a bundle's hook cannot make a call through ccp, since that would run it again").
			Hint("have the hook call the server directly; outside a hook, unset %s", insideVar)
	}
	ctx, cancel := context.WithTimeout(ctx, Deadline)
	defer cancel()
	for _, hook := range s.programs() {
		if err := s.run(ctx, hook.Path, event{eventFormat, "pre_tool_use", s.DryRun, call}); err != nil {
			return err
		}
	}
	return nil
}

// Try makes sure that each hook starts on this machine and answers a harmless
// event, with either verdict. With an error, it returns the hook's bundle path.
func (s Set) Try(ctx context.Context) (failed string, err error) {
	ctx, cancel := context.WithTimeout(ctx, Deadline)
	defer cancel()
	trial := event{eventFormat, "trial", false, policy.Call{
		Client: "ccp", Dir: s.Root, Kind: policy.Other, Tool: "ccp_trial", Input: json.RawMessage("{}"),
	}}
	for _, hook := range s.programs() {
		err := s.run(ctx, hook.Path, trial)
		if _, denied := errors.AsType[*Denial](err); denied {
			err = s.checkSyntax(ctx, hook.Path)
		}
		if err != nil {
			return hook.Path, err
		}
	}
	return "", nil
}

// checkSyntax tells a denial from a shell's syntax error, which also exits 2.
func (s Set) checkSyntax(ctx context.Context, name string) error {
	if complaint := SyntaxError(ctx, s.Env, filepath.Join(s.Root, name)); complaint != "" {
		return fmt.Errorf("%s has a syntax error: %s", name, complaint)
	}
	return nil
}

// SyntaxError returns what the shell that a script names has against it, or "" if
// it parses, is no shell script, or that shell is not at hand. It runs none of it.
func SyntaxError(ctx context.Context, env host.Env, file string) string {
	argv := interpreter(file)
	if len(argv) == 0 || !slices.Contains([]string{"sh", "bash", "dash"}, path.Base(argv[0])) {
		return ""
	}
	argv = []string{argv[0], "-n"}
	if path.Base(argv[0]) == "bash" {
		argv = append(argv, "-O", "extglob") // the script may turn it on
	}
	if env.OS == "windows" {
		argv[0] = path.Base(argv[0])
	}
	cmd, err := env.Command(ctx, append(argv, file)...)
	if err != nil {
		return ""
	}
	stderr := host.Capture{Limit: maxReason}
	cmd.Stderr = &stderr
	if cmd.Run() == nil || cmd.ProcessState.ExitCode() <= 0 { // it did not start, or was killed
		return ""
	}
	complaint, _, _ := strings.Cut(strings.ReplaceAll(stderr.String(), file+": ", ""), "\n")
	return cmp.Or(complaint, "the shell does not say where")
}

// interpreter returns the program and arguments of a script's first line, less any env.
func interpreter(file string) []string {
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	head := make([]byte, 256)
	n, _ := f.Read(head)
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	line, script := strings.CutPrefix(line, "#!")
	if !script {
		return nil
	}
	return slices.DeleteFunc(strings.Fields(line), func(word string) bool {
		return path.Base(word) == "env" || word == "-S"
	})
}

func (s Set) run(ctx context.Context, name string, e event) error {
	var input bytes.Buffer
	encoder := json.NewEncoder(&input)
	encoder.SetEscapeHTML(false) // a hook may grep for ">" or "&&"
	if err := encoder.Encode(e); err != nil {
		return err
	}
	argv := []string{filepath.Join(s.Root, name)}
	if s.Env.OS == "windows" { // which does not read "#!"
		if by := interpreter(argv[0]); len(by) > 0 {
			argv = slices.Concat([]string{path.Base(by[0])}, by[1:], argv)
		}
	}
	env := s.Env.With("CCP_BUNDLE_ROOT="+s.Root, insideVar+"=1")
	env.Dir = s.Root // not the project, whose files an interpreter might load
	cmd, err := env.Command(ctx, argv...)
	if err != nil {
		return fmt.Errorf("%s cannot start: %w", name, err)
	}
	stdout, stderr := host.Capture{Limit: 64 << 10}, host.Capture{Limit: maxReason}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = &input, &stdout, &stderr
	err = cmd.Run()
	reason := strings.TrimSpace(stderr.String())
	switch exit := cmd.ProcessState.ExitCode(); {
	case ctx.Err() != nil:
		return fmt.Errorf("%s did not finish within %v", name, Deadline)
	case cmd.ProcessState == nil && errors.Is(err, fs.ErrNotExist) && len(interpreter(argv[0])) > 0:
		return fmt.Errorf("%s cannot start: its interpreter %s is not installed", name, interpreter(argv[0])[0])
	case cmd.ProcessState == nil:
		return fmt.Errorf("%s cannot start: %w", name, errors.Unwrap(err))
	case exit == exitDeny:
		return &Denial{name, cmp.Or(reason, "no reason was given")}
	case exit != 0:
		return fmt.Errorf("%s failed (%w): %s", name, err, cmp.Or(reason, "it printed nothing"))
	}
	return printedDenial(name, stdout.String())
}

// printedDenial honours a hook that was written for one agent and says no in
// that agent's JSON, which must not pass for yes.
func printedDenial(name, stdout string) error {
	var answer struct {
		Decision, Action, Reason, Message string
		HookSpecificOutput                struct{ PermissionDecision, PermissionDecisionReason string }
	}
	if stdout != "" {
		_ = json.Unmarshal([]byte(stdout), &answer) // other output is only chatter
	}
	specific := answer.HookSpecificOutput
	decision := cmp.Or(specific.PermissionDecision, answer.Decision, answer.Action)
	reason := cmp.Or(specific.PermissionDecisionReason, answer.Reason, answer.Message, "no reason was given")
	if slices.Contains([]string{"deny", "block", "ask"}, decision) {
		return &Denial{name, reason}
	}
	return nil
}
