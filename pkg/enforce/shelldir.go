package enforce

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"ccp/clients"
	"ccp/pkg/base/fault"
	"ccp/pkg/base/safefile"
	"ccp/pkg/home"
	"ccp/pkg/policy"
	"ccp/pkg/policy/program"
)

const (
	shellDirFormat = 1
	shellDirLife   = 30 * 24 * time.Hour
)

// A shellDirs is the folders in which earlier calls may have left one session's shell.
// There are several after a cd that may not have run.
type shellDirs struct {
	Dirs []string `json:"dirs"`
}

func (g *Guard) shellDirPath(call policy.Call) string {
	return home.ShellDirs.In(g.home, fmt.Sprintf("%x.json", sha256.Sum256([]byte(call.Client+" "+call.Session))))
}

// readEvent returns an event's calls. For an agent whose cd lasts, it returns them as they
// are in each folder that the shell may be in.
func (g *Guard) readEvent(agent clients.Agent, event []byte) ([]policy.Call, error) {
	calls, err := agent.ReadEvent(agent, event)
	if err != nil || !agent.Spec().KeepsShellDir || len(calls) == 0 || calls[0].Kind == policy.MCP {
		return calls, err
	}
	var kept shellDirs
	path := g.shellDirPath(calls[0])
	if err := safefile.LoadState(path, shellDirFormat, &kept); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Failed.Errorf("the session's working folder is not known: %v", err).
			Hint("start a new session, or delete %s", path)
	}
	var moved []policy.Call
	for _, agent.ShellDir = range slices.DeleteFunc(kept.Dirs, func(dir string) bool { return !safefile.Exists(dir) }) {
		there, err := agent.ReadEvent(agent, event)
		if err != nil {
			return nil, err
		}
		moved = append(moved, there...)
	}
	if moved == nil {
		return calls, nil
	}
	return moved, nil
}

// keepShellDir records where calls that have been allowed leave the shell.
func (g *Guard) keepShellDir(agent clients.Agent, calls []policy.Call) error {
	if !agent.Spec().KeepsShellDir || len(calls) == 0 || !movesShell(calls[0]) {
		return nil
	}
	var before, after []string
	for _, call := range calls {
		before, after = append(before, call.Dir), append(after, g.endDirs(call)...)
	}
	slices.Sort(after)
	if after = slices.Compact(after); slices.Equal(before, after) {
		return nil
	}
	path := g.shellDirPath(calls[0])
	old, _ := os.ReadDir(filepath.Dir(path)) // There is none at first.
	for _, entry := range old {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > shellDirLife {
			_ = os.Remove(filepath.Join(filepath.Dir(path), entry.Name())) // The next cd tries again.
		}
	}
	return safefile.SaveState(path, shellDirFormat, shellDirs{after})
}

// movesShell leaves out a call that has a folder or a process of its own.
func movesShell(call policy.Call) bool {
	if !strings.Contains(call.Command, "cd") && !strings.Contains(call.Command, "pushd") {
		return false
	}
	input := clients.Arguments(call)
	return input.Text("command") == call.Command && input.Text("workdir") == "" &&
		input["background"] != true && input["isBackground"] != true
}

// endDirs returns the folders in which one more command at the end of a script would run.
func (g *Guard) endDirs(call policy.Call) (dirs []string) {
	const last = "ccp-end-of-script"
	call.Machine = Machine(g.env)
	call.Command += "\n\n" + last
	for _, c := range policy.Examine(call).Effects().Commands {
		switch {
		case c.Program != last:
		case filepath.IsAbs(c.Dir) && !strings.Contains(c.Dir, program.Unknown):
			dirs = append(dirs, filepath.Clean(c.Dir))
		default: // a folder that is only known when it runs
			dirs = append(dirs, call.Dir, call.Machine.Home)
		}
	}
	if dirs == nil {
		return []string{call.Dir}
	}
	return dirs
}
