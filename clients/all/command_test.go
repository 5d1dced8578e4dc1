package all

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"ccp/clients"
	"ccp/pkg/testkit/testenv"
)

var awkwardNames = []string{"pat", "Zoë Smith", "O'Brien", "O’Brien (work)", "a$b`c;d&e"}

// standInHook returns a hook whose program notes its arguments and input, and exits with a code.
func standInHook(t *testing.T, name, exit string) (h clients.Hook, seen func() string) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-in for ccp is a sh script")
	}
	home := filepath.Join(t.TempDir(), name)
	h = clients.Hook{Program: filepath.Join(home, "bin", "ccp"), Home: home}
	const script = "#!/bin/sh\nread -r event\nprintf '%s|' \"$@\" \"$event\" >\"$0.seen\"\nexit "
	testenv.WriteFile(t, h.Program, script+exit+"\n")
	if err := os.Chmod(h.Program, 0o700); err != nil {
		t.Fatal(err)
	}
	return h, func() string { return testenv.ReadFile(t, h.Program+".seen") }
}

func onWindows(t *testing.T, id string) clients.Agent {
	agent := newRegistry(t, id).agent
	agent.Env.OS = "windows"
	return agent
}

func exitCode(t *testing.T, argv ...string) (int, string) {
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	env := testenv.Scratch(t)
	cmd.Env = env.With("PATH="+env.Dir, "POWERSHELL_TELEMETRY_OPTOUT=1", "POWERSHELL_UPDATECHECK=Off").Vars
	cmd.Stdin = strings.NewReader("event\n")
	out, _ := cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), string(out)
}

func TestPowerShellRunsCodexsCommandWhateverTheUsersName(t *testing.T) {
	pwsh, agent := testenv.Tool(t, "pwsh"), onWindows(t, "codex")
	for _, name := range awkwardNames {
		h, seen := standInHook(t, name, "70")
		if code, out := exitCode(t, pwsh, "-NoProfile", "-Command", h.GuardedLine(agent)); code != 0 {
			t.Fatalf("%s exits %d: %s", h.GuardedLine(agent), code, out)
		}
		if want := "hook|codex|--home|" + h.Home + "|--offset-exit|event|"; seen() != want {
			t.Errorf("ccp got %q, want %q", seen(), want)
		}
	}
	silent, _ := standInHook(t, "pat", "0")
	for _, h := range []clients.Hook{silent, {Program: "/absent/ccp", Home: "/absent"}} {
		code, out := exitCode(t, pwsh, "-NoProfile", "-Command", h.GuardedLine(agent))
		if code != 2 || !strings.Contains(out, "ccp doctor --fix") {
			t.Errorf("%s exits %d: %s", h.Program, code, out)
		}
	}
}

// Hermes splits with shlex. On Windows it keeps backslashes, and strips the quotes itself.
func TestHermesSplitsItsWindowsCommandWhateverTheUsersName(t *testing.T) {
	const split = `import shlex, sys
print("|".join(w.strip('"') for w in shlex.split(sys.argv[1], posix=False)), "|".join(shlex.split(sys.argv[1])))`
	python, agent := testenv.Tool(t, "python3"), onWindows(t, "hermes")
	for _, name := range awkwardNames {
		h := clients.Hook{Program: `C:\Users\` + name + `\ccp.exe`, Home: `C:\Users\` + name}
		want := "C:/Users/" + name + "/ccp.exe|hook|hermes|--home|C:/Users/" + name
		if _, out := exitCode(t, python, "-X", "utf8", "-c", split, h.GuardedLine(agent)); out != want+" "+want+"\n" {
			t.Errorf("%s splits into %s", h.GuardedLine(agent), out)
		}
	}
}

func TestClaudeCodeGetsArgumentsAndNoShellOnWindows(t *testing.T) {
	h := clients.Hook{Program: `C:\Program Files\O'Brien\ccp.exe`}
	agent := onWindows(t, "claude")
	item, _ := agent.AdminEntry(agent, h)
	text, err := item.Document()
	want := `"command":"C:\\ProgramFiles\\O'Brien\\ccp.exe","args":["hook","claude"]`
	if err != nil || !strings.Contains(strings.Join(strings.Fields(text), ""), want) {
		t.Errorf("got %s, %v", text, err)
	}
}

func TestWindowsEntriesAreRecognisedAndRemoved(t *testing.T) {
	for _, id := range IDs() {
		t.Run(id, func(t *testing.T) {
			r := newRegistry(t, id)
			r.agent.Env.OS, r.hook.Program = "windows", filepath.Join(r.hook.Home, "O'Brien Zoë", "ccp.exe")
			r.roundTrip()
		})
	}
}

func TestAnAdminsEntryBlocksUnlessCCPAnswers(t *testing.T) {
	agent := newRegistry(t, "claude").agent
	own := clients.Hook{Home: agent.Env.Get("CCP_HOME")}
	self, _ := os.Executable()
	for _, name := range awkwardNames {
		for exit, want := range map[string]int{"70": 0, "72": 2, "0": 2, "1": 2} {
			h, _ := standInHook(t, name, exit)
			line := clients.Hook{Program: h.Program}.GuardedLine(agent)
			if code, out := exitCode(t, "/bin/sh", "-c", line); code != want {
				t.Errorf("after exit %s, %s exits %d: %s", exit, line, code, out)
			}
			if own.IsAdminLine(agent, line) {
				t.Errorf("%s counts, though its program only has ccp's name", line)
			}
		}
		link := filepath.Join(t.TempDir(), name, "ccp")
		if err := errors.Join(os.Mkdir(filepath.Dir(link), 0o700), os.Symlink(self, link)); err != nil {
			t.Fatal(err)
		}
		if line := (clients.Hook{Program: link}).GuardedLine(agent); !own.IsAdminLine(agent, line) {
			t.Errorf("%s does not count as an admin's entry", line)
		}
	}
}

// Consent is tied to these texts, and homes with different releases share them.
func TestTheRegisteredCommandsNeverChange(t *testing.T) {
	const end = `; [ -r "$1/hook.sh" ] && command . "$1/hook.sh"; ` +
		`echo "The ccp hook could not run. In a terminal, run: ccp pull, or: ccp doctor --fix" >&2; exit 2`
	for id, want := range map[string]string{
		"claude": `set -- "${CLAUDE_PLUGIN_ROOT:-${CLAUDE_CONFIG_DIR:-$HOME/.claude}/skills/ccp}" hook claude` + end,
		"codex":  `/bin/sh -c 'set -- "${CODEX_HOME:-$HOME/.codex}/ccp-hook" hook codex` + end + "'",
		"hermes": `/bin/sh -c 'set -- "${HERMES_HOME:-$HOME/.hermes}/ccp-hook" hook hermes` + end + "'",
	} {
		r := newRegistry(t, id)
		r.agent.Env.OS = "linux"
		if got := r.hook.GuardedLine(r.agent); got != want {
			t.Errorf("%s has %s", id, got)
		}
	}
}
