package hooks

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"ccp/pkg/frost"
	"ccp/pkg/policy"
	"ccp/pkg/testkit/testenv"
)

func TestEachSystemRunsItsOwnVersion(t *testing.T) {
	var files []frost.Artifact
	for _, name := range strings.Fields("a.sh a.py b.sh b.macos.sh c.unix c.exe d.ps1 e.linux.py lib/f.windows.sh") {
		files = append(files, frost.Artifact{Path: "hooks/" + name, Mode: frost.ModeExecutable})
	}
	for _, name := range strings.Fields("A.CMD b.ps1 words.windows.txt") {
		files = append(files, frost.Artifact{Path: "hooks/" + name, Mode: frost.ModePlain})
	}
	for goos, want := range map[string]string{
		"linux":   "a.sh a.py b.sh c.unix d.ps1 e.linux.py",
		"darwin":  "a.sh a.py b.macos.sh c.unix d.ps1",
		"windows": "c.exe d.ps1 A.CMD b.ps1",
	} {
		var got []string
		for _, file := range For(goos, files) {
			got = append(got, filepath.Base(file.Path))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s runs %q", goos, got)
		}
	}
}

// runOnWindows shows a call about a file to one hook, which is started as on Windows.
func runOnWindows(t *testing.T, tool, name, script, file string) (Answer, error) {
	s := Set{Env: testenv.Scratch(t), Root: filepath.Join(t.TempDir(), "José O'Brien")}
	s.Env = s.Env.With("PATH="+filepath.Dir(testenv.Tool(t, tool)), "POWERSHELL_TELEMETRY_OPTOUT=1")
	s.Env.OS = "windows"
	s.Files = []frost.Artifact{{Path: name, Kind: frost.KindHook, Mode: frost.ModeExecutable}}
	testenv.WriteFile(t, filepath.Join(s.Root, name), script)
	// Not Run, whose deadline a busy machine could miss.
	call := policy.Call{Kind: policy.Read, Paths: []string{file}}
	return s.open(name).run(t.Context(), s.event("pre_tool_use", call, toolUse{}))
}

func TestPowerShellHooks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("PowerShell runs nothing under Wine")
	}
	t.Parallel()
	const rule = "\r\nif ($e.paths[0] -eq 'Gehälter.csv') { [Console]::Error.WriteLine('Nö'); exit 2 }\r\n"
	const readsConsole = "$e = [Console]::In.ReadToEnd() | ConvertFrom-Json" + rule
	for _, c := range []struct{ script, file, want string }{
		{readsConsole, "other.csv", "allow"},
		{"\uFEFF[CmdletBinding()] param()\r\n" + readsConsole, "Gehälter.csv", "deny Nö"},
		{"$e = $input | ConvertFrom-Json" + rule, "Gehälter.csv", "deny Nö"},
		{`@{decision='block'; reason=(Split-Path -Leaf $PSScriptRoot)} | ConvertTo-Json`, "", "deny hooks"},
		{"throw 'broken'", "", "failed"},
		{"if (", "", "failed"},
	} {
		answer, err := runOnWindows(t, "pwsh", "hooks/a.ps1", c.script, c.file)
		got := answer.Action.String() + " " + answer.Reason
		if err != nil {
			got = "failed: " + err.Error()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %s", c.script, got)
		}
	}
}

func TestPythonIsFoundAndReadsUTF8(t *testing.T) {
	const script = "#!/usr/bin/env python3\nimport json, sys\n" +
		"if json.load(sys.stdin)['paths'] == ['Gehälter.csv']:\n  print('Nö', file=sys.stderr)\n  sys.exit(2)\n"
	answer, err := runOnWindows(t, "python", "hooks/a.py", script, "Gehälter.csv")
	if err != nil || answer.Action != policy.Deny || answer.Reason != "Nö" {
		t.Errorf("got %v, %v", answer, err)
	}
}

func TestInterpretersThatOnlyPretendComeLast(t *testing.T) {
	env := testenv.Scratch(t)
	var path []string
	for _, name := range []string{"WindowsApps/python3", "System32/bash", "Launcher/py", "Git/cmd/git", "Git/bin/bash"} {
		if runtime.GOOS == "windows" {
			name += ".exe"
		}
		testenv.WriteFile(t, env.Abs(name), "")
		if err := os.Chmod(env.Abs(name), 0o700); err != nil {
			t.Fatal(err)
		}
		path = append(path, filepath.Dir(env.Abs(name)))
	}
	env = env.With("PATH=" + strings.Join(path[:4], string(filepath.ListSeparator)))
	for name, want := range map[string]string{"python3": "Launcher/py", "bash": "Git/bin/bash"} {
		if got, err := findInterpreter(env, name); strings.TrimSuffix(got, ".exe") != env.Abs(want) {
			t.Errorf("%s is %s, %v", name, got, err)
		}
	}
}
